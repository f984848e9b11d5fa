"""A photo as every model gets it: a file, pixels in memory, or a view of another photo."""

import hashlib
import io
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from hubspoke.data.images.decoding import Embedded, checked_bytes, open_photo, photo_shape
from hubspoke.data.images.limits import without_pillows_limit
from hubspoke.data.reading import reading
from hubspoke.files import digest

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of a photo's size."""
MIRRORED = "mirrored"
_GREY = 127, 127, 127
_MOST_BLURRED_SIDE, _TILE_SIDE = 1024, 256


class Photo(Protocol):
    @property
    def digest(self) -> str:
        """Identifies its pixels. Two photos with one digest are encoded once."""

    def open(self) -> Image.Image:
        """Its pixels in RGB, which the caller may change.

        Raises:
            InputError: its file no longer has the bytes that the digest stands for.
        """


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
        return open_photo(self.path, upright=self.upright, checksum=self.checksum)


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
    """In RGB, and held by nothing else. `decoding.to_rgb` makes such a copy."""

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
        with reading(self.path, "a frame of a video", limit=None):
            array = np.load(io.BytesIO(checked_bytes(self.path, self.digest)))
            if array.dtype != np.uint8 or array.shape[2:] != (3,) or not array.size:
                raise ValueError(f"it has {array.dtype} in the shape {array.shape}")
        return Image.fromarray(np.ascontiguousarray(array[:, :, ::-1]))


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
        return ImageOps.mirror(image) if self.view == MIRRORED else _crop(image, box_of(self.view))


@dataclass(frozen=True, slots=True)
class Several:
    """The photos of one question. A model that takes them gets each, and a report a strip."""

    photos: tuple[Photo, ...]

    @property
    def digest(self) -> str:
        return digest([photo.digest for photo in self.photos])

    def open(self) -> Image.Image:
        side, gap = _TILE_SIDE, _TILE_SIDE // 32
        strip = Image.new("RGB", (len(self.photos) * (side + gap) - gap, side), "white")
        for place, photo in enumerate(self.photos):
            tile = ImageOps.pad(photo.open(), (side, side), color="white")
            strip.paste(tile, (place * (side + gap), 0))
        return strip


def each_of(photo: Photo | None) -> tuple[Photo, ...]:
    """What a model is shown: no photo, one, or several."""
    return photo.photos if isinstance(photo, Several) else (photo,) if photo else ()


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
        # So wide a blur leaves no detail, so a large photo is blurred at a fraction of its size.
        step = math.ceil(max(image.size) / _MOST_BLURRED_SIDE)
        blur = ImageFilter.GaussianBlur(max(image.size) / 4 / step)
        blurred = image.reduce(step).filter(blur) if self.is_blurred else None
        for edges in self.boxes:
            left, top, right, bottom = box = _in_pixels(edges, image.size)
            if blurred is None:
                image.paste(_GREY, box)
            elif right > left and bottom > top:
                part = left / step, top / step, right / step, bottom / step
                size = right - left, bottom - top
                image.paste(blurred.resize(size, Image.Resampling.BILINEAR, part), box)
        return image


def _in_pixels(edges: Edges, size: tuple[int, int]) -> tuple[int, int, int, int]:
    left, top, right, bottom = (
        min(max(round(edge * side), 0), side) for edge, side in zip(edges, size * 2, strict=True)
    )
    return left, top, right, bottom


def size_of(photo: Photo) -> tuple[int, int]:
    """The width and height that it opens with. Most files need not be decoded for that."""
    if isinstance(photo, PhotoFile):
        shape = photo_shape(photo.path, photo.checksum)
        return shape.size if photo.upright or not shape.turned_aspect else shape.size[::-1]
    return photo_shape(photo.stored).size if isinstance(photo, PhotoBytes) else photo.open().size


def edges_in(photo: Photo, edges: Edges, *, aspect: float) -> Edges:
    """Where a box lies in the photo as it opens. Its annotation gave the photo this `aspect`.

    An annotation with the shape of the stored pixels has ignored their EXIF rotation.
    """
    if isinstance(photo, PhotoFile) and photo.upright:
        shape = photo_shape(photo.path, photo.checksum)
    elif isinstance(photo, PhotoBytes):
        shape = photo_shape(photo.stored)
    else:
        return edges
    if not is_annotated_as_stored(shape.turned_aspect, aspect):
        return edges
    top, left, bottom, right = edges
    if shape.orientation in (6, 7):
        left, right = 1 - right, 1 - left
    if shape.orientation in (7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom


def is_annotated_as_stored(turned_aspect: float | None, annotated_aspect: float) -> bool:
    """Whether a turned photo's annotations fit its stored pixels: both wide, or both tall."""
    return ((turned_aspect or 1) - 1) * (annotated_aspect - 1) > 0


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
    right, bottom = max(math.ceil(right), left + 1), max(math.ceil(bottom), top + 1)
    return _crop(image, (left, top, right, bottom))


def _crop(image: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    with without_pillows_limit():
        return image.crop(box)
