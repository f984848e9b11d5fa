"""Decodes a photo to the upright RGB that a person sees, from a file, bytes or a Pillow image."""

import hashlib
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from hubspoke.data.images.colours import flattened, is_deep
from hubspoke.data.images.deep_files import declared_bits, deep_colour, deep_grey, has_deep_colour
from hubspoke.data.images.limits import MOST_PIXELS, room_for, without_pillows_limit
from hubspoke.errors import InputError

# Not every format of Pillow's: it opens PostScript by running Ghostscript.
_FORMATS = "JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_UNDOING = {6: 8, 8: 6}
"""Every other orientation undoes itself."""
_DAMAGE = OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error


@dataclass(frozen=True)
class Embedded:
    """A photo file's bytes, which a table holds."""

    content: bytes = field(repr=False)
    place: str

    def __str__(self) -> str:
        return f"The photo in {self.place}"


Stored = Path | Embedded


class ChangedPhoto(InputError):
    """A file no longer has the bytes that its checksum was taken of."""


class Inspection(NamedTuple):
    problem: str | None
    """Why the photo cannot be used."""
    width: int = 0
    height: int = 0
    """Both are those of the upright photo."""
    orientation: int = 1
    """As EXIF numbers it. From 5 on, the stored pixels lie on their side."""
    has_unstated_depth: bool = False
    """Whether it has more than 8 bits, and does not say how many of them count."""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def turned_aspect(self) -> float | None:
        """The stored pixels' width over height, if they lie on their side."""
        return self.height / self.width if self.orientation > 4 else None


def open_photo(stored: Stored, *, upright: bool = True, checksum: str | None = None) -> Image.Image:
    """A photo's pixels in RGB, with no metadata that a processor could turn them by again.

    Raises:
        InputError: it does not decode, or its bytes do not have this `checksum`.
    """
    with _opened(stored, checksum) as (image, content), room_for(_decoded_bytes(image)):
        return _decoded(image, content, upright=upright)


def to_rgb(image: Image.Image) -> Image.Image:
    """A copy of an image in memory, as `open_photo` would give it from its file."""
    with without_pillows_limit():
        _require_fit(image)
        if content := _unread_file(image):
            with Image.open(io.BytesIO(content), formats=_FORMATS) as reopened:
                return _decoded(reopened, content)
        # Loading a TIFF turns it, and removes its orientation.
        image.load()
        decoded = _in_rgb(image, b"")
        return _turned(decoded.copy() if decoded is image else decoded, _orientation(image))


def inspect_photo(stored: Stored, checksum: str | None = None) -> Inspection:
    """Decodes all of the file, but a JPEG at an eighth of its size, which is quicker."""
    try:
        with _opened(stored, checksum) as (image, content):
            is_wide = is_deep(image) or has_deep_colour(image)
            found = _shape(image)
            image.draft(None, (1, 1))
            with room_for(_decoded_bytes(image)):
                image.load()
            return found._replace(has_unstated_depth=is_wide and not declared_bits(image, content))
    except ChangedPhoto:
        raise
    except InputError as error:
        return Inspection(str(error))


def photo_shape(stored: Stored, checksum: str | None = None) -> Inspection:
    """A photo's size and orientation. Only a PNG has to be decoded for them."""
    with _opened(stored, checksum) as (image, _):
        return _shape(image)


def checked_bytes(path: Path, checksum: str | None) -> bytes:
    """A file's bytes. All pixels are decoded from these, so none come from a later version."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        if not checksum:
            raise
        raise ChangedPhoto(
            f"{path} was moved or deleted during the run. Put it back, and run the same command "
            "again."
        ) from None
    if checksum is not None and hashlib.sha256(content).hexdigest() != checksum:
        raise ChangedPhoto(
            f"{path} changed during the run. Run the same command again once nothing writes to "
            "the photos."
        )
    return content


@contextmanager
def _opened(stored: Stored, checksum: str | None) -> Iterator[tuple[ImageFile.ImageFile, bytes]]:
    try:
        with room_for(_bytes_to_read(stored)):
            content = (
                checked_bytes(stored, checksum) if isinstance(stored, Path) else stored.content
            )
            with without_pillows_limit(), Image.open(io.BytesIO(content), "r", _FORMATS) as image:
                _require_fit(image)
                yield image, content
    except ChangedPhoto:
        raise
    except _DAMAGE as error:
        reason = "not an image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{stored} is not a readable photo ({reason}).") from None


def _shape(image: ImageFile.ImageFile) -> Inspection:
    if image.format == "PNG":  # Its EXIF block may follow its pixels.
        with room_for(_decoded_bytes(image)):
            image.load()
    orientation, (width, height) = _orientation(image), image.size
    # Pillow gives a TIFF's size as its tag turns it.
    if orientation > 4 and ExifTags.Base.Orientation not in getattr(image, "tag_v2", ()):
        width, height = height, width
    return Inspection(None, width, height, orientation)


def _decoded(image: ImageFile.ImageFile, content: bytes, *, upright: bool = True) -> Image.Image:
    is_wide, orientation = has_deep_colour(image), _shape(image).orientation
    image.load()
    decoded = _in_rgb(deep_colour(image, content) if is_wide else image, content)
    if image.format == "TIFF":  # Pillow has turned it.
        return _turned(decoded, 1 if upright else _UNDOING.get(orientation, orientation))
    return _turned(decoded, orientation if upright else 1)


def _in_rgb(image: Image.Image, content: bytes) -> Image.Image:
    return flattened(deep_grey(image, content) if is_deep(image) else image)


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    """The image turned upright, with no tie to a file and no metadata."""
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    elif isinstance(image, ImageFile.ImageFile):
        image = image.copy()
    image.info = {}
    return image


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation. A damaged block counts as no turn, as it does in a viewer."""
    try:
        found = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return next((orientation for orientation in _UPRIGHT if orientation == found), 1)


def _unread_file(image: Image.Image) -> bytes:
    """The bytes behind a PNG or a TIFF that is opened but not loaded, which would lose bits."""
    is_unread = isinstance(image, ImageFile.ImageFile) and image.tile and not image.tell()
    if not (is_unread and image.format in ("PNG", "TIFF") and (file := getattr(image, "fp", None))):
        return b""
    file.seek(0)
    return bytes(file.read())


def _bytes_to_read(stored: Stored) -> int:
    return stored.stat().st_size if isinstance(stored, Path) and stored.exists() else 0


def _decoded_bytes(image: Image.Image) -> int:
    return 4 * image.width * image.height


def _require_fit(image: Image.Image) -> None:
    if not 0 < image.width * image.height <= MOST_PIXELS:
        raise ValueError(
            f"it has {image.width:,} by {image.height:,} pixels, and a photo may have from one to "
            f"{MOST_PIXELS // 10**6} million"
        )
