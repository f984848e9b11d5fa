"""A benchmark that a program hands over: a frame, a list of dicts or a Hugging Face data set."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.sets.parquet import with_class_names
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.stowed import Records, without_bytes
from hubspoke.errors import InputError

_BATCH = 64


class TableSource(SetFile):
    def __init__(self, name: str, table: Any, *, search_here: bool) -> None:
        """With `search_here`, a photo's relative path starts in the current folder."""
        super().__init__([Path("table")])
        self._name, self._table, self._search_here = name, table, search_here

    def __str__(self) -> str:
        return f'The table "{self._name}"'

    def file_named(self, name: str) -> Path | None:
        path = Path(name).expanduser()
        is_found = (self._search_here or path.is_absolute()) and path.is_file()
        return path.absolute() if is_found else None

    def _records(self) -> Records:
        """The rows. Photos' bytes are stowed, except in a list or pandas, which share them."""
        is_copied = isinstance(self._table, pl.DataFrame | pl.LazyFrame) or _is_data_set(
            self._table
        )
        return without_bytes(self._numbered) if is_copied else self._numbered()

    def _numbered(self) -> Records:
        for number, record in enumerate(_records_of(self._table), 1):
            yield f"{self}, row {number}", record


def is_table(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(row, Mapping) for row in value)
    is_frame = isinstance(value, pl.DataFrame | pl.LazyFrame) or _is(value, "pandas", "DataFrame")
    return is_frame or _is_data_set(value)


def has_splits(value: object) -> bool:
    """Whether it is what `load_dataset` gives when no split is named."""
    return any(_is(value, "datasets", name) for name in ("DatasetDict", "IterableDatasetDict"))


def _is_data_set(value: object) -> bool:
    """Whether it is a Hugging Face data set. A streamed one must know its columns."""
    is_streamed = _is(value, "datasets", "IterableDataset") and getattr(value, "features", None)
    return bool(is_streamed) or _is(value, "datasets", "Dataset")


def _records_of(table: Any) -> Iterable[Any]:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        frames = table.collect_batches() if isinstance(table, pl.LazyFrame) else [table]
        return (row for frame in frames for row in frame.iter_rows(named=True, buffer_size=_BATCH))
    if _is(table, "pandas", "DataFrame"):
        if twice := table.columns[table.columns.duplicated()].tolist():
            raise InputError(f'A table has two columns named "{twice[0]}". Rename or remove one.')
        return list(table.to_dict("records"))
    if _is_data_set(table):
        # As Arrow, its photos stay as they are stored, and none is decoded.
        features = table.features.items()
        classes = {name: feature.names for name, feature in features if hasattr(feature, "names")}
        batches = table.with_format("arrow").iter(_BATCH)
        return (with_class_names(row, classes) for batch in batches for row in batch.to_pylist())
    return list(table)


def _is(value: object, module: str, name: str) -> bool:
    """Whether the value is of a library's class. This never imports the library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))
