"""Fusion models of transformers that have an image-text matching head."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hubspoke import devices
from hubspoke.hubs.hub import seeded
from hubspoke.models.inside import Inside, RandomWeights, hidden_of, recording
from hubspoke.models.joint_layers import JointLayers
from hubspoke.models.pair_scorer import Pair, PairScorer, by_few_photos
from hubspoke.spokes.engine import like_weights
from hubspoke.spokes.ready_made import InMemory, ReadyMade
from hubspoke.spokes.spoke import in_batches
from hubspoke.spokes.store import FeatureStore, Store

_BATCH = 8
# The head's module, and the output that has its logits.
_HEADS = {
    "vilt": ("rank_output", "logits"),
    "blip": ("itm_head", "itm_score"),
    "bridgetower": ("itm_score", "logits"),
}
# The names of its joint layers, and of the modules through which the photo reaches them.
_INSIDE = {
    "vilt": (r"vilt\.encoder\.layers?\.\d+", r"patch_embeddings\.projection"),
    "blip": (r"text_encoder\.encoder\.layers?\.\d+", r"crossattention\.self\.(key|value)"),
    "bridgetower": (r"cross_modal_text_layers\.\d+", r"cross_modal_image_transform"),
}


def open_matching_head(source: ReadyMade) -> PairScorer:
    head, is_loaded = MatchingHead(source), isinstance(source, InMemory)
    kind = Store if is_loaded else FeatureStore
    store = kind(head, split=by_few_photos)
    return PairScorer(
        store,
        threshold=head.threshold,
        key=None if is_loaded else store.key,
        has_joint=True,
        free_weights=source.release,
        layers=kind(JointLayers(head.identity, head.read, head.read_twin), split=by_few_photos),
    )


class MatchingHead:
    """Gives each pair its score, followed by the joint vector that the head reads."""

    def __init__(self, source: ReadyMade) -> None:
        self._source = source
        self.identity = source.identity
        self.too_long = source.too_long
        # ViLT's head only ranks. The others weigh "match" against "no match".
        self.threshold = None if source.kind == "vilt" else 0.0

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        return devices.to_numpy(torch.cat([self._forward(own) for own in self._batches(inputs)]))

    def read(self, pairs: Sequence[Pair]) -> Inside:
        """The first token's state at each joint layer, and the mean of each side's input."""
        layers, connector = map(self._modules, _INSIDE[self._source.kind])
        (words,), parts = self._modules(r"word_embeddings")[:1], []
        for batch in self._batches(pairs):
            with (
                recording(layers, lambda _, output: hidden_of(output)[:, 0]) as states,
                recording(connector[:1], _patches) as seen,
                recording([words], lambda _, output: output) as read,
            ):
                self._forward(batch)
            mask = batch["attention_mask"].to(read[0])[..., None]
            language = (read[0] * mask).sum(dim=1) / mask.sum(dim=1)
            parts.append((torch.stack(states, dim=1), seen[0].mean(dim=1), language))
        own, vision, texts = (
            devices.to_numpy(torch.cat(p).float()) for p in zip(*parts, strict=True)
        )
        return Inside(own, vision=vision, language=texts)

    def read_twin(self, pairs: Sequence[Pair]) -> Inside:
        with RandomWeights(self._modules(_INSIDE[self._source.kind][1])).in_place():
            return self.read(pairs)

    def _modules(self, ending: str) -> list[Any]:
        named = self._model.named_modules()
        return [module for name, module in named if re.search(rf"(^|\.){ending}$", name)]

    @property
    def _model(self) -> Any:
        model = self._source.model
        return model if isinstance(self._source, InMemory) else model.to(devices.current())

    def _batches(self, inputs: Sequence[Pair]) -> Iterator[dict[str, Tensor]]:
        # A batch has one photo, since padding photos to one size would change their scores.
        for photo, pairs in itertools.groupby(inputs, key=lambda pair: pair.seen):
            pixels = self._source.pixels([photo.open()])
            for texts in in_batches((pair.text for pair in pairs), _BATCH):
                repeated = {name: p.expand(len(texts), *p.shape[1:]) for name, p in pixels.items()}
                yield repeated | self._source.tokens(texts)

    def _forward(self, inputs: dict[str, Tensor]) -> Tensor:
        model, (head, output) = self._model, _HEADS[self._source.kind]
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


def _patches(given: Sequence[Tensor], output: Tensor) -> Tensor:
    """(pairs, patches, dims). ViLT has no vision tower, so its patches' embeddings stand in."""
    return output.flatten(2).mT if given[0].ndim == 4 else given[0]
