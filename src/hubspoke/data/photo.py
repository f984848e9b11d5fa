"""A photo as every model gets it: a file, or a crop of another photo."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from PIL import Image

from hubspoke.data.decoding import open_photo
from hubspoke.files import digest

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of a photo's size."""


class Photo(Protocol):
    @property
    def digest(self) -> str:
        """Identifies its pixels. Two photos with one digest are encoded once."""

    def open(self) -> Image.Image:
        """Its pixels, in RGB."""


@dataclass(frozen=True, slots=True)
class PhotoFile:
    path: Path
    checksum: str
    """The SHA-256 of the file's bytes."""
    upright: bool = True
    """Whether it is turned as its EXIF says."""

    @property
    def digest(self) -> str:
        return self.checksum if self.upright else f"{self.checksum} as stored"

    def open(self) -> Image.Image:
        return open_photo(self.path, upright=self.upright)


@dataclass(frozen=True, slots=True)
class Crop:
    whole: Photo
    edges: Edges

    @property
    def digest(self) -> str:
        return digest(self.whole.digest, self.edges)

    def open(self) -> Image.Image:
        return _cut(self.whole.open(), self.edges)


def uncropped(photo: Photo) -> Photo:
    return photo.whole if isinstance(photo, Crop) else photo


def open_all(photos: Iterable[Photo]) -> Iterator[Image.Image]:
    """Each photo's pixels. Crops of one photo that come in a row share its decoding."""
    for whole, group in itertools.groupby(photos, uncropped):
        image = whole.open()
        for photo in group:
            yield _cut(image, photo.edges) if isinstance(photo, Crop) else image


def _cut(image: Image.Image, edges: Edges) -> Image.Image:
    """Every pixel that the box touches, which is at least one."""
    left, top, right, bottom = (
        round(edge * side, 6) for edge, side in zip(edges, image.size * 2, strict=True)
    )
    left, top = min(math.floor(left), image.width - 1), min(math.floor(top), image.height - 1)
    return image.crop((left, top, max(math.ceil(right), left + 1), max(math.ceil(bottom), top + 1)))
