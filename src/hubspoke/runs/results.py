"""`results.csv`: one tidy table with every number that the report shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hubspoke.data.tables import FORMULA
from hubspoke.errors import InputError, suggest
from hubspoke.files import write_text


class Row(NamedTuple):
    """The first eight fields identify a row. One with no seed is the summary over seeds."""

    analysis: str
    model: str | None = None
    versus: str | None = None
    dataset: str | None = None
    condition: str | None = None
    metric: str | None = None
    step: float | None = None
    seed: int | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int | None = None
    p: float | None = None
    """The p-value of a difference, corrected for the number of comparisons."""
    paper: float | None = None
    """What Shekhar et al. (2019) report, on their data and spokes."""


IDENTITY = Row._fields[:8]
_LABELS = IDENTITY.index("seed")
_SCHEMA = {
    name: pl.String
    if name in Row._fields[:6]
    else pl.Int64
    if name in ("seed", "n")
    else pl.Float64
    for name in Row._fields
}


def as_frame(rows: Iterable[Row]) -> pl.DataFrame:
    frame = pl.DataFrame([tuple(row) for row in rows], schema=_SCHEMA, orient="row")
    check_results(frame)
    return frame


def check_results(frame: pl.DataFrame) -> None:
    if frame.is_empty():
        return
    is_repeated = pl.struct(IDENTITY).is_duplicated()
    is_infinite = pl.any_horizontal(~pl.col("value", "low", "high").is_finite())
    if (broken := frame.filter(is_repeated | is_infinite)).height:
        raise RuntimeError(f"A result is repeated or not finite: {broken.row(0)}")


@dataclass(frozen=True)
class Labels:
    """The fixed words in the cells of some rows."""

    analyses: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    """The conditions, without those that come from the data, such as a word or a group."""

    def __or__(self, other: "Labels") -> "Labels":
        return Labels(
            self.analyses + other.analyses,
            self.metrics + other.metrics,
            self.conditions + other.conditions,
        )

    def check(self, **labels: object) -> None:
        """Raises on a misspelt label, which would else match no row and leave a table empty."""
        known = {"analysis": self.analyses, "metric": self.metrics, "condition": self.conditions}
        for column, label in labels.items():
            if column not in IDENTITY:
                raise LookupError(f"{column} is no column of labels. {suggest(column, IDENTITY)}")
            if column in known and label is not None and label not in known[column]:
                hint = suggest(str(label), known[column])
                raise LookupError(f'No analysis declares the {column} "{label}". {hint}')


class Summaries:
    """Looks up the summary rows (those with no seed) by labels, which must be among `known`."""

    def __init__(self, results: pl.DataFrame, known: Labels) -> None:
        self._table, self.known = results, known
        self._rows: dict[str, list[Row]] = {}
        for row in results.filter(pl.col("seed").is_null()).select(Row._fields).rows():
            self._rows.setdefault(row[0], []).append(Row(*row))

    def all(self, analysis: str, **labels: object) -> list[Row]:
        """The rows with these labels, in the table's order. None asks for an empty cell."""
        self.known.check(analysis=analysis, **labels)
        rows = list(self._rows.get(analysis, []))
        for name, value in labels.items():
            rows = [row for row in rows if getattr(row, name) == value]
        return rows

    def one(self, analysis: str, **labels: object) -> Row | None:
        rows = self.all(analysis, **labels)
        if len(rows) > 1:
            raise LookupError(f"{len(rows)} rows of {analysis} have {labels}.")
        return rows[0] if rows else None

    def by_seed(self, summary: Row) -> list[Row]:
        """The row of each seed behind a summary."""
        self.known.check(analysis=summary.analysis, metric=summary.metric)
        return self._seed_rows.get(summary[:_LABELS], [])

    @cached_property
    def _seed_rows(self) -> dict[tuple[object, ...], list[Row]]:
        rows: dict[tuple[object, ...], list[Row]] = {}
        for row in self._table.drop_nulls("seed").select(Row._fields).rows():
            rows.setdefault(row[:_LABELS], []).append(Row(*row))
        return rows

    @property
    def has_p_values(self) -> bool:
        return bool(self._table["p"].is_not_null().any())

    def distinct(self, column: str, analysis: str, **labels: object) -> list[str]:
        return list(dict.fromkeys(getattr(row, column) for row in self.all(analysis, **labels)))


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Writes a CSV file, with a quote before any text that a spreadsheet would run as a formula."""
    write_text(
        path, frame.with_columns(pl.col(pl.String).str.replace(f"^{FORMULA}", "'$1")).write_csv()
    )


def read_results(path: Path) -> pl.DataFrame:
    content = path.read_bytes()
    if b",".join(name.encode() for name in Row._fields) not in content.partition(b"\n")[0]:
        raise InputError(
            f"{path} no longer has its columns, with commas between them. A spreadsheet may have "
            "saved it. Restore it, or move it away and run the command again."
        )
    frame = pl.read_csv(content, schema_overrides=_SCHEMA)
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'{FORMULA}", "$1"))
