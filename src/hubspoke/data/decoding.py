"""Decodes a photo of any mode to the RGB that a person sees."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from hubspoke.errors import InputError

# Not every format of Pillow's: it opens PostScript by running Ghostscript.
_FORMATS = "JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF"
_QUARTER_TURNS = 5, 6, 7, 8
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Embedded:
    """A photo file's bytes, which a table holds."""

    content: bytes = field(repr=False)
    place: str

    def __str__(self) -> str:
        return f"The photo in {self.place}"


Stored = Path | Embedded


class Inspection(NamedTuple):
    problem: str | None
    """Why the photo cannot be used."""
    turned_aspect: float | None
    """The stored pixels' width over height, if EXIF turns them on their side."""


def open_photo(path: Stored, *, upright: bool = True) -> Image.Image:
    with _opened(path) as stored:
        photo = to_rgb(stored)
        # `exif_transpose` writes the EXIF block back, and fails there on a mistyped tag.
        turn = _UPRIGHT.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
        if not upright or turn is None:
            return photo
        turned = photo.transpose(turn)
        # A processor that heeds EXIF must not turn it again.
        turned.info.clear()
        return turned


def to_rgb(photo: Image.Image) -> Image.Image:
    """A copy in RGB. What is transparent becomes white, and 16 bits are scaled to 8."""
    _check_range(photo)
    if photo.mode.startswith("I;16"):
        photo = Image.fromarray(np.rint(np.asarray(photo) / 257).astype(np.uint8))
    if photo.has_transparency_data:
        white = Image.new("RGBA", photo.size, "white")
        photo = Image.alpha_composite(white, photo.convert("RGBA"))
    return photo.convert("RGB")


def upright_size(path: Stored) -> tuple[int, int]:
    """The width and height that `open_photo` gives, without decoding."""
    with _opened(path) as photo:
        is_turned = photo.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (photo.height, photo.width) if is_turned else photo.size


def inspect_photo(path: Stored) -> Inspection:
    """Decodes all of the file, but a JPEG at an eighth of its size, which is quicker."""
    try:
        with _opened(path) as photo:
            turned = photo.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            aspect = photo.width / photo.height
            photo.draft(None, (1, 1))
            photo.load()
    except InputError as error:
        return Inspection(str(error), None)
    return Inspection(None, aspect if turned else None)


@contextmanager
def _opened(path: Stored) -> Iterator[Image.Image]:
    file = io.BytesIO(path.content) if isinstance(path, Embedded) else path
    try:
        with Image.open(file, formats=_FORMATS) as photo:
            _check_range(photo)
            yield photo
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "not an image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{path} is not a readable photo ({reason}).") from None


def _check_range(photo: Image.Image) -> None:
    if photo.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no fixed range; save it in 8 or 16 bits")
