"""What a study or an audit prints when it is done."""

import textwrap
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hubspoke.analyses.audit import published_metrics
from hubspoke.analyses.audit.photo_gain import gain_table
from hubspoke.analyses.core.stalls import stalls
from hubspoke.analyses.shared import scores
from hubspoke.analyses.study import table2
from hubspoke.cli.fitting import Block, fitted, height_of, lines_block, table_block
from hubspoke.cli.printing import open_console, plain_table, print_warnings
from hubspoke.cli.profile_blocks import profile_blocks
from hubspoke.display.table import Cell, number
from hubspoke.report.overview import plot_lines
from hubspoke.report.page import read_summary
from hubspoke.report.score_table import ScoreTable, blind_cell, leads_table
from hubspoke.report.summary import Summary
from hubspoke.runs.stored import Run, snapshot_of

_MOST_LINES, _WARNING_LETTERS, _MOST_STORIES = 40, 220, 3


def print_run(run: Run, *, verbose: bool = False) -> None:
    stored = snapshot_of(run)
    console, summary = open_console(), read_summary(stored, stored.settings())
    warnings = stored.warnings
    if verbose:
        _print_details(console, summary)
        print_warnings(console, warnings)
        console.print()
    answers = [Text.assemble((q, "bold"), " ", a) for q, a in summary.sentences.items()]
    remedies = lines_block([Text(str(remedy), "dim") for remedy in summary.remedies], weight=3)
    if summary.profile:
        head = Group()
        blocks = [*profile_blocks(summary, summary.profile), lines_block(answers, weight=0.25)]
        blocks.append(remedies._replace(has_gap=False))
    else:
        head, blocks = Group(*answers), [_grid(summary), _scores(summary.scores), remedies]
    if stories := summary.changes.stories:
        told = [Text.assemble((model, "bold"), ": ", story) for model, story in stories.items()]
        changes = summary.changes.table
        table = table_block(changes.header, changes.rows)._replace(weight=0.25)
        blocks[:0] = [] if summary.profile else [lines_block(answers)]
        head, blocks = Group(*told[:_MOST_STORIES]), [table, *blocks]
    if (gains := gain_table(summary.run)).rows:
        blocks.append(table_block(gains.header, gains.rows))
    if warnings and not verbose:
        blocks.append(_warnings(warnings))
    end = f"Report: {run.folder / 'report.html'}"
    room = _MOST_LINES - height_of(console, head) - height_of(console, end) - 1
    console.print(head)
    for drawn in fitted(console, blocks, room):
        console.print(drawn)
    console.print(
        "" if verbose else "--verbose prints every score, verdict and warning.", style="dim"
    )
    console.print(end, soft_wrap=True)


def _grid(summary: Summary) -> Block:
    is_study = summary.run.is_study
    rows = [
        [
            line.name,
            *("\n".join(": ".join(filter(None, parts)) for parts in cell) for cell in line.cells),
        ]
        for line in summary.lines
    ]
    table = table_block(["hub" if is_study else "model", "merges", "transfers", "modality"], rows)

    def draw(count: int) -> RenderableType:
        alike: dict[str, list[str]] = {}
        for line in summary.lines[:count]:
            alike.setdefault(line.description, []).append(line.name)
        key = (
            f"{'Each' if len(names) == count > 1 else ', '.join(names)}: {d}."
            for d, names in alike.items()
        )
        return Group(table.draw(count), Text(" ".join(key), "dim"))

    return Block(rows, draw)


def _scores(score_table: ScoreTable) -> Block:
    results, lines = score_table.run, plot_lines(score_table)
    if score_table.leads:
        table = leads_table(score_table)
        return table_block(table.header, table.rows)
    series = list(results.cards.hubs) or [card.name for card in results.cards.judged]
    rows: list[list[Cell]] = []
    for line in lines:
        cells: dict[str, Cell] = {
            card.hub or card.name: "did not train" if card.name in stalls(results) else number(row)
            for card in line.models
            if (row := score_table.score(card, line.column))
        }
        chance = "" if line.column.chance is None else f"{100 * line.column.chance:.1f}"
        blind = blind_cell(score_table.best_blind(line.column))
        rows.append([line.label, *(cells.get(name, "") for name in series), blind, chance])
    return table_block(
        [f"{score_table.metric_title or 'score'}, %", *series, "best blind", "chance"], rows
    )


def _warnings(warnings: Sequence[str]) -> Block:
    short = (
        textwrap.shorten(warning, _WARNING_LETTERS, placeholder=" ...") for warning in warnings
    )
    lines = [Text.assemble(("Warning:", "bold yellow"), " ", warning) for warning in short]
    return lines_block(lines, weight=2)


def _print_details(console: Console, summary: Summary) -> None:
    results = summary.run
    main = (table2 if results.is_study else scores).summary_table(results)
    for table in (published_metrics.official_table(results), main):
        if table.rows:
            console.print(table.title, style="bold")
            console.print(plain_table(table.header, table.rows))
            if results.is_study:
                console.print(table.reading, style="dim")
    for verdict in summary.verdicts.values():
        if not verdict.summary:
            continue
        console.print(f"\n{verdict.question}", style="bold")
        console.print(verdict.sentences)
        if findings := [finding for finding in verdict.shown_findings if finding.dataset]:
            console.print(verdict.rule, style="dim")
            rows = [
                (f.model if results.is_study else f"{f.model} on {f.dataset}", f.answer, f.in_full)
                for f in findings
            ]
            console.print(plain_table(("model", "answer", "points [corrected interval]"), rows))
