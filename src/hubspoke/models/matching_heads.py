"""Fusion models of transformers that have an image-text matching head."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hubspoke import devices
from hubspoke.hubs.hub import seeded
from hubspoke.models.pair_scorer import Pair
from hubspoke.spokes.engine import like_weights
from hubspoke.spokes.ready_made import InMemory, ReadyMade
from hubspoke.spokes.spoke import in_batches

_BATCH = 8
# The head's module, and the output that has its logits.
_HEADS = {
    "vilt": ("rank_output", "logits"),
    "blip": ("itm_head", "itm_score"),
    "bridgetower": ("itm_score", "logits"),
}


class MatchingHead:
    """Gives each pair its score, followed by the joint vector that the head reads."""

    def __init__(self, source: ReadyMade) -> None:
        self._source = source
        self.identity = source.identity
        self.too_long = source.too_long
        # ViLT's head only ranks. The others weigh "match" against "no match".
        self.threshold = None if source.kind == "vilt" else 0.0

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        parts = []
        # A batch has one photo, since padding photos to one size would change their scores.
        for photo, pairs in itertools.groupby(inputs, key=lambda pair: pair.seen):
            pixels = self._source.pixels([photo.open()])
            for texts in in_batches((pair.text for pair in pairs), _BATCH):
                repeated = {name: p.expand(len(texts), *p.shape[1:]) for name, p in pixels.items()}
                parts.append(self._forward(repeated | self._source.tokens(texts)))
        return devices.to_numpy(torch.cat(parts))

    def _forward(self, inputs: dict[str, Tensor]) -> Tensor:
        model, (head, output) = self._source.model, _HEADS[self._source.kind]
        if not isinstance(self._source, InMemory):
            model.to(devices.current())
        inputs = {name: like_weights(tensor, model) for name, tensor in inputs.items()}
        if self._source.kind == "blip":
            inputs.pop("token_type_ids", None)
        joint: list[Tensor] = []
        hook = getattr(model, head).register_forward_pre_hook(lambda _, read: joint.extend(read))
        # ViLT shuffles its patches with torch's global random state.
        with hook, seeded("matching"), devices.inference():
            logits = getattr(model(**inputs), output).float()
        score = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
        return torch.cat([score[:, None], joint[0].float()], dim=1)
