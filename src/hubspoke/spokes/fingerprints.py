"""Identifies one tower of a dual encoder, so that one which a training froze is not run again."""

import hashlib
import re
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import nn

from hubspoke.files import digest

Side = Literal["vision", "language"]
SIDES: tuple[Side, ...] = "vision", "language"
PROBE_TEXT = "a dog by a red car in the sun"
_OF_THE_OTHER = {
    "vision": re.compile(r"(?:^|\.)(?:text_model|text_projection|logit_scale|logit_bias)\b"),
    "language": re.compile(
        r"(?:^|\.)(?:vision_model|visual|visual_projection|logit_scale|logit_bias)\b"
    ),
}


def probe_photo() -> Image.Image:
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))


def tower_fingerprint(model: nn.Module, side: Side, probed: ArrayLike, preparation: object) -> str:
    """A digest of each weight that is not plainly the other tower's.

    Weights do not show all: an adapter may be scaled, or switched off. So `probed` is the tower's
    output on one input. `preparation` stands for its processor or its tokenizer.
    """
    hashed = hashlib.sha256(np.asarray(probed, np.float64).tobytes())
    for name, tensor in model.state_dict().items():
        if isinstance(tensor, torch.Tensor) and not _OF_THE_OTHER[side].search(name):
            hashed.update(f"{tensor.dtype}{tensor.shape}".encode())
            hashed.update(
                tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
            )
    return digest(side, hashed.hexdigest(), preparation)
