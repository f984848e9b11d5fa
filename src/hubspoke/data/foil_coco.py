"""Reads FOIL-COCO, in the release of July 2017 and in the later ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.photos import photo_key
from hubspoke.data.reading import load_json, reading
from hubspoke.data.records import Caption, foil_set


def read_foil_coco(train: Path, test: Path) -> tuple[pl.DataFrame, list[str]]:
    """The foil set and any warnings. The training file's rows have no split yet."""
    captions: list[Caption] = []
    warnings = []
    for path, split in ((train, None), (test, "test")):
        with reading(path, "a FOIL-COCO file"):
            content = load_json(path)
            captions += _captions(content, split, first_pair=len(captions))
            if any("foil" not in row for row in content["annotations"]):
                warnings.append(
                    f"{path.name} is the FOIL-COCO release of July 2017, whose foils a model "
                    "can spot without the photo. Use the release of May 2018 or later."
                )
    return foil_set(captions), warnings


def _captions(content: Any, split: str | None, *, first_pair: int) -> Iterator[Caption]:
    photos = {image["id"]: photo_key(image["file_name"]) for image in content["images"]}
    shared: dict[tuple[int, int], list[dict[str, Any]]] = {}
    for row in content["annotations"]:
        shared.setdefault((row["image_id"], row["id"]), []).append(row)
    pair = first_pair
    for (image_id, _), rows in shared.items():
        photo = photos[image_id]
        originals = [row["caption"] for row in rows if not _is_foil(row)]
        foils = [row for row in rows if _is_foil(row)]
        if not foils:
            yield from (Caption(photo, caption, False, split=split) for caption in originals)
        for row in foils:
            word = row.get("foil_word") or None
            if originals:
                yield Caption(photo, originals[0], False, pair, split, word=word)
            yield Caption(
                photo, row["caption"], True, pair if originals else None, split, word=word
            )
            pair += 1


def _is_foil(row: dict[str, Any]) -> bool:
    if "foil" not in row:
        return bool(row["foil_word"] != "ORIG")
    if row["foil"] not in (True, False):
        raise ValueError(f'"foil" is {row["foil"]!r} where true or false belongs')
    return bool(row["foil"])
