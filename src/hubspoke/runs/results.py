"""`results.csv`: one tidy table with every number that the report shows."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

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
    """For a difference, after Holm's correction."""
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
# What a spreadsheet would take for a formula, also behind the quotes that we put before one.
_FORMULA = r"('*[=+\-@\t\r])"


def as_frame(rows: Iterable[Row]) -> pl.DataFrame:
    frame = pl.DataFrame([tuple(row) for row in rows], schema=_SCHEMA, orient="row")
    broken = frame.select(IDENTITY).is_duplicated() | frame.select(
        pl.any_horizontal(~pl.col("value", "low", "high").is_finite())
    ).to_series().fill_null(False)
    if broken.any():
        raise RuntimeError(f"A result is repeated or not finite: {frame.filter(broken).row(0)}")
    return frame


class Summaries:
    """The rows over seeds, to look up by their labels."""

    def __init__(self, results: pl.DataFrame) -> None:
        self._table = results
        self._rows: dict[str, list[Row]] = {}
        for row in results.filter(pl.col("seed").is_null()).select(Row._fields).rows():
            self._rows.setdefault(row[0], []).append(Row(*row))

    def all(self, analysis: str, **labels: object) -> list[Row]:
        """The rows with these labels, in the table's order. None asks for an empty cell."""
        return [
            row
            for row in self._rows.get(analysis, [])
            if all(getattr(row, name) == value for name, value in labels.items())
        ]

    def one(self, analysis: str, **labels: object) -> Row | None:
        rows = self.all(analysis, **labels)
        if len(rows) > 1:
            raise LookupError(f"{len(rows)} rows of {analysis} have {labels}.")
        return rows[0] if rows else None

    def by_seed(self, summary: Row) -> list[Row]:
        """The row of each seed behind a summary."""
        return self._seed_rows.get(summary[:_LABELS], [])

    @cached_property
    def _seed_rows(self) -> dict[tuple[object, ...], list[Row]]:
        rows: dict[tuple[object, ...], list[Row]] = {}
        for row in self._table.drop_nulls("seed").select(Row._fields).rows():
            rows.setdefault(row[:_LABELS], []).append(Row(*row))
        return rows

    def distinct(self, column: str, analysis: str, **labels: object) -> list[str]:
        return list(dict.fromkeys(getattr(row, column) for row in self.all(analysis, **labels)))

    def main_scores(self) -> list[Row]:
        """Each model's plain pairwise accuracy on each set, or its AUROC on one with no pairs."""
        rows = self.all("foil", condition=None, metric="pairwise_accuracy")
        paired = {row.dataset for row in rows}
        aurocs = self.all("foil", condition=None, metric="auroc")
        return rows + [row for row in aurocs if row.dataset not in paired]

    @property
    def main_metric(self) -> str:
        """The foil score that the verdicts rest on."""
        paired = self.all("foil", dataset="foil", metric="pairwise_accuracy")
        return "pairwise_accuracy" if paired else "auroc"


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Puts a quote before a text that a spreadsheet would run as a formula."""
    write_text(
        path, frame.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1")).write_csv()
    )


def read_results(path: Path) -> pl.DataFrame:
    frame = pl.read_csv(path, schema_overrides=_SCHEMA)
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA}", "$1"))
