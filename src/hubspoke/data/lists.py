"""Reads files that hold one text on each line."""

from pathlib import Path

from hubspoke.data.reading import reading
from hubspoke.errors import InputError


def read_lines(path: Path) -> list[str]:
    """Every line, so that line i is row i of whatever is made of them."""
    with reading(path, "a file with one text on each line"):
        lines = path.read_text(encoding="utf-8-sig").rstrip().split("\n")
    if blank := [number for number, line in enumerate(lines, 1) if not line.strip()]:
        raise InputError(f"{path}, line {blank[0]} is empty. Fill it in or remove it.")
    return lines
