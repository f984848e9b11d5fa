"""Says which row of `results.csv` each number of a table is, by the table's own labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hubspoke.display.table import Number, Table
from hubspoke.runs.names import listed
from hubspoke.runs.results import IDENTITY

_Place = tuple[int, int]
"""A cell's line and column."""


class Source(NamedTuple):
    """What one label of `results.csv` is, for some of a table's numbers."""

    label: str
    value: str | None = None
    beside: str | None = None
    """In place of a value: the column in which each line has it. With neither, it is the title of
    the number's own column."""
    under: tuple[str, ...] = ()
    """The columns for which this holds, or none for all."""
    where: tuple[str, ...] = ()
    lines: tuple[tuple[str, ...], ...] = ()
    """It holds where those columns have one of these labels, or with none on every line."""

    def __str__(self) -> str:
        given = f'the "{self.beside}" beside it' if self.beside else "the title above it"
        said = f"{self.label} is {self.value or given}"
        if self.under:
            said += " under " + listed(f'"{title}"' for title in self.under)
        if self.lines:
            named = listed((f'"{", ".join(line)}"' for line in self.lines), last="or")
            said += f' where "{", ".join(self.where)}" is {named}'
        return said


def source_note(table: Table) -> str:
    said = "; ".join(map(str, sources(table)))
    return said and f"In results.csv, a number's {said}. Its other labels are empty."


def sources(table: Table) -> Iterator[Source]:
    rows = {
        (line, column): cell.row
        for line, cells in enumerate(table.rows)
        for column, cell in enumerate(cells)
        if isinstance(cell, Number) and cell.row
    }
    for label in IDENTITY:
        found = ((place, getattr(row, label)) for place, row in rows.items())
        values = {place: "" if value is None else str(value) for place, value in found}
        if (whole := _plain_source(table, label, values)) is not None:
            yield from whole
            continue
        columns: dict[Source, list[str]] = {}
        for column in (every := sorted({column for _, column in values})):
            part = {place: value for place, value in values.items() if place[1] == column}
            plain = _plain_source(table, label, part)
            for source in _by_line(table, label, part) if plain is None else plain:
                columns.setdefault(source, []).append(table.header[column])
        for source, titles in columns.items():
            yield source._replace(under=tuple(titles) if len(titles) < len(every) else ())


def _plain_source(table: Table, label: str, values: dict[_Place, str]) -> Sequence[Source] | None:
    """The one source of all these values, none for empty ones, or None if they have several."""
    if len(distinct := set(values.values())) < 2:
        return [Source(label, value) for value in distinct if value]
    for column in range(table.labels):
        if all(table.rows[line][column] == value for (line, _), value in values.items()):
            return [Source(label, beside=table.header[column])]
    if all(table.header[column] == value for (_, column), value in values.items()):
        return [Source(label)]
    return None


def _by_line(table: Table, label: str, values: dict[_Place, str]) -> Iterator[Source]:
    """Names the lines by one of their labels if that tells their values apart, or else by all."""
    for columns in (*([column] for column in range(table.labels)), range(table.labels)):
        lines: dict[str, dict[tuple[str, ...], None]] = {}
        for (line, _), value in values.items():
            lines.setdefault(value, {})[tuple(str(table.rows[line][n]) for n in columns)] = None
        if sum(map(len, lines.values())) == len(set().union(*lines.values())):
            break
    where = tuple(table.header[column] for column in columns)
    return (Source(label, v, where=where, lines=tuple(named)) for v, named in lines.items() if v)
