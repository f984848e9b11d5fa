"""A table of the report, and how result rows are laid out as one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import format_interval


class Number(NamedTuple):
    value: str
    interval: str = ""
    paper: str = ""
    is_best: bool = False
    row: Row | None = None
    """The row whose value this is."""

    def __str__(self) -> str:
        return f"{self.value} {self.interval}".strip()


Cell = str | Number
Format = Callable[[Row], Cell]
Columns = dict[str, tuple[Mapping[str, object], Format]]
"""For each title, the labels of its rows and how to write them."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    reading: str
    """The note on how to read the table."""
    header: list[str]
    rows: list[list[Cell]]
    folded: bool = False
    """Whether the page shows it only on request."""
    is_in_paper: bool = False
    """Whether Shekhar et al. (2019) have such a table."""
    source: str = ""
    """Which rows of `results.csv` its numbers are."""

    @property
    def cites_paper(self) -> bool:
        return any(isinstance(cell, Number) and cell.paper for row in self.rows for cell in row)

    @property
    def labels(self) -> int:
        """How many of the first columns name a row. The others have its numbers."""
        columns = enumerate(zip(*self.rows, strict=True))
        first = next((n for n, cells in columns if any(isinstance(c, Number) for c in cells)), 1)
        return max(first, 1)

    def blocks(self, widths: Sequence[int], most: int) -> list["Table"]:
        """Cuts the columns evenly into tables about `most` wide. Each repeats the labels."""
        labels, numbers = list(range(self.labels)), range(self.labels, len(self.header))
        room = max(most - sum(widths[: self.labels]), most // 3)
        count = min(math.ceil(sum(widths[self.labels :]) / room), len(numbers))
        if count < 2:
            return [self]
        size = math.ceil(len(numbers) / count)
        parts = (
            [*labels, *numbers[start : start + size]] for start in range(0, len(numbers), size)
        )
        return [
            replace(
                self,
                header=[self.header[n] for n in part],
                rows=[[row[n] for n in part] for row in self.rows],
            )
            for part in parts
        ]


def number(row: Row, *, scale: float = 100, digits: int = 1, signed: bool = False) -> Number:
    """A value, its interval, and the paper's value if it has one."""
    value, _, interval = format_interval(row, scale=scale, digits=digits, signed=signed).partition(
        " "
    )
    paper = "" if row.paper is None else f"{row.paper * scale:,.{digits}f}"
    return Number(value, interval, paper, row=row)


def count(row: Row) -> Number:
    return Number(f"{row.n:,}")


whole = partial(number, scale=1, digits=0)
two_places = partial(number, scale=1, digits=2)
three_places = partial(number, scale=1, digits=3)


def pivot(
    rows: Sequence[Row], keys: Sequence[str], columns: Columns
) -> tuple[list[str], list[list[Cell]]]:
    """A line for each value of `keys`, and a column for each set of labels that has a row."""
    lines: dict[tuple[str, ...], dict[str, Cell]] = {}
    for title, (labels, form) in columns.items():
        for row in rows:
            if all(getattr(row, name) == value for name, value in labels.items()):
                line = lines.setdefault(tuple(getattr(row, key) or "" for key in keys), {})
                line[title] = form(row)
    titles = [title for title in columns if any(title in line for line in lines.values())]
    body = [[*key, *(line.get(title, "") for title in titles)] for key, line in lines.items()]
    return [*(key.replace("dataset", "data set") for key in keys), *titles], body


def metrics(form: Format = number, **titles: str) -> Columns:
    return {title: ({"metric": metric}, form) for metric, title in titles.items()}
