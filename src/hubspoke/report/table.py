"""A table of the report, and how result rows are laid out as one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import written

Format = Callable[[Row], str]
Columns = dict[str, tuple[Mapping[str, object], Format]]
"""For each title, the labels of its rows and how to write them."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    reading: str
    """How to read it."""
    header: list[str]
    rows: list[list[str]]
    folded: bool = False
    """Whether the page shows it only on request."""

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            escaped = (re.sub(r"([\\|<*$`])", r"\\\1", " ".join(cell.split())) for cell in cells)
            return f"| {' | '.join(escaped)} |\n"

        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"**{self.title}**\n\n{''.join(map(line, lines))}\n{self.reading}\n"


def cell(row: Row | None, *, scale: float = 100, digits: int = 1, signed: bool = False) -> str:
    """A value, its interval, and the paper's value if it has one."""
    if row is None:
        return ""
    text = written(row, scale=scale, digits=digits, signed=signed)
    return text if row.paper is None else f"{text} (paper {row.paper * scale:,.{digits}f})"


whole = partial(cell, scale=1, digits=0)
two_places = partial(cell, scale=1, digits=2)
three_places = partial(cell, scale=1, digits=3)


def pivot(
    rows: Sequence[Row], keys: Sequence[str], columns: Columns
) -> tuple[list[str], list[list[str]]]:
    """A line for each value of `keys`, and a column for each set of labels that has a row."""
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for title, (labels, form) in columns.items():
        for row in rows:
            if all(getattr(row, name) == value for name, value in labels.items()):
                lines.setdefault(tuple(getattr(row, key) or "" for key in keys), {})[title] = form(
                    row
                )
    titles = [title for title in columns if any(title in line for line in lines.values())]
    body = [[*key, *(line.get(title, "") for title in titles)] for key, line in lines.items()]
    return [*keys, *titles], body


def metrics(form: Format = cell, **titles: str) -> Columns:
    return {title: ({"metric": metric}, form) for metric, title in titles.items()}
