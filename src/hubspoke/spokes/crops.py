"""Cuts boxes out of photos."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from hubspoke.data.decoding import open_photo


class Crop(NamedTuple):
    """A photo, or the part of it between these left, top, right and bottom fractions."""

    path: Path
    edges: tuple[float, float, float, float] | None = None
    upright: bool = True
    """Whether the photo is first turned as its EXIF says."""


def images(crops: Iterable[Crop]) -> Iterator[Image.Image]:
    """Each crop in RGB. Crops of one photo that come in a row share its decoding."""
    for (path, upright), group in itertools.groupby(crops, lambda c: (c.path, c.upright)):
        photo = open_photo(path, upright=upright)
        for crop in group:
            yield _cut(photo, crop.edges) if crop.edges else photo


def _cut(photo: Image.Image, edges: tuple[float, float, float, float]) -> Image.Image:
    """Every pixel that the box touches, so never none."""
    left, top, right, bottom = (
        round(edge * side, 6) for edge, side in zip(edges, photo.size * 2, strict=True)
    )
    left, top = min(math.floor(left), photo.width - 1), min(math.floor(top), photo.height - 1)
    return photo.crop((left, top, max(math.ceil(right), left + 1), max(math.ceil(bottom), top + 1)))
