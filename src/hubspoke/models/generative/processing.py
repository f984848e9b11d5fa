"""The settings of a generative model's processor."""

import math
from collections.abc import Mapping
from typing import Any

from PIL import Image

from hubspoke.errors import InputError
from hubspoke.models.generative.backend import Turn
from hubspoke.models.generative.dialogue import PASS_AN_OBJECT, Dialogue, dialogue_of, reason_of
from hubspoke.spokes.ready_made import ReadyMade

_OURS = "return_tensors", "device", "data_format", "input_data_format"
_TILING = "do_image_splitting", "do_pan_and_scan", "crop_to_patches"


def known_settings(processor: Any) -> list[str]:
    """The names of its settings for photos. transformers only warns of others, and goes on."""
    of_processor = getattr(processor, "valid_processor_kwargs", None)
    kinds = (
        getattr(processor.image_processor, "valid_kwargs", None),
        getattr(of_processor, "__annotations__", {}).get("images_kwargs"),
    )
    names = {name for kind in kinds for name in getattr(kind, "__annotations__", ())}
    return sorted(names - set(_OURS))


def tried_dialogue(
    source: ReadyMade, settings: Mapping[str, object]
) -> tuple[Dialogue, dict[str, Any]]:
    """The model's format, and its inputs for a photo of the usual size."""
    try:
        dialogue = dialogue_of(source.kind, source.processor, settings)
        inputs = dialogue.inputs(Turn("Is it red?"), Image.new("RGB", (640, 480)))
        if "input_ids" not in inputs:
            raise ValueError("it gives no input_ids")
    except Exception as error:  # Its checks of types raise a class of their own.
        given = " ".join(f"{key}={value!r}" for key, value in settings.items())
        mend = f"Check its processor's files and its chat template, or {PASS_AN_OBJECT}"
        raise InputError(
            f"The processor of {source.name} fails on a photo: {reason_of(error)} "
            + (f"Correct --processor {given}." if given else mend)
        ) from None
    return dialogue, inputs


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
