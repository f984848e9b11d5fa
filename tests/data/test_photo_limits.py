"""Real processors take every shape of photo that is not left out, and keep its colours."""

import numpy as np
import open_clip
import pytest
import timm
import transformers
from PIL import Image

from hubspoke.data.images.limits import MOST_RATIO, is_too_thin, thick_enough

pytestmark = pytest.mark.slow
COLOUR = 250, 120, 10
WIDE = (1, 1), (3, 3), (3, 1), (40, 3), (203, 10), (MOST_RATIO, 1)
SIZES = {*WIDE, *(size[::-1] for size in WIDE)}
PLAIN = {"mean": (0, 0, 0), "std": (1, 1, 1)}


def preparing(kind):
    """A function from a photo to (3, ...) values from 0 to 1."""
    if kind == "timm":
        return timm.data.create_transform(32, **PLAIN)
    if kind == "open_clip":
        return open_clip.image_transform(32, is_train=False, **PLAIN)
    processor = getattr(transformers, f"{kind}ImageProcessor")(do_normalize=False)

    def prepare(image):
        pixels = processor([thick_enough(image, processor)], return_tensors="pt").pixel_values
        return pixels.reshape(len(pixels), 3, -1).transpose(0, 1)

    return prepare


@pytest.mark.parametrize("kind", ["timm", "open_clip", "CLIP", "Qwen2VL", "Vilt", "BridgeTower"])
def test_a_tiny_or_thin_photo_reaches_a_model_in_its_colour(kind):
    prepare = preparing(kind)
    for size in SIZES:
        assert not is_too_thin(size)
        brightest = prepare(Image.new("RGB", size, COLOUR)).reshape(3, -1).max(dim=1).values
        np.testing.assert_allclose(255 * brightest, COLOUR, atol=1, err_msg=str(size))


def test_only_a_photo_that_its_processor_fails_on_is_stretched():
    processor = transformers.ViltImageProcessor()
    fits, fails = Image.new("RGB", (202, 10)), Image.new("RGB", (203, 10))
    processor([fits])
    assert thick_enough(fits, processor) is fits
    with pytest.raises(ValueError, match="height"):
        processor([fails])
