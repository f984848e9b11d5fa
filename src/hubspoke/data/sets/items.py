"""Makes the rows of a set from its items, for each shape."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from hubspoke.data.captions import foiled_word
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.measures.shapes.grid import CELLS

Item = list[Caption]


def choice(photo: str, trues: Sequence[str], foils: Sequence[str], **shared: Any) -> Item:
    """Captions of one photo. `shared` has further fields of `Caption`."""
    rows = [Caption(photo, caption, foiled=False, **shared) for caption in trues]
    return rows + [
        Caption(photo, foil, foiled=True, word=foiled_word(trues[0], foil), **shared)
        for foil in foils
    ]


def grid(photos: Sequence[str], captions: Sequence[str], **shared: Any) -> Item:
    """Two photos and two captions, where caption k is true of photo k."""
    return [Caption(photos[p], captions[c], foiled=p != c, **shared) for p, c in CELLS]


def pair_rows(items: Iterable[Item]) -> pl.DataFrame:
    return foil_set(paired(items))


def choice_rows(items: Iterable[Item]) -> pl.DataFrame:
    return foil_set(paired(map(_numbered, enumerate(items))))


def photo_choice_rows(items: Iterable[Item]) -> pl.DataFrame:
    return foil_set(row for item in map(_numbered, enumerate(items)) for row in item)


def grid_rows(items: Iterable[Item]) -> pl.DataFrame:
    """The rows of two-by-two groups, in which each photo's caption and foil are a pair too."""
    return photo_choice_rows(items).with_columns(pair=pl.int_range(pl.len(), dtype=pl.Int64) // 2)


def _numbered(numbered: tuple[int, Item]) -> Item:
    """The rows with their item's number, unless they are all true or all false."""
    number, rows = numbered
    is_item = len({row.foiled for row in rows}) == 2
    return [row._replace(item=number) for row in rows] if is_item else rows
