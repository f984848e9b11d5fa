"""Reads files that hold one text, or one photo's name, on each line."""

from pathlib import Path, PurePosixPath

from hubspoke.data.photos import SUFFIXES, coco_key, photo_key
from hubspoke.data.reading import reading
from hubspoke.errors import InputError


def read_lines(path: Path) -> list[str]:
    """Every line, so that line i is row i of whatever is made of them."""
    with reading(path, "a file with one text on each line"):
        lines = path.read_text(encoding="utf-8-sig").rstrip().split("\n")
    if blank := [number for number, line in enumerate(lines, 1) if not line.strip()]:
        raise InputError(f"{path}, line {blank[0]} is empty. Fill it in or remove it.")
    return lines


def read_photo_names(path: Path) -> set[str]:
    """File names without their folders. A bare number is a COCO id."""
    with reading(path, "a list of photos"):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    names = set()
    for number, line in enumerate(map(str.strip, lines), 1):
        name = PurePosixPath(coco_key(int(line)) if line.isdecimal() else photo_key(line))
        if line and (name.suffix.lower() not in SUFFIXES or "\t" in line or "," in line):
            # Reading on would report no overlap for a file that was simply not understood.
            raise InputError(
                f'{path}, line {number}: "{line[:60]}" is not a photo. '
                "Write one file name or COCO id on each line, and nothing else."
            )
        names.add(name.name)
    if not (names := names - {""}):
        raise InputError(f"{path} names no photo. Write one file name or COCO id on each line.")
    return names
