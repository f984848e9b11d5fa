"""Benchmarks of two photos by two captions: Winoground, ColorSwap, BiVLC, EqBen and MMVP-VLM."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

from hubspoke.data.images.names import photo_key
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, grid, grid_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import Grid, ImageGrid

_EQBEN_FOLDER = re.compile(r"eqben([^_]+)_?(.*)")


def _item(row: Cells, photos: Sequence[str], captions: Sequence[str], group: str | None) -> Item:
    # Winoground's own file names its photos without their extension.
    names = [row.photo(column, suffix=".png") for column in photos]
    return grid(
        names, list(map(row.caption, captions)), id=row.id("id"), group=group, split=row.split()
    )


def _read(photos: str, captions: str, group: str, file: SetFile) -> Contents:
    items = (_item(row, photos.split(), captions.split(), row.optional(group)) for row in file.rows)
    return Contents(grid_rows(items), kind=Grid)


def _read_eqben(file: SetFile) -> dict[str, Contents]:
    """A set for each source, so that the mean over sets is the published one."""
    by_source: dict[str, list[Item]] = {}
    for row in file.rows:
        item = _item(row, ("image0", "image1"), ("caption0", "caption1"), None)
        # The last such folder, since an absolute path may pass through others of such a name.
        folders = map(_EQBEN_FOLDER.fullmatch, PurePosixPath(item[0].photo).parent.parts[::-1])
        source, kind = next((folder.groups() for folder in folders if folder), ("all", None))
        by_source.setdefault(source, []).append(
            [cell._replace(group=kind or None) for cell in item]
        )
    # Its light release has a JPEG for each photo, under annotations that still name the PNG.
    return {
        source: Contents(grid_rows(items), kind=Grid, other_suffix=".jpg")
        for source, items in by_source.items()
    }


def _read_mmvp(file: SetFile) -> Contents:
    """Reads MMVP-VLM, in which each two rows are a group, and the first column is the id."""
    if len(file.rows) % 2:
        raise InputError(f"{file} has an odd number of rows, but MMVP-VLM's come in pairs.")
    # pandas writes its index first, in a column with no name, or with this one.
    number, items = next(name for name in file.columns if name != "unnamed: 0"), []
    for rows in zip(file.rows[::2], file.rows[1::2], strict=True):
        if len(kinds := {row.text("type").strip() for row in rows}) > 1:
            raise rows[1].error("its type is not that of the row above, with which it is a pair.")
        kind, ids = kinds.pop(), [row.name(number).strip() for row in rows]
        photos = [photo_key(f"{kind}/{id_}.jpg") for id_ in ids]
        captions = [f"a photo of {row.caption('statement')}" for row in rows]
        items.append(grid(photos, captions, id=ids[0], group=kind))
    return Contents(grid_rows(items), kind=ImageGrid)


WINOGROUND = with_columns(
    "Winoground",
    "image_0 image_1 caption_0 caption_1 collapsed_tag",
    partial(_read, "image_0 image_1", "caption_0 caption_1", "collapsed_tag"),
)
COLORSWAP = with_columns(
    "ColorSwap",
    "image_1 image_2 caption_1 caption_2 image_source",
    partial(_read, "image_1 image_2", "caption_1 caption_2", "image_source"),
)
BIVLC = with_columns(
    "BiVLC",
    "image caption negative_image negative_caption",
    partial(_read, "image negative_image", "caption negative_caption", "type"),
)
EQBEN = with_columns("EqBen", "image0 image1 caption0 caption1", _read_eqben)
MMVP_VLM = with_columns(
    "MMVP-VLM", "type statement", _read_mmvp, only_if=lambda file: not file.has_columns("image")
)
