"""What a study or an audit prints when it is done."""

import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hubspoke.analyses.audit import published_metrics
from hubspoke.analyses.core.stalls import stalls
from hubspoke.analyses.shared import scores
from hubspoke.analyses.study import table2
from hubspoke.cli.printing import open_console, plain_table, print_warnings
from hubspoke.display.table import Cell, number
from hubspoke.report.overview import plot_lines
from hubspoke.report.page import read_summary
from hubspoke.report.score_table import ScoreTable, blind_cell, leads_table
from hubspoke.report.summary import Summary
from hubspoke.runs.stored import Run, snapshot_of

_MOST_LINES, _WARNING_LETTERS = 40, 220


class _Block(NamedTuple):
    """Some rows, of which the last are dropped when there is no room."""

    rows: Sequence[object]
    draw: Callable[[int], RenderableType]
    """Draws the given number of rows."""
    weight: int = 1
    """How many times its height counts, when one block must give way."""


def print_run(run: Run, *, verbose: bool = False) -> None:
    stored = snapshot_of(run)
    console, summary = open_console(), read_summary(stored, stored.settings())
    warnings = stored.warnings
    if verbose:
        _print_details(console, summary)
        print_warnings(console, warnings)
        console.print()
    answers = Group(*(Text.assemble((q, "bold"), " ", a) for q, a in summary.sentences.items()))
    blocks = [_grid(summary), _scores(summary.scores)]
    if warnings and not verbose:
        blocks.append(_warnings(warnings))
    end = f"Report: {run.folder / 'report.html'}"
    room = _MOST_LINES - _height(console, answers) - _height(console, end) - 1
    console.print(answers)
    for drawn in _fitted(console, blocks, room):
        console.print(drawn)
    console.print(
        "" if verbose else "--verbose prints every score, verdict and warning.", style="dim"
    )
    console.print(end, soft_wrap=True)


def _grid(summary: Summary) -> _Block:
    is_study = summary.run.is_study
    rows = [
        [
            line.name,
            *("\n".join(": ".join(filter(None, parts)) for parts in cell) for cell in line.cells),
        ]
        for line in summary.lines
    ]
    table = _table(["hub" if is_study else "model", "merges", "transfers", "modality"], rows)

    def draw(count: int) -> RenderableType:
        alike: dict[str, list[str]] = {}
        for line in summary.lines[:count]:
            alike.setdefault(line.description, []).append(line.name)
        key = (
            f"{'Each' if len(names) == count > 1 else ', '.join(names)}: {d}."
            for d, names in alike.items()
        )
        return Group(table.draw(count), Text(" ".join(key), "dim"))

    return _Block(rows, draw)


def _scores(score_table: ScoreTable) -> _Block:
    results, lines = score_table.run, plot_lines(score_table)
    if score_table.leads:
        table = leads_table(score_table)
        return _table(table.header, table.rows)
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
    return _table(
        [f"{score_table.metric_title or 'score'}, %", *series, "best blind", "chance"], rows
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> _Block:
    return _Block(rows, lambda count: plain_table(header, rows[:count], is_compact=True))


def _warnings(warnings: Sequence[str]) -> _Block:
    short = (
        textwrap.shorten(warning, _WARNING_LETTERS, placeholder=" ...") for warning in warnings
    )
    lines = [Text.assemble(("Warning:", "bold yellow"), " ", warning) for warning in short]
    return _Block(warnings, lambda count: Group(*lines[:count]), weight=2)


def _fitted(console: Console, blocks: Sequence[_Block], room: int) -> list[RenderableType]:
    """Draws the blocks in `room` lines, by dropping rows of the tallest and saying how many."""
    counts = [min(len(block.rows), _MOST_LINES) for block in blocks]

    def drawn(place: int) -> RenderableType:
        block, count = blocks[place], counts[place]
        more = [Text(f"... and {len(block.rows) - count} more", "dim")]
        if count == 0:
            return Group()
        return Group("", block.draw(count), *(more if count < len(block.rows) else []))

    heights = [_height(console, drawn(place)) for place in range(len(blocks))]
    while sum(heights) > room and any(counts):
        ranks = [
            (n > 1, h * block.weight) for n, h, block in zip(counts, heights, blocks, strict=True)
        ]
        tallest = ranks.index(max(ranks))
        counts[tallest] -= 1
        heights[tallest] = _height(console, drawn(tallest))
    return [drawn(place) for place in range(len(blocks)) if counts[place]]


def _height(console: Console, content: RenderableType) -> int:
    return len(console.render_lines(content))


def _print_details(console: Console, summary: Summary) -> None:
    results = summary.run
    main = (table2 if results.is_study else scores).summary_table(results)
    for table in (published_metrics.official_table(results), main):
        if table.rows:
            console.print(table.title, style="bold")
            console.print(plain_table(table.header, table.rows))
    for verdict in summary.verdicts.values():
        if not verdict.summary:
            continue
        console.print(f"\n{verdict.question}", style="bold")
        console.print(verdict.sentences)
        if findings := [finding for finding in verdict.shown_findings if finding.dataset]:
            console.print(verdict.rule, style="dim")
            rows = [
                (f.model if results.is_study else f"{f.model} on {f.dataset}", f.answer, f.evidence)
                for f in findings
            ]
            console.print(plain_table(("model", "answer", "points [corrected interval]"), rows))
