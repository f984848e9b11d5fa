"""Reads the user's own table of foils, as CSV, TSV, JSON Lines or Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.captions import foiled_word
from hubspoke.data.photos import photo_key
from hubspoke.data.reading import json_lines, load_table, reading
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.splits import split_named
from hubspoke.errors import InputError

_IS_TRUE = dict.fromkeys(("1", "1.0", "true", "yes", "original"), True)
_IS_TRUE |= dict.fromkeys(("0", "0.0", "false", "no", "foil"), False)
_COLUMNS = "It needs the columns image, caption and foil, or image, caption and label."
_MOST_ROWS = 50_000_000
_Rows = list[tuple[str, dict[str, str]]]
"""Each row's place in its file, and its cells."""


def read_foil_table(path: Path) -> pl.DataFrame:
    """A row is a pair (`caption`, `foil`), or one caption with a `label` that is 1 if it is true.

    `split` and `group` are optional, and so is `pair` beside `label`.
    """
    with reading(path, "a table of foils"):
        rows = _rows(path)
    if not rows:
        raise InputError(f"{path} has no rows. Add a row for each pair.")
    columns = {name for _, row in rows for name in row}
    kind = "foil" if "foil" in columns else "label"
    if not {"image", "caption", kind} <= columns:
        raise InputError(f"{path} has the columns {', '.join(sorted(columns))}. {_COLUMNS}")
    for place, row in rows:
        if empty := [name for name in ("image", "caption", kind) if not row.get(name, "").strip()]:
            raise InputError(f"{place}: {empty[0]} is empty. Fill it in or remove the row.")
    if kind == "label":
        return foil_set(paired(_labelled(rows)))
    if all(row["foil"].strip().lower() in _IS_TRUE for _, row in rows):
        raise InputError(
            f"{path}: foil holds labels. Put the wrong caption itself in that column, "
            "or use a column named label, with 1 for a true caption and 0 for a foil."
        )
    return foil_set(paired(_pair(place, row) for place, row in rows))


def _rows(path: Path) -> _Rows:
    records: list[tuple[str, dict[str, Any]]]
    if path.suffix.lower() == ".parquet":
        table = pl.scan_parquet(path, glob=False)
        if (count := table.select(pl.len()).collect().item()) > _MOST_ROWS:
            raise InputError(f"{path} has {count:,} rows, over the limit of {_MOST_ROWS:,}.")
        rows = table.collect().iter_rows(named=True)
        records = [(f"row {number}", row) for number, row in enumerate(rows, 1)]
    elif path.suffix.lower() in (".jsonl", ".ndjson"):
        records = [(f"line {number}", record) for number, record in json_lines(path)]
    else:
        records = [(f"line {n}", row) for n, row in load_table(path, ("image", "caption"))]
    return [(f"{path}, {place}", _cells(record)) for place, record in records]


def _cells(record: dict[str, Any]) -> dict[str, str]:
    cells = {name.strip().lower(): value for name, value in record.items()}
    if nested := [
        n for n in ("image", "caption", "foil") if isinstance(cells.get(n), list | dict | bytes)
    ]:
        raise ValueError(f"{nested[0]} must be one text in each row")
    return {name: "" if value is None else str(value) for name, value in cells.items()}


def _caption(place: str, row: dict[str, str], text: str, *, foiled: bool) -> Caption:
    split = split_named(row["split"], place) if row.get("split", "").strip() else None
    group = row.get("group", "").strip() or None
    return Caption(photo_key(row["image"]), text, foiled, split=split, group=group)


def _pair(place: str, row: dict[str, str]) -> list[Caption]:
    if row["caption"].split() == row["foil"].split():
        raise InputError(f"{place}: the foil is the same as its caption. Change or remove it.")
    foil = _caption(place, row, row["foil"], foiled=True)
    word = foiled_word(row["caption"], row["foil"])
    return [foil._replace(caption=row["caption"], foiled=False), foil._replace(word=word)]


def _labelled(rows: _Rows) -> Iterator[list[Caption]]:
    together: dict[object, list[Caption]] = {}
    for place, row in rows:
        label, pair = row["label"].strip().lower(), row.get("pair", "").strip()
        if label not in _IS_TRUE:
            raise InputError(
                f'{place}: "{row["label"]}" is no label. Write 1 for a true caption, 0 for a foil.'
            )
        caption = _caption(place, row, row["caption"], foiled=not _IS_TRUE[label])
        own = together.setdefault((caption.photo, pair) if pair else place, [])
        if not (caption.foiled or all(other.foiled for other in own)):
            raise InputError(
                f"{place}: pair {pair} has a second true caption. Give it its own pair."
            )
        own.append(caption)
    yield from together.values()


FORMAT = Format(
    None, lambda file: not file.is_json, lambda file: Contents(read_foil_table(file.path))
)
