"""A generative model's states at each layer, and its scores when the text reads another photo."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from hubspoke import devices
from hubspoke.data.photo import Photo
from hubspoke.models.generative.dialogue import Tokens, Turn
from hubspoke.models.generative.passes import Sharing, first_tokens
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.inside import (
    Inside,
    RandomWeights,
    Vectors,
    hidden_of,
    recording,
    swap_steps,
)
from hubspoke.models.pair_scorer import Pair

_CONNECTOR = re.compile(r"(^|\.)(connector|merger|embed_vision|\w*projector)$")
_OWN, _OTHER, _TWIN = range(3)


class _Prefix(NamedTuple):
    """All up to the end of a photo."""

    layout: list[Any]
    """The inputs but for the pixels. Two prefixes can be mixed if theirs are equal."""
    cache: dict[str, Any]
    twin_cache: dict[str, Any]
    offsets: list[Any]
    vision: Tensor | None


class LayerScorer:
    """Gives each pair its `Inside`, packed. A state is that of its last token, under one prompt."""

    def __init__(self, scorer: GenerativeScorer) -> None:
        self._scorer = scorer
        self.identity: dict[str, Any] = scorer.identity | {
            "prompts": scorer.prompts[0],
            "layers": 1,
        }
        self._reader: _Reader | None = None

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        self._reader = self._reader or _Reader(self._scorer)
        groups = itertools.groupby(inputs, key=lambda pair: (pair.photo, pair.other))
        with self._scorer.passes.out_of_memory_explained():
            return np.vstack(
                [row.packed() for _, own in groups for row in self._reader.read([*own])]
            )

    def release(self) -> None:
        self._reader = None


class _Reader:
    def __init__(self, scorer: GenerativeScorer) -> None:
        self._scorer, self._passes, model = scorer, scorer.passes, scorer.source.model
        decoder = model.get_decoder()
        self._layers = list(getattr(decoder, "layers", [decoder]))
        self._connector = [own for name, own in model.named_modules() if _CONNECTOR.search(name)][
            :1
        ]
        self._twin = RandomWeights(self._connector)
        tower = model.get_encoder(modality="image")
        # Qwen-VL's connector is inside its tower, whose output the twin then cannot reuse.
        self._towers = [] if set(self._connector) & set(tower.modules()) else [tower]
        self._last: dict[str, _Prefix | None] = {}

    def read(self, pairs: list[Pair]) -> Iterator[Inside]:
        """The pairs have one photo, and one other photo or none."""
        photo, other = pairs[0].seen, pairs[0].other
        turns, image = [self._scorer.turns(pair)[0] for pair in pairs], photo.open()
        own = self._last.get(photo.digest) or self._prefix(image, turns[0], has_twin=bool(other))
        if own is None:
            yield from (self._by_plain_passes(image, other, turn) for turn in turns)
        elif other is None:
            yield from self._states_alone(own, turns)
        else:
            # In a sample, each photo's other is the next one, so it is encoded only once.
            rival = self._prefix(other.open(), turns[0], has_twin=True)
            self._last = {other.digest: rival}
            if rival is None or rival.layout != own.layout:
                rival = self._prefix(other.open().resize(image.size), turns[0], has_twin=False)
            assert rival is not None
            yield from (self._with_swaps(own, rival, turn) for turn in turns)

    def _prefix(self, image: Image, turn: Turn, *, has_twin: bool) -> _Prefix | None:
        """None if the model cannot go on from the end of a photo."""
        tokens = self._passes.dialogue.tokens(turn, has_photo=True)
        end = self._passes.dialogue.end_of_photo(tokens)
        if self._scorer.sharing != Sharing.ALL or end is None:
            return None
        inputs = self._passes.dialogue.inputs(turn, image)
        inputs = first_tokens(inputs, inputs["input_ids"].shape[1] - len(tokens.ids) + end)
        layout = [v.tolist() for k, v in inputs.items() if torch.is_tensor(v) and "pixel" not in k]

        def run() -> dict[str, Any]:
            return self._passes.start(inputs | {"use_cache": True}, range(-1, 0))[1]

        with recording(self._towers, lambda _, output: output) as seen, self._seeing() as vision:
            cache = run()
        layers = [layer for own in cache.values() for layer in own.layers]
        if len(layers) != len(self._layers) or any(_has_no_keys(layer) for layer in layers):
            return None
        twin_cache = cache
        if has_twin and self._connector:
            with self._twin.in_place(), _replaying(self._towers, seen):
                twin_cache = run()
        return _Prefix(layout, cache, twin_cache, self._passes.offsets, next(iter(vision), None))

    def _states_alone(self, own: _Prefix, turns: list[Turn]) -> Iterator[Inside]:
        self._passes.offsets = own.offsets
        batch = [self._passes.dialogue.tokens(turn, has_photo=True) for turn in turns]
        choices = [[_OWN] * len(batch)] * len(self._layers)
        _, states = self._continued(batch, _mixed([own.cache], choices))
        yield Inside(devices.to_numpy(states))

    def _with_swaps(self, own: _Prefix, rival: _Prefix, turn: Turn) -> Inside:
        """One batch has the text on each mix of the two prefixes, and last on the twin's."""
        self._passes.offsets = own.offsets
        steps = swap_steps(len(self._layers))
        choices = [
            [*(_OWN if layer < step else _OTHER for step in steps), _TWIN]
            for layer in range(len(self._layers))
        ]
        tokens = self._passes.dialogue.tokens(turn, has_photo=True)
        cache = _mixed([own.cache, rival.cache, own.twin_cache], choices)
        read, states = self._continued([tokens] * (len(steps) + 1), cache)
        scores = [self._scorer.scored(turn, tokens, log_p)[0] for log_p in read[:-1]]
        twin = states[-1, -1] if self._connector else None
        language = self._plain(None, turn)[-1]
        return _one(states[-2], states[0], twin, torch.tensor(scores), own.vision, language)

    def _continued(
        self, batch: list[Tokens], cache: dict[str, Any]
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Each row's log-probabilities, and (rows, layers, dims) states."""
        end = self._passes.dialogue.end_of_photo(batch[0]) or 0
        places = range(len(batch)), [tokens.stop - 1 - end for tokens in batch]
        with recording(self._layers, lambda _, output: hidden_of(output)[places]) as states:
            read = self._passes.go_on(batch, end, cache)
        return read, torch.stack(states, dim=1).float()

    def _by_plain_passes(self, image: Image, other: Photo | None, turn: Turn) -> Inside:
        with self._seeing() as vision:
            states = self._plain(image, turn)
        if other is None:
            return _one(states)
        with self._twin.in_place():
            twin = self._plain(image, turn)[-1] if self._connector else None
        swapped, language = self._plain(other.open(), turn), self._plain(None, turn)[-1]
        return _one(states, swapped, twin, None, next(iter(vision), None), language)

    def _plain(self, image: Image | None, turn: Turn) -> Tensor:
        """(layers, dims)"""
        tokens = self._passes.dialogue.tokens(turn, has_photo=image is not None)
        place, offsets = tokens.stop - 1 - len(tokens.ids), self._passes.offsets
        with recording(self._layers, lambda _, output: hidden_of(output)[0, place]) as states:
            self._passes.start(self._passes.dialogue.inputs(turn, image), range(-1, 0))
        self._passes.offsets = offsets
        return torch.stack(states).float()

    def _seeing(self) -> AbstractContextManager[list[Tensor]]:
        """Records the mean of what the vision tower hands to the connector."""
        if not self._connector:
            return nullcontext([])
        return recording(self._connector, lambda given, _: given[0].flatten(0, -2).float().mean(0))


def _mixed(caches: list[dict[str, Any]], choices: list[list[int]]) -> dict[str, Any]:
    """A cache whose rows take each layer's keys and values from the cache that is chosen there."""
    ((name, mixed),) = copy.deepcopy(caches[0]).items()
    for place, (layer, chosen) in enumerate(zip(mixed.layers, choices, strict=True)):
        sources = [caches[choice][name].layers[place] for choice in chosen]
        layer.keys = torch.cat([own.keys for own in sources])
        layer.values = torch.cat([own.values for own in sources])
    return {name: mixed}


def _has_no_keys(layer: object) -> bool:
    """A recurrent layer keeps a state in their place."""
    return getattr(layer, "keys", None) is None


@contextmanager
def _replaying(towers: Sequence[Any], outputs: Sequence[object]) -> Iterator[None]:
    """The vision tower, if one is listed, gives these outputs again and does no work."""
    given, before = iter(outputs), [dict(vars(own)) for own in towers]
    for tower in towers:
        tower.forward = lambda *_, **__: next(given)
    try:
        yield
    finally:
        for tower, attributes in zip(towers, before, strict=True):
            del tower.forward
            vars(tower).update(attributes)


def _one(*fields: Tensor | None) -> Inside:
    arrays: list[Any] = [None if own is None else devices.to_numpy(own)[None] for own in fields]
    return Inside(*arrays)
