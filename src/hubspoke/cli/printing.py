"""What the commands print to stdout."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from hubspoke.studies.check import Checked
    from hubspoke.tools.compare import Comparison


def print_check(checked: "Checked") -> None:
    console = open_console()
    cells: dict[tuple[str, str], list[str]] = {}
    for row in checked.counts:
        counts = (f"{count:,.0f}" if count is not None else "" for count in (row.value, row.paper))
        cells.setdefault((str(row.dataset), str(row.condition)), []).extend(counts)
    header = "data set", "part", "photos", "paper's", "items", "paper's"
    console.print(plain_table(header, [(*labels, *counts) for labels, counts in cells.items()]))
    encoding, training = checked.extraction_seconds / 60, checked.training_seconds / 60
    console.print(
        textwrap.dedent(f"""
        Derived, for want of human annotations: {", ".join(checked.derived) or "nothing"}.
        Every photo in use was found and decoded, and no test photo is in a training set.
        Still to encode: {checked.missing_images:,} images and {checked.missing_texts:,} texts.
        Time on {checked.device}, roughly: {encoding:,.0f} min to encode, and \
{training:,.0f} min to train if no model is cached.
        Disk, roughly: {checked.disk_bytes / 1e6:,.0f} MB, besides the spokes' weights.""")
    )
    print_warnings(console, checked.warnings)


def print_comparison(comparison: "Comparison") -> None:
    console = open_console()
    measures = list(comparison["chance"])
    chance: dict[str, str | float] = {"a": "chance", "b": "", **comparison["chance"]}
    pairs = [*comparison["pairs"], chance]
    rows = [
        [str(pair["a"]), str(pair["b"]), *(f"{pair[m]:.4f}" for m in measures)] for pair in pairs
    ]
    console.print(f"{comparison['items']:,} items\n")
    console.print(plain_table(["a", "b", *measures], rows), "")
    densities = [(name, f"{value:.4f}") for name, value in comparison["density"].items()]
    console.print(plain_table(("space", "density"), densities))


def open_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    return console


def plain_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], *, is_compact: bool = False
) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
    if is_compact:
        table = Table(box=None, pad_edge=False, header_style="underline")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    return table


def print_warnings(console: Console, warnings: Sequence[str]) -> None:
    if warnings:
        console.print("\nWarnings", style="bold yellow")
    for warning in warnings:
        console.print(f"- {warning}")
