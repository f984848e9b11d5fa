"""A benchmark that a program hands over: a frame, a list of dicts or a Hugging Face data set."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.sets.source import SetFile, with_class_names


class InMemory(SetFile):
    def __init__(self, name: str, table: Any, *, search_here: bool) -> None:
        """With `search_here`, a photo's relative path starts in the current folder."""
        super().__init__([Path("table")])
        self._name, self._table, self._search_here = name, table, search_here

    def __str__(self) -> str:
        return f'The table "{self._name}"'

    def own_file(self, name: str) -> Path | None:
        path = Path(name).expanduser()
        is_own = (self._search_here or path.is_absolute()) and path.is_file()
        return path.absolute() if is_own else None

    def _records(self) -> Iterator[tuple[str, Any]]:
        for number, record in enumerate(_records_of(self._table), 1):
            yield f"{self}, row {number}", record


def is_table(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(row, Mapping) for row in value)
    is_frame = isinstance(value, pl.DataFrame | pl.LazyFrame) or _is(value, "pandas", "DataFrame")
    return is_frame or _is(value, "datasets", "Dataset")


def _records_of(table: Any) -> Iterable[Any]:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        frame = table.collect() if isinstance(table, pl.LazyFrame) else table
        return frame.fill_nan(None).iter_rows(named=True)
    if _is(table, "pandas", "DataFrame"):
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        return ({name: _plain(cell) for name, cell in row.items()} for row in records)
    if _is(table, "datasets", "Dataset"):
        # As Arrow, its photos stay as they are stored, and are not all decoded at once.
        classes = {name: own.names for name, own in table.features.items() if hasattr(own, "names")}
        return (with_class_names(row, classes) for row in table.with_format("arrow")[:].to_pylist())
    return list(table)


def _plain(cell: Any) -> Any:
    """pandas holds a list from Parquet as an array."""
    return cell.tolist() if _is(cell, "numpy", "ndarray") and cell.ndim == 1 else cell


def _is(value: object, module: str, name: str) -> bool:
    """A library that is not imported has made no value, so hubspoke needs none of them."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))
