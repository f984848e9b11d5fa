"""What the commands print to stdout."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from hubspoke.report import audit_tables, study_tables
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.results import Summaries
from hubspoke.runs.stored import Run, read_verdicts

if TYPE_CHECKING:
    from hubspoke.studies.check import Checked
    from hubspoke.tools.compare import Comparison


def print_run(run: Run) -> None:
    console = _console()
    is_audit = read_manifest(run.folder)["job"] == "audit"
    summary = (audit_tables if is_audit else study_tables).summary_table(Summaries(run.results))
    console.print(summary.title, style="bold")
    console.print(_table(summary.header, summary.rows))
    for verdict in read_verdicts(run.folder):
        if not verdict.summary:
            continue
        console.print(f"\n{verdict.question}", style="bold")
        console.print(verdict.sentences)
        if findings := [finding for finding in verdict.own_findings if finding.dataset]:
            console.print(verdict.rule, style="dim")
            rows = [
                (f"{f.model} on {f.dataset}" if is_audit else f.model, f.answer, f.evidence)
                for f in findings
            ]
            console.print(_table(("model", "answer", "points [corrected interval]"), rows))
    _print_warnings(console, run.warnings)
    console.print(f"\nReport: {run.folder / 'report.html'}", soft_wrap=True)


def print_check(checked: "Checked") -> None:
    console = _console()
    cells: dict[tuple[str, str], list[str]] = {}
    for row in checked.counts:
        counts = (f"{count:,.0f}" if count is not None else "" for count in (row.value, row.paper))
        cells.setdefault((str(row.dataset), str(row.condition)), []).extend(counts)
    header = "data set", "part", "photos", "paper's", "items", "paper's"
    console.print(_table(header, [(*labels, *counts) for labels, counts in cells.items()]))
    console.print(
        textwrap.dedent(f"""
        Derived, for want of human annotations: {", ".join(checked.derived) or "nothing"}.
        Every photo in use was found and decoded, and no test photo is in a training set.
        Still to encode: {checked.missing_images:,} images and {checked.missing_texts:,} texts.
        Time, roughly: {checked.extraction_seconds / 60:,.0f} min to encode, and \
{checked.training_seconds / 60:,.0f} min to train if no model is cached.
        Disk, roughly: {checked.disk_bytes / 1e6:,.0f} MB, besides the spokes' weights.""")
    )
    _print_warnings(console, checked.warnings)


def print_comparison(comparison: "Comparison") -> None:
    console = _console()
    measures = list(comparison["chance"])
    chance: dict[str, str | float] = {"a": "chance", "b": "", **comparison["chance"]}
    pairs = [*comparison["pairs"], chance]
    rows = [
        [str(pair["a"]), str(pair["b"]), *(f"{pair[m]:.4f}" for m in measures)] for pair in pairs
    ]
    console.print(f"{comparison['items']:,} items\n")
    console.print(_table(["a", "b", *measures], rows), "")
    densities = [(name, f"{value:.4f}") for name, value in comparison["density"].items()]
    console.print(_table(("space", "density"), densities))


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    return console


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    return table


def _print_warnings(console: Console, warnings: Sequence[str]) -> None:
    if warnings:
        console.print("\nWarnings", style="bold yellow")
    for warning in warnings:
        console.print(f"- {warning}")
