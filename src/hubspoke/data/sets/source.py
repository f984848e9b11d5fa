"""A file, or a table in memory, that may hold a benchmark."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.reading import json_lines, load_json
from hubspoke.data.sets.cells import Cells, Given
from hubspoke.data.tables import find_table
from hubspoke.errors import InputError

_MOST_ROWS = 50_000_000
_Records = Iterable[tuple[str, Any]]
"""Each row's place, and its content."""


class SetFile:
    """It is parsed once, however many formats look at it.

    Attributes:
        path: the file, or the first of a set's Parquet shards.
        given: the photos that its cells hold, by the names that `Cells.photo` gave them.
        renamed: its columns that were given other names.
    """

    def __init__(self, paths: Sequence[Path], known_columns: Collection[str] = ()) -> None:
        """A line of a CSV file is its header if it has two of the `known_columns`."""
        self.path, self._paths, self._known = paths[0], paths, set(known_columns)
        self.given: dict[str, Given] = {}
        self.renamed: set[str] = set()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_json(self) -> bool:
        return self.path.suffix.lower() == ".json"

    @cached_property
    def json(self) -> Any:
        """Its content, or None if it is no JSON file. POPE's JSON Lines give a list."""
        if not self.is_json:
            return None
        try:
            return load_json(self.path)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        return [record for _, record in json_lines(self.path)]

    def has_items_with(self, *keys: str) -> bool:
        """Whether it is a JSON object of items, the first of which has these keys."""
        first = next(iter(self.json.values()), None) if isinstance(self.json, dict) else None
        return isinstance(first, dict) and set(keys) <= set(first)

    @cached_property
    def rows(self) -> list[Cells]:
        """None are found in a JSON file that is no list of objects."""
        return [
            Cells(place, number, _by_plain_name(place, record), self)
            for number, (place, record) in enumerate(self._records(), 1)
        ]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.cells))

    def has_columns(self, *names: str) -> bool:
        return set(names) <= set(self.columns)

    def rename(self, theirs_by_ours: Mapping[str, str]) -> None:
        self.renamed = set(theirs_by_ours.values()) & set(self.columns)
        for row in self.rows if self.renamed else ():
            moved = {
                ours: row.cells[own] for ours, own in theirs_by_ours.items() if own in row.cells
            }
            kept = {n: cell for n, cell in row.cells.items() if n not in self.renamed}
            row.cells = kept | moved
        vars(self).pop("columns", None)

    def own_file(self, name: str) -> Path | None:
        """The file that a cell names by itself, with no search of the folders of photos."""
        return None

    def _records(self) -> _Records:
        suffix = self.path.suffix.lower()
        if suffix == ".parquet":
            return (record for path in self._paths for record in _parquet_records(path))
        if self.is_json:
            is_table = isinstance(self.json, list) and all(isinstance(r, dict) for r in self.json)
            return (
                (f"{self}, item {n}", r) for n, r in enumerate(self.json if is_table else [], 1)
            )
        if suffix in (".jsonl", ".ndjson"):
            return ((f"{self}, line {n}", record) for n, record in json_lines(self.path))
        lines = find_table(self.path, lambda names: len(names & self._known) > 1)
        if lines is None:
            lines = find_table(self.path, lambda names: len(names - {""}) > 1)
        return ((f"{self}, line {n}", record) for n, record in lines or ())


def _parquet_records(path: Path) -> _Records:
    table = pl.scan_parquet(path, glob=False)
    if (count := table.select(pl.len()).collect().item()) > _MOST_ROWS:
        raise InputError(f"{path} has {count:,} rows, over the limit of {_MOST_ROWS:,}.")
    with path.open("rb") as file:
        written_by_datasets = json.loads(pl.read_parquet_metadata(file).get("huggingface", "{}"))
    features = written_by_datasets.get("info", {}).get("features", {})
    classes = {name: own["names"] for name, own in features.items() if "names" in own}
    for number, row in enumerate(table.collect().iter_rows(named=True), 1):
        yield f"{path}, row {number}", with_class_names(row, classes)


def with_class_names(row: dict[str, Any], classes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """A Hugging Face data set stores a class as its number, and "yes" may well be 0."""
    return row | {
        column: names[number] if number >= 0 else None
        for column, names in classes.items()
        if isinstance(number := row.get(column), int)
    }


def _by_plain_name(place: str, record: object) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise InputError(f"{place} is no row: it needs a name for each of its cells.")
    return {plain: cell for name, cell in record.items() if (plain := str(name).strip().lower())}
