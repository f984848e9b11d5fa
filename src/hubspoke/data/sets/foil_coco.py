"""Reads FOIL-COCO, in the release of July 2017 and in the later ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.images.names import photo_key
from hubspoke.data.reading import by_unique, load_json, reading
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.values import caption_fault
from hubspoke.errors import InputError


def read_foil_coco(train: Path, test: Path) -> tuple[pl.DataFrame, list[str]]:
    """The foil set and any warnings. The training file's rows have no split yet."""
    together: list[list[Caption]] = []
    warnings = []
    for path, split in ((train, None), (test, "test")):
        with reading(path, "a FOIL-COCO file"):
            content = load_json(path)
            together += _by_caption_id(content, path, split)
            warnings += _release_warnings(content, path)
    return foil_set(paired(together)), warnings


def _by_caption_id(content: Any, path: Path, split: str | None = None) -> Iterable[list[Caption]]:
    """Each original with its foils. The release of July 2017 does not link them."""
    photos = by_unique(
        "image id", ((i["id"], photo_key(i["file_name"])) for i in content["images"])
    )
    shared: dict[tuple[int, int], list[Caption]] = {}
    for row in content["annotations"]:
        if fault := caption_fault(row["caption"]):
            raise InputError(f"{path}, annotation {row['id']}: caption {fault}")
        foiled = _is_foil(row)
        word = (row.get("foil_word") or None) if foiled else None
        caption = Caption(photos[row["image_id"]], str(row["caption"]), foiled, id=str(row["id"]))
        caption = caption._replace(split=split, word=word)
        shared.setdefault((row["image_id"], row["id"]), []).append(caption)
    return map(_with_one_original, shared.values())


def _with_one_original(captions: list[Caption]) -> list[Caption]:
    """The captions without repeats of their original, which a file may list with each foil."""
    originals = [caption for caption in captions if not caption.foiled]
    foils = [caption for caption in captions if caption.foiled]
    return originals[:1] + foils if foils else originals


def _release_warnings(content: Any, path: Path) -> list[str]:
    if all("foil" in row for row in content["annotations"]):
        return []
    return [
        f"{path.name} is the FOIL-COCO release of July 2017, whose foils a model can spot "
        "without the photo. Use the release of May 2018 or later."
    ]


def _is_foil(row: dict[str, Any]) -> bool:
    if "foil" not in row:
        return bool(row["foil_word"] != "ORIG")
    if row["foil"] not in (True, False):
        raise ValueError(f'"foil" is {row["foil"]!r} where true or false belongs')
    return bool(row["foil"])


def _recognises(file: SetFile) -> bool:
    rows = file.json.get("annotations") if isinstance(file.json, dict) else None
    return isinstance(rows, list) and bool(rows) and "foil_id" in rows[0]


def _read(file: SetFile) -> Contents:
    rows = foil_set(paired(_by_caption_id(file.json, file.path)))
    return Contents(rows, _release_warnings(file.json, file.path))


FORMAT = Format("FOIL-COCO", _recognises, _read)
