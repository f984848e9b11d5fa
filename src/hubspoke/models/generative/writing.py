"""Has local weights write a short answer, greedily."""

from typing import Any

import torch
from torch import Tensor

from hubspoke.errors import InputError
from hubspoke.models.generative.backend import MOST_WRITTEN, Turn
from hubspoke.models.generative.dialogue import Images, reason_of
from hubspoke.models.generative.passes import Passes
from hubspoke.spokes.checkpoints import quietly
from hubspoke.spokes.engine import like_weights

# A checkpoint's own settings may sample, search, or punish a repeat of the question's words.
_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "max_new_tokens": MOST_WRITTEN,
}


def written(passes: Passes, tokenizer: Any, images: Images | None, request: str) -> str:
    inputs = {
        name: like_weights(value, passes.model) if isinstance(value, Tensor) else value
        for name, value in passes.inputs(Turn(request), images).items()
    }
    prompt = inputs["input_ids"][0].tolist()
    inputs.setdefault("attention_mask", torch.ones_like(inputs["input_ids"]))
    model = passes.for_text if images is None else passes.model
    passes.offsets = [None] * len(passes.offsets)
    try:
        with passes.out_of_memory_explained(), quietly(), torch.no_grad():
            output = model.generate(**inputs, **_GREEDY)
    except (AttributeError, IndexError, NotImplementedError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{passes.name} fails to write an answer: {reason_of(error)} Audit it on questions "
            "with options."
        ) from error
    ids = getattr(output, "sequences", output)[0].tolist()
    answer = ids[len(prompt) :] if ids[: len(prompt)] == prompt else ids
    return str(tokenizer.decode(answer, skip_special_tokens=True))
