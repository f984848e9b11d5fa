"""Decodes photos, and cuts boxes out of them."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from hubspoke.errors import InputError


class Crop(NamedTuple):
    """A photo, or the part of it between these left, top, right and bottom fractions."""

    path: Path
    edges: tuple[float, float, float, float] | None = None


def images(crops: Iterable[Crop]) -> Iterator[Image.Image]:
    """Each crop in RGB. Crops of one photo that come in a row share its decoding."""
    for path, group in itertools.groupby(crops, key=lambda crop: crop.path):
        photo = _open(path)
        for crop in group:
            yield _cut(photo, crop.edges) if crop.edges else photo


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as photo:
            return photo.convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable photo ({error}). Replace it.") from None


def _cut(photo: Image.Image, edges: tuple[float, float, float, float]) -> Image.Image:
    """Every pixel that the box touches, so never none."""
    left, top, right, bottom = (
        round(edge * side, 6) for edge, side in zip(edges, photo.size * 2, strict=True)
    )
    return photo.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))
