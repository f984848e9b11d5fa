"""The benchmark formats that are known, and the reading of files in any of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from hubspoke.data.reading import reading
from hubspoke.data.sets import foil_coco, sugarcrepe, table, valse
from hubspoke.data.sets.format import Contents, SetFile
from hubspoke.errors import InputError

FORMATS = (foil_coco.FORMAT, valse.FORMAT, sugarcrepe.FORMAT, table.FORMAT)
"""A file is read by the first of these that recognises it."""
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"}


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
    warnings: list[str] = []
    for path in foil_files(places):
        if path.stem in sets or path.stem in reserved:
            raise InputError(f'{path}: the results already use the name "{path.stem}". Rename it.')
        if (contents := _read(path)) is None:
            if path in places:
                raise InputError(
                    f"{path} is not {_titles()}. Save foils of your own as CSV, TSV, "
                    "JSON Lines or Parquet, with the columns image, caption and foil."
                )
            warnings.append(f"{path.name} is not {_titles()}, and was left out.")
            continue
        foil = contents.rows
        warnings += contents.warnings
        if foil["foiled"].n_unique() < 2:
            raise InputError(
                f"{path} needs both true captions and foils. Add them or leave it out."
            )
        sets[path.stem] = foil
    if places and not sets:
        raise InputError(f"No file in {', '.join(map(str, places))} is {_titles()}, or a table.")
    return sets, warnings


def without_photos(
    sets: Mapping[str, pl.DataFrame], photos: Collection[str]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The sets that still have true captions and foils, and a warning for each other."""
    left = {name: foil.filter(~pl.col("photo").is_in(list(photos))) for name, foil in sets.items()}
    usable = {name: foil for name, foil in left.items() if foil["foiled"].n_unique() == 2}
    gone = [name for name in sets if name not in usable]
    return usable, [f"{name} was left out, as too few of its photos are usable." for name in gone]


def _read(path: Path) -> Contents | None:
    file = SetFile(path)
    with reading(path, f"a file of {_titles()}" if file.is_json else "a table of foils"):
        known = next((own for own in FORMATS if own.recognises(file)), None)
        return None if known is None else known.read(file)


def _titles() -> str:
    *first, last = (own.title for own in FORMATS if own.title)
    return f"{', '.join(first)} or {last}"
