"""Recognises foil sets by their content: FOIL-COCO, VALSE, SugarCrepe, or the user's table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.captions import foiled_word
from hubspoke.data.foil_coco import by_caption_id, release_warnings
from hubspoke.data.foil_table import read_foil_table
from hubspoke.data.photos import photo_key
from hubspoke.data.reading import load_json, reading
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.errors import InputError

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"}
_KINDS = "FOIL-COCO, VALSE or SugarCrepe"
# VALSE's authors keep the captions that at least two of three annotators chose.
_VALSE_VOTES = 2


def foil_files(places: Sequence[Path]) -> Iterator[Path]:
    """The files named, and those of a kind that can hold a set in the folders named."""
    for place in places:
        if not place.is_dir():
            yield place
            continue
        inside = [path for path in sorted(place.iterdir()) if not path.name.startswith(".")]
        if not (files := [path for path in inside if path.suffix.lower() in _SUFFIXES]):
            raise InputError(f"{place} holds no foil set. Name the folder of the sets' own files.")
        yield from files


def read_foil_sets(
    places: Sequence[Path], *, reserved: Sequence[str] = ()
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Each set under its file's stem, and any warnings."""
    sets: dict[str, pl.DataFrame] = {}
    warnings = []
    for path in foil_files(places):
        if path.stem in sets or path.stem in reserved:
            raise InputError(f'{path}: the results already use the name "{path.stem}". Rename it.')
        if path.suffix.lower() != ".json":
            foil = read_foil_table(path)
        else:
            with reading(path, f"a file of {_KINDS}"):
                content = load_json(path)
                if (together := _recognised(content)) is None:
                    if path in places:
                        raise InputError(
                            f"{path} is not {_KINDS}. Save foils of your own as CSV, TSV, "
                            "JSON Lines or Parquet, with the columns image, caption and foil."
                        )
                    warnings.append(f"{path.name} is not {_KINDS}, and was left out.")
                    continue
                if "annotations" in content:
                    warnings += release_warnings(content, path)
                foil = foil_set(paired(together))
        if foil["foiled"].n_unique() < 2:
            raise InputError(
                f"{path} needs both true captions and foils. Add them or leave it out."
            )
        sets[path.stem] = foil
    if places and not sets:
        raise InputError(f"No file in {', '.join(map(str, places))} is {_KINDS}, or a table.")
    return sets, warnings


def without_photos(
    sets: Mapping[str, pl.DataFrame], photos: Collection[str]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The sets that still have true captions and foils, and a warning for each other."""
    left = {name: foil.filter(~pl.col("photo").is_in(list(photos))) for name, foil in sets.items()}
    usable = {name: foil for name, foil in left.items() if foil["foiled"].n_unique() == 2}
    gone = [name for name in sets if name not in usable]
    return usable, [f"{name} was left out, as too few of its photos are usable." for name in gone]


def _recognised(content: Any) -> list[list[Caption]] | None:
    if not (isinstance(content, dict) and content):
        return None
    if isinstance(rows := content.get("annotations"), list):
        return list(by_caption_id(content)) if rows and "foil_id" in rows[0] else None
    first = next(iter(content.values()))
    if isinstance(first, dict) and "negative_caption" in first:
        return [_pair(r["filename"], r["caption"], r["negative_caption"]) for r in content.values()]
    if isinstance(first, dict) and {"image_file", "foil"} <= set(first):
        valid = (row for row in content.values() if row["mturk"]["caption"] >= _VALSE_VOTES)
        return [_pair(row["image_file"], row["caption"], row["foil"]) for row in valid]
    return None


def _pair(image: str, caption: str, foil: str) -> list[Caption]:
    photo = photo_key(image)
    return [
        Caption(photo, caption, False),
        Caption(photo, foil, True, word=foiled_word(caption, foil)),
    ]
