"""A photo as every model gets it: a file, pixels in memory, or a view of another photo."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from hubspoke.data.decoding import Embedded, open_photo
from hubspoke.files import digest

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of a photo's size."""
MIRRORED = "mirrored"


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


@dataclass(frozen=True)
class PhotoBytes:
    stored: Embedded

    @cached_property
    def digest(self) -> str:
        """That of a file with the same bytes."""
        return hashlib.sha256(self.stored.content).hexdigest()

    def open(self) -> Image.Image:
        return open_photo(self.stored)


@dataclass(frozen=True)
class Pixels:
    image: Image.Image
    """In RGB."""

    @cached_property
    def digest(self) -> str:
        return digest(self.image.size, hashlib.sha256(self.image.tobytes()).hexdigest())

    def open(self) -> Image.Image:
        return self.image.copy()


@dataclass(frozen=True, slots=True)
class VideoFrame:
    """A `.npy` file of (height, width, 3) bytes in the order blue, green, red."""

    path: Path
    digest: str

    def open(self) -> Image.Image:
        return Image.fromarray(np.ascontiguousarray(np.load(self.path)[:, :, ::-1]))


@dataclass(frozen=True, slots=True)
class View:
    """A benchmark's crop or mirror image of a photo. Models prepare it as they do a whole photo."""

    whole: Photo
    view: str

    @property
    def digest(self) -> str:
        return digest(self.whole.digest, self.view)

    def open(self) -> Image.Image:
        image = self.whole.open()
        return ImageOps.mirror(image) if self.view == MIRRORED else image.crop(box_of(self.view))


def view_of(left: float, top: float, width: float, height: float) -> str:
    """Names a crop, which is given in pixels. It is rounded as Pillow rounds it."""
    box = [round(edge) for edge in (left, top, left + width, top + height)]
    if box[2] <= box[0] or box[3] <= box[1]:
        raise ValueError(f"the crop is {width:g} by {height:g} pixels")
    return ",".join(map(str, box))


def box_of(view: str) -> tuple[int, int, int, int]:
    """A crop's left, top, right and bottom."""
    left, top, right, bottom = map(int, view.split(","))
    return left, top, right, bottom


@dataclass(frozen=True, slots=True)
class Crop:
    """An annotated box, which a model sees whole, squeezed to a square if need be."""

    whole: Photo
    edges: Edges

    @property
    def digest(self) -> str:
        return digest(self.whole.digest, self.edges)

    def open(self) -> Image.Image:
        return _cut(self.whole.open(), self.edges)


@dataclass(frozen=True, slots=True)
class Masked:
    """A photo with some boxes hidden: painted grey, or blurred."""

    whole: Photo
    boxes: tuple[Edges, ...]
    is_blurred: bool = False

    @property
    def digest(self) -> str:
        return digest(self.whole.digest, "masked", self.boxes, self.is_blurred)

    def open(self) -> Image.Image:
        image = self.whole.open()
        cover = Image.new("RGB", image.size, (127, 127, 127))
        if self.is_blurred:
            cover = image.filter(ImageFilter.GaussianBlur(max(image.size) / 4))
        for edges in self.boxes:
            left, top, right, bottom = (
                round(edge * side) for edge, side in zip(edges, image.size * 2, strict=True)
            )
            image.paste(cover.crop((left, top, right, bottom)), (left, top))
        return image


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
