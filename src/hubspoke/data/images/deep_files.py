"""Reads what Pillow drops from a PNG or a TIFF of more than 8 bits."""

import io
import re
import sys

import numpy as np
from PIL import ExifTags, Image, ImageFile

from hubspoke.data.images.colours import eight_bits

_SIGNIFICANT_BITS = re.compile(rb"\0\0\0[\x01-\x04]sBIT([\x01-\x10])")
_WIDE_COLOUR = re.compile(r"(RGB[AX]?|LA);16([BLN])")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_QUARTER = 64


def declared_bits(image: Image.Image, content: bytes) -> int | None:
    """How many bits of a value count, if the file says so. `content` may be empty."""
    if image.format == "PNG":
        found = _SIGNIFICANT_BITS.search(content, 0, content.find(b"IDAT"))
        return found[1][0] if found else None
    return 12 if getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (12,) else None


def deep_grey(image: Image.Image, content: bytes) -> Image.Image:
    """An image of mode I;16, I or F in 8 bits."""
    values = np.asarray(image)
    grey = eight_bits(values, declared_bits(image, content))
    # Pillow heeds a TIFF's "white is zero" only up to 8 bits.
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey
    if isinstance(clear := image.info.get("transparency"), int):
        grey[values == clear] = 255
    return Image.fromarray(grey)


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether Pillow will keep only the high byte of each value. Ask before it is loaded."""
    return bool(image.tile and _WIDE_COLOUR.fullmatch(_raw_mode(image.tile[0].args)))


def deep_colour(high: Image.Image, content: bytes) -> Image.Image:
    """Such an image in 8 bits. If it is dark, its low bytes are decoded too."""
    pixels = np.array(high)
    if pixels[..., :3].max() >= _QUARTER:
        return high
    with Image.open(io.BytesIO(content), formats=("PNG", "TIFF")) as low:
        is_grey = _raw_mode(low.tile[0].args).startswith("LA")
        low.tile = [tile._replace(args=_for_low_bytes(tile.args)) for tile in low.tile]
        low_bytes = np.asarray(low)[..., slice(1, 2) if is_grey else slice(3)]
    values = pixels[..., :3].astype(np.uint16) << 8 | low_bytes
    pixels[..., :3] = eight_bits(values, declared_bits(high, content))
    return Image.fromarray(pixels)


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _for_low_bytes(arguments: tuple[object, ...] | str | None) -> tuple[object, ...] | str:
    """A decoder's arguments with the other byte order. Grey and alpha fit whole into RGBA."""
    bands, _, order = _raw_mode(arguments).partition(";16")
    mode = "RGBA" if bands == "LA" else f"{bands};16{_OTHER_ORDER[order]}"
    return (mode, *arguments[1:]) if isinstance(arguments, tuple) else mode
