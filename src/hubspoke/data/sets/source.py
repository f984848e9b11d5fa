"""A file, or a table in memory, that may hold a benchmark."""

import json
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hubspoke.data.images.in_base64 import has_base64
from hubspoke.data.limits import check_bytes, check_rows
from hubspoke.data.reading import json_lines, load_json
from hubspoke.data.sets.cells import WHOLE_NUMBER, Cells, Given
from hubspoke.data.sets.parquet import parquet_records
from hubspoke.data.sets.stowed import Records, without_bytes
from hubspoke.data.tables import find_table
from hubspoke.errors import InputError


class SetFile:
    """A file of sets, which is parsed once however many formats look at it.

    Attributes:
        path: the file, or the first of a table's shards.
        given: the photos that its cells hold, by the names that `Cells.photo` gave them.
        renamed: its columns that were given other names.
    """

    def __init__(self, paths: Sequence[Path], known_columns: Collection[str] = ()) -> None:
        """A line of a CSV file is its header if it has two of the `known_columns`."""
        self.path, self._paths, self._known = paths[0], paths, set(known_columns)
        self.given: dict[str, Given] = {}
        self.renamed: set[str] = set()
        self._has_whole_numbers: dict[str, bool] = {}
        self._embedded: dict[str, dict[str, str]] = {}

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_json(self) -> bool:
        return self.path.suffix.lower() == ".json"

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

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

    def items_by_key(self) -> Iterator[tuple[str, Cells]]:
        """The key and the cells of each item, in a file that is a JSON object of items."""
        check_rows(len(self.json), self)
        for number, (key, record) in enumerate(self.json.items(), 1):
            place = f"{self}, item {key}"
            yield key, Cells(place, number, _by_plain_name(place, record), self)

    @cached_property
    def rows(self) -> list[Cells]:
        """The table's rows. A JSON file that is no list of objects has none."""
        rows = []
        for number, (place, record) in enumerate(self._records(), 1):
            check_rows(number, self)
            rows.append(Cells(place, number, _by_plain_name(place, record), self))
        return rows

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.cells))

    def has_columns(self, *names: str) -> bool:
        return set(names) <= set(self.columns)

    def has_whole_numbers(self, column: str) -> bool:
        """Whether every filled cell of the column is a whole number."""
        if column not in self._has_whole_numbers:
            cells = (str(row.cells.get(column)) for row in self.rows if row.has(column))
            self._has_whole_numbers[column] = all(map(WHOLE_NUMBER.fullmatch, cells))
        return self._has_whole_numbers[column]

    def embedded_for(self, column: str, cell: Any) -> Any:
        """The cell, or the photo in base64 of the row whose `index` it gives, as in VLMEvalKit."""
        if column not in self._embedded:
            rows = self.rows if self.has_columns("index") else []
            self._embedded[column] = {
                _index(row.cells.get("index")): row.cells[column]
                for row in rows
                if has_base64(row.cells.get(column))
            }
        is_short = isinstance(cell, int | float) or (isinstance(cell, str) and len(cell) <= 64)
        return self._embedded[column].get(_index(cell), cell) if is_short else cell

    def columns_if_renamed(self, theirs_by_ours: Mapping[str, str]) -> set[str]:
        ours = {name for name, theirs in theirs_by_ours.items() if theirs in self.columns}
        return set(self.columns) - set(theirs_by_ours.values()) | ours

    def rename(self, theirs_by_ours: Mapping[str, str]) -> None:
        self.renamed = set(theirs_by_ours.values()) & set(self.columns)
        for row in self.rows if self.renamed else ():
            cells = row.cells
            moved = {ours: cells[name] for ours, name in theirs_by_ours.items() if name in cells}
            row.cells = {n: cell for n, cell in cells.items() if n not in self.renamed} | moved
        vars(self).pop("columns", None)

    def release(self) -> None:
        """Frees what was parsed, once its sets are made."""
        for name in ("json", "rows"):
            vars(self).pop(name, None)
        self._embedded.clear()

    def file_named(self, name: str) -> Path | None:
        """The file that a cell names by itself, with no search of the folders of photos."""
        return None

    def _records(self) -> Records:
        if self.is_json:
            is_table = isinstance(self.json, list) and all(isinstance(r, dict) for r in self.json)
            return (
                (f"{self}, item {n}", r) for n, r in enumerate(self.json if is_table else [], 1)
            )
        if not self.is_parquet:
            check_bytes(self._paths)
        return (record for path in self._paths for record in self._records_of(path))

    def _records_of(self, path: Path) -> Records:
        if self.is_parquet:
            return without_bytes(partial(parquet_records, path))
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return ((f"{path}, line {n}", record) for n, record in json_lines(path))
        lines = find_table(path, lambda names: len(names & self._known) > 1)
        if lines is None:
            lines = find_table(path, lambda names: len(names - {""}) > 1)
        return ((f"{path}, line {n}", record) for n, record in lines or ())


def _index(cell: object) -> str:
    return str(cell).strip().removesuffix(".0")


def _by_plain_name(place: str, record: object) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise InputError(f"{place} is no row: it needs a name for each of its cells.")
    cells: dict[str, Any] = {}
    for name, cell in record.items():
        # Interned, so that the rows share one copy of each name.
        if (plain := sys.intern(str(name).strip().lower())) in cells:
            raise InputError(f'{place} has two columns named "{plain}". Rename or remove one.')
        if plain:
            cells[plain] = cell
    return cells
