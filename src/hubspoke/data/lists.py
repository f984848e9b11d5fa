"""Reads files that hold one text, or one photo's name, on each line."""

from collections.abc import Iterable
from pathlib import Path

from hubspoke.data.photo_names import SUFFIXES, photo_key
from hubspoke.data.reading import reading
from hubspoke.errors import InputError


def read_lines(path: Path) -> list[str]:
    """Every line, so that line i is row i of whatever is made of them."""
    with reading(path, "a file with one text on each line"):
        lines = path.read_text(encoding="utf-8-sig").rstrip().split("\n")
    if blank := [number for number, line in enumerate(lines, 1) if not line.strip()]:
        raise InputError(f"{path}, line {blank[0]} is empty. Fill it in or remove it.")
    return lines


def read_photo_names(source: Path | Iterable[object]) -> set[str]:
    """The names in a file, or in a list. A bare number is a file's stem, or a COCO id."""
    place = "trained_on"
    if isinstance(source, Path):
        with reading(source, "a list of photos"):
            place, source = str(source), source.read_text(encoding="utf-8-sig").split("\n")
    names = set()
    for number, line in enumerate((str(own).strip() for own in source), 1):
        is_photo = line.isdecimal() or photo_key(line).lower().endswith(SUFFIXES)
        if line and (not is_photo or "\t" in line or "," in line):
            # Reading on would report no overlap for a file that was simply not understood.
            raise InputError(
                f'{place}, line {number}: "{line[:60]}" is not a photo. '
                "Write one file name or COCO id on each line, and nothing else."
            )
        names.add(line and photo_key(line))
    if not (names := names - {""}):
        raise InputError(f"{place} names no photo. Write one file name or COCO id on each line.")
    return names
