"""Reads the user's own table of foils."""

from pathlib import Path

import polars as pl

from hubspoke.data.captions import foiled_word
from hubspoke.data.photos import photo_key
from hubspoke.data.reading import load_table, reading
from hubspoke.data.records import Caption, foil_set
from hubspoke.data.splits import split_named
from hubspoke.errors import InputError

_REQUIRED = ("image", "caption", "foil")
_LABELS = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no"}


def read_foil_table(path: Path) -> pl.DataFrame:
    """A row of `image`, `caption` and `foil` is a pair. `split` and `group` are optional."""
    with reading(path, "a table of foils"):
        rows = load_table(path, _REQUIRED)
    captions = []
    for pair, (line, row) in enumerate(rows):
        place = f"{path}, line {line}"
        if empty := [name for name in _REQUIRED if not row.get(name, "").strip()]:
            raise InputError(f"{place}: {empty[0]} is empty. Fill it in or remove the row.")
        if row["caption"].split() == row["foil"].split():
            raise InputError(f"{place}: the foil is the same as its caption. Change or remove it.")
        photo = photo_key(row["image"])
        split = split_named(row["split"], place) if row.get("split", "").strip() else None
        shared = pair, split, row.get("group", "").strip() or None
        word = foiled_word(row["caption"], row["foil"])
        captions.append(Caption(photo, row["caption"], False, *shared, word))
        captions.append(Caption(photo, row["foil"], True, *shared, word))
    if not rows:
        raise InputError(f"{path} has a header and no rows. Add a row for each pair.")
    if all(row["foil"].strip().lower() in _LABELS for _, row in rows):
        raise InputError(f"{path}: foil holds labels. Put the wrong caption itself in that column.")
    return foil_set(captions)
