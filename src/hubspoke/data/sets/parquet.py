"""Reads Parquet a few rows at a time. polars would hold a whole row group, often the whole file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from hubspoke.data.limits import check_rows
from hubspoke.errors import InputError

_BUFFER, _BATCH_BYTES, _MOST_IN_A_BATCH = 2**20, 4 * 2**20, 1024


class ClassName(str):
    """The name of a Hugging Face class, which knows those of its column."""

    classes: Sequence[str]

    @classmethod
    def of(cls, number: int, classes: Sequence[str]) -> Self:
        name = cls(classes[number])
        name.classes = classes
        return name


def with_class_names(row: dict[str, Any], classes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The row with each Hugging Face class as its name, since "yes" may have the number 0."""
    return row | {
        column: ClassName.of(number, names) if number >= 0 else None
        for column, names in classes.items()
        if isinstance(number := row.get(column), int)
    }


def parquet_records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's place and cells. A column of vectors, which no layout uses, is left empty."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with path.open("rb") as opened:
            file = parquet.ParquetFile(opened, buffer_size=_BUFFER, pre_buffer=False)
            check_rows(file.metadata.num_rows, path)
            schema, classes = file.schema_arrow, _classes(file.metadata.metadata or {})
            wanted = [
                column.name
                for column in schema
                if not pa.types.is_floating(getattr(column.type, "value_type", pa.null()))
            ]
            batches = file.iter_batches(
                _batch_size(file.metadata), columns=wanted, use_threads=False
            )
            empty = dict.fromkeys(schema.names)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield f"{path}, row {number}", with_class_names(empty | row, classes)
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). If its download was cut short, or it is "
            "only a pointer of Git LFS, download it again."
        ) from None


def _batch_size(metadata: Any) -> int:
    """How many rows to read at a time: many of text, and few with photos."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    widest = max((group.total_byte_size / max(group.num_rows, 1) for group in groups), default=0)
    # A photo that recurs is stored once, so the stored size can be far below the size when read.
    most = 16 if "BYTE_ARRAY" in _untyped(metadata.schema) else _MOST_IN_A_BATCH
    return int(max(1, min(most, _BATCH_BYTES // (widest + 1))))


def _untyped(schema: Any) -> set[str]:
    """The physical types of the columns that have no logical one. Texts have one."""
    columns = map(schema.column, range(len(schema)))
    return {column.physical_type for column in columns if column.logical_type.type == "NONE"}


def _classes(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {
        column: feature["names"]
        for column, feature in features.items()
        if isinstance(feature, dict) and isinstance(feature.get("names"), list)
    }
