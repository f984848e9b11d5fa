"""Turns pixels of any mode and depth into the 8-bit RGB that a person sees."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_DIM = 64


def is_deep(image: Image.Image) -> bool:
    """Whether Pillow holds it with more than 8 bits a pixel, which it does only for grey."""
    return image.mode.startswith(("I", "F"))


def eight_bits(values: NDArray[np.generic], bits: int | None) -> NDArray[np.uint8]:
    """Scales one photo's values, of which its file may say how many `bits` count. NaN is black."""
    scaled = values.astype(np.float32)
    black, white = _range(values, bits)
    scaled -= black
    scaled *= 255 / (white - black)
    np.nan_to_num(scaled, copy=False)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _range(values: NDArray[np.generic], bits: int | None) -> tuple[float, float]:
    """The values of black and of white.

    Cameras and scanners put 10, 12 or 14 bits into files of 16, and seldom say so.
    """
    is_float = values.dtype.kind == "f"
    finite = values[np.isfinite(values)] if is_float else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    if is_float and low >= 0 and high <= 1:
        return 0, 1
    if low < 0 or high > _WHITES[-1] or (is_float and high < _DIM):
        return low, high if high > low else low + 1
    if bits:
        # A PNG's writer should widen the values that it declares, and not every one does.
        return 0, 2**bits - 1 if high < 2**bits else _WHITES[-1]
    if not is_float and not np.remainder(values, 257).any():  # 8 bits, each written twice.
        return 0, _WHITES[-1]
    return 0, next(white for white in _WHITES if high <= white)


def flattened(image: Image.Image) -> Image.Image:
    """An image of 8 bits in RGB, which is the image itself if it is so already.

    What is transparent becomes white, or black if the drawing is white too.
    """
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    if image.mode != "RGBA":
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    flat = _laid_on("white", image)
    if flat.getextrema() == ((255, 255),) * 3:
        clearest, densest = image.getchannel("A").getextrema()
        if clearest != densest:
            return _laid_on("black", image)
    return flat


def _laid_on(colour: str, image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")
