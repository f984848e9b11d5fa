"""The settings of a generative model's processor."""

import math
from collections.abc import Mapping
from typing import Any

from PIL import Image

from hubspoke.errors import InputError
from hubspoke.models.generative.dialogue import Dialogue, Turn

_OURS = "return_tensors", "device", "data_format", "input_data_format"
_TILING = "do_image_splitting", "do_pan_and_scan", "crop_to_patches"


def known_settings(processor: Any) -> list[str]:
    """What it takes for photos. transformers would only warn of any other name, and go on."""
    kinds = (
        processor.image_processor.valid_kwargs,
        processor.valid_processor_kwargs.__annotations__["images_kwargs"],
    )
    return sorted({name for kind in kinds for name in kind.__annotations__} - set(_OURS))


def try_settings(name: str, dialogue: Dialogue, settings: Mapping[str, object]) -> dict[str, Any]:
    """The inputs for a photo of the usual size."""
    try:
        return dialogue.inputs(Turn("Is it red?"), Image.new("RGB", (640, 480)))
    except Exception as error:  # Its checks of types raise a class of their own.
        given = " ".join(f"{key}={value!r}" for key, value in settings.items())
        mend = f"Correct --processor {given}." if given else "Check its processor's files."
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"The processor of {name} fails on a photo: {reason} {mend}") from None


def tiling_advice(
    processor: Any, settings: Mapping[str, object], inputs: Mapping[str, Any]
) -> list[str]:
    """The setting that would make a photo cheaper, if it has one."""
    images, shape = processor.image_processor, getattr(inputs.get("pixel_values"), "shape", ())
    tiles = math.prod(shape[:-3])
    for name in _TILING:
        if tiles > 1 and settings.get(name, getattr(images, name, False)):
            return [
                f"--processor {name}=false, since it cuts a photo of 640 by 480 into {tiles} "
                f"tiles, at about {tiles} times the cost (the scores change)"
            ]
    if "max_pixels" in known_settings(processor) and "max_pixels" not in settings:
        return ["--processor max_pixels=N, for fewer tokens a photo (the scores change)"]
    return []
