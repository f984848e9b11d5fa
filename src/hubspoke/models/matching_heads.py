"""Fusion models of transformers that have an image-text matching head."""

import itertools
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hubspoke import devices
from hubspoke.cache.store import FeatureStore, MemoryStore
from hubspoke.data.images.limits import thick_enough
from hubspoke.hubs.hub import seeded
from hubspoke.models.hooks import RandomWeights, hidden_of, recording
from hubspoke.models.joint_layers import JointLayers
from hubspoke.models.model import ModelInfo
from hubspoke.models.pair_scorer import Pair, PairScorer, by_few_photos
from hubspoke.models.widening import unrounded
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.spokes.engine import like_weights
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade

_BATCH = 8
_BLIP_VOCABULARY = 30_524
# The head's module, and the output that has its logits.
_HEADS = {
    "vilt": ("rank_output", "logits"),
    "blip": ("itm_head", "itm_score"),
    "bridgetower": ("itm_score", "logits"),
}
# The names of its joint layers, and of the modules through which the photo reaches them.
_LAYERS_AND_CONNECTORS = {
    "vilt": (r"vilt\.encoder\.layers?\.\d+", r"patch_embeddings\.projection"),
    "blip": (r"text_encoder\.encoder\.layers?\.\d+", r"crossattention\.self\.(key|value)"),
    "bridgetower": (r"cross_modal_text_layers\.\d+", r"cross_modal_image_transform"),
}


def open_matching_head(source: ReadyMade) -> PairScorer:
    head, is_loaded = MatchingHead(source), isinstance(source, LoadedModel)
    kind = MemoryStore if is_loaded else FeatureStore
    scores = kind(head, split=by_few_photos)
    layers = kind(JointLayers(head.identity, head.read, head.read_baseline), split=by_few_photos)
    info = ModelInfo(threshold=head.threshold, key=None if is_loaded else scores.key)
    return PairScorer(scores, layers, info)


class MatchingHead:
    """Gives each pair its score, followed by the joint vector that the head reads."""

    def __init__(self, source: ReadyMade) -> None:
        self._source = source
        self.identity = source.identity | {"method": "2"}
        self.too_long, self.kept_tokens = source.too_long, source.kept_tokens
        self.release = source.release
        # ViLT's head only ranks. The others weigh "match" against "no match".
        self.threshold = None if source.kind == "vilt" else 0.0

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        return self._by_pair(inputs, lambda batch: [self._forward(batch)])[0]

    def read(self, pairs: Sequence[Pair]) -> HiddenStates:
        """The first token's state at each joint layer, and the mean of each side's input."""
        layers, connector = map(self._modules, _LAYERS_AND_CONNECTORS[self._source.kind])
        words = self._modules(r"word_embeddings")[:1]

        def look(batch: dict[str, Tensor]) -> list[Tensor]:
            with (
                recording(layers, lambda _, output: hidden_of(output)[:, 0]) as states,
                recording(connector[:1], _patches) as seen,
                recording(words, lambda _, output: output) as read,
            ):
                self._forward(batch)
            return [torch.stack(states, dim=1), seen[0].mean(dim=1), read[0].mean(dim=1)]

        states, vision, language = self._by_pair(pairs, look)
        return HiddenStates(states, vision=vision, language=language)

    def read_baseline(self, pairs: Sequence[Pair]) -> HiddenStates:
        with RandomWeights(self._modules(_LAYERS_AND_CONNECTORS[self._source.kind][1])).in_place():
            return self.read(pairs)

    def _modules(self, ending: str) -> list[Any]:
        named = self._model.named_modules()
        return [module for name, module in named if re.search(rf"(^|\.){ending}$", name)]

    @property
    def _model(self) -> Any:
        model = self._source.model
        return model if isinstance(self._source, LoadedModel) else model.to(devices.current())

    def _by_pair(
        self, pairs: Sequence[Pair], run: Callable[[dict[str, Tensor]], list[Tensor]]
    ) -> list[NDArray[np.float32]]:
        """Each of `run`'s outputs, with a row for each pair.

        A batch has one photo and texts of one length, so that no padding can change a score.
        """
        # ViLT may keep a random sample of the patches, which it draws anew for each row.
        size = 1 if getattr(self._source.config, "max_image_length", -1) > 0 else _BATCH
        order, outputs = [], []
        for photo, group in itertools.groupby(range(len(pairs)), key=lambda n: pairs[n].image):
            image = thick_enough(photo.open(), self._source.processor.image_processor)
            places, pixels = list(group), self._source.pixels([image])
            for batch in self._source.text_batches([pairs[n].text for n in places], size):
                rows = [places[n] for n in batch]
                repeated = {name: p.expand(len(rows), *p.shape[1:]) for name, p in pixels.items()}
                outputs.append(run(repeated | self._tokens([pairs[n].text for n in rows])))
                order += rows
        joined = (
            devices.to_numpy(torch.cat(parts).float()) for parts in zip(*outputs, strict=True)
        )
        return [array[np.argsort(order)] for array in joined]

    def _tokens(self, texts: Sequence[str]) -> dict[str, Tensor]:
        tokens = self._source.tokens(texts)
        if self._source.kind == "blip":
            tokens.pop("token_type_ids", None)
            if self._encoder_token is not None:
                tokens["input_ids"][:, 0] = self._encoder_token
        return tokens

    @cached_property
    def _encoder_token(self) -> int | None:
        """BLIP's `[ENC]`, at which its matching head was trained, and which no processor writes.

        BLIP added `[DEC]` and then `[ENC]` to BERT's tokens. Its published checkpoints have
        embeddings for the two, and BERT's tokenizer.
        """
        known: dict[str, int] = self._source.processor.tokenizer.get_vocab()
        size = self._source.config.get_text_config().vocab_size
        has_unnamed = size in (_BLIP_VOCABULARY, len(known) + 2) and len(known) < size
        return known.get("[ENC]", size - 1 if has_unnamed else None)

    def _forward(self, inputs: dict[str, Tensor]) -> Tensor:
        model, (head, output) = self._model, _HEADS[self._source.kind]
        inputs = {name: like_weights(tensor, model) for name, tensor in inputs.items()}
        joint: list[Tensor] = []
        hook = getattr(model, head).register_forward_pre_hook(lambda _, read: joint.extend(read))
        # ViLT shuffles its patches with torch's global random state.
        with hook, seeded("matching"), devices.inference(), unrounded(getattr(model, head)):
            logits = getattr(model(**inputs), output).float()
        score = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
        return torch.cat([score[:, None], joint[0].float()], dim=1)


def _patches(given: Sequence[Tensor], output: Tensor) -> Tensor:
    """(pairs, patches, dims). ViLT has no vision tower, so its patches' embeddings stand in."""
    return output.flatten(2).mT if given[0].ndim == 4 else given[0]
