"""What a study or an audit prints when it is done."""

from hubspoke.analyses import official, scores, table2
from hubspoke.cli.printing import open_console, plain_table, print_warnings
from hubspoke.report.page import read_record
from hubspoke.runs.stored import Run, read_verdicts


def print_run(run: Run) -> None:
    console, record = open_console(), read_record(run)
    summary = (table2 if record.is_study else scores).summary_table(record)
    for table in (official.official_table(record), summary):
        if table.rows:
            console.print(table.title, style="bold")
            console.print(plain_table(table.header, table.rows))
    for verdict in read_verdicts(run.folder):
        if not verdict.summary:
            continue
        console.print(f"\n{verdict.question}", style="bold")
        console.print(verdict.sentences)
        if findings := [finding for finding in verdict.own_findings if finding.dataset]:
            console.print(verdict.rule, style="dim")
            rows = [
                (f.model if record.is_study else f"{f.model} on {f.dataset}", f.answer, f.evidence)
                for f in findings
            ]
            console.print(plain_table(("model", "answer", "points [corrected interval]"), rows))
    print_warnings(console, run.warnings)
    console.print(f"\nReport: {run.folder / 'report.html'}", soft_wrap=True)
