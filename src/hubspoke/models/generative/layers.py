"""A generative model's states at each layer, and its scores when the text reads another photo."""

import copy
import enum
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hubspoke import devices
from hubspoke.cache.spoke import in_batches
from hubspoke.data.images.photo import Photo, Pixels
from hubspoke.errors import InputError
from hubspoke.models.generative.anatomy import connectors_of, layers_of, patches_of, states_in
from hubspoke.models.generative.backend import Turn
from hubspoke.models.generative.dialogue import Tokens
from hubspoke.models.generative.local_weights import LocalWeights
from hubspoke.models.generative.passes import Sharing
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.generative.trial import agree
from hubspoke.models.hooks import RandomWeights, recording
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.widening import in_float32
from hubspoke.queries.hidden_states import HiddenStates, Vectors, swap_steps

_PHOTO, _OTHER, _BASELINE = range(3)
_TEXTS_ALONE, _TEXTS_SWAPPED = 16, 2
"""How many share a batch, where their common start is then computed once."""


class Depth(enum.IntEnum):
    """What can be read of a model's layers: nothing, their states, or also swaps of photos."""

    NONE = 0
    STATES = 1
    SWAPS = 2


class _Prefix(NamedTuple):
    """The result of a pass over the tokens up to the end of a photo."""

    layout: list[Any]
    """The inputs other than pixels. Two prefixes can be mixed if their layouts are equal."""
    cache: dict[str, Any]
    baseline_cache: dict[str, Any]
    offsets: list[Any]
    vision: Tensor | None


class LayerScorer:
    """Gives each pair its `HiddenStates`, packed: those of its last token, under one prompt."""

    def __init__(self, scorer: GenerativeScorer[LocalWeights]) -> None:
        self._scorer, self.backend = scorer, scorer.backend
        self.identity: dict[str, Any] = scorer.identity | {
            "prompts": scorer.builder.prompts[0],
            "layers": 2,
        }
        self._reader: _Reader | None = None
        self._depth: Depth | None = None

    def depth(self, pairs: Sequence[Pair]) -> Depth:
        """The model's `Depth`. The first call finds it, by trying these pairs of one photo."""
        if self._depth is None:
            self.backend.probe(sample := self._scorer.sample(pairs))
            can_share = self.backend.trial.sharing == Sharing.ALL
            (found,) = self.backend.remembered(
                sample.key,
                ("layers", self.identity["layers"], can_share),
                lambda: [self._tried(can_share=can_share)],
            )
            self._depth = Depth(found)
        return self._depth

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        groups = [[*of] for _, of in itertools.groupby(inputs, lambda p: (p.photo, p.other))]
        if (depth := self.depth(groups[0])) == Depth.NONE:
            raise InputError(f"{self.backend.source.name} hides its layers. Pass --no-inside.")
        self._reader = self._reader or _Reader(self._scorer, depth)
        with self.backend.passes.out_of_memory_explained(), self.backend.keeping_photos():
            return np.vstack([row.packed() for pairs in groups for row in self._reader.read(pairs)])

    def release(self) -> None:
        self._reader = None
        self.backend.release()

    def _tried(self, *, can_share: bool) -> Depth:
        # A model that cuts photos into tiles cuts few from a thin one.
        noise = np.random.default_rng(0).integers(0, 256, (56, 224, 3), np.uint8)
        photo = Pixels(Image.fromarray(noise))
        pair = Pair(photo, "a dog on a bench", other=photo)
        # A model that is built in another way may fail in any way.
        with suppress(Exception), in_float32(self.backend.passes.model):
            if can_share:
                beside = pair._replace(text="a dog by a red wall at night")
                fast, _ = _Reader(self._scorer, Depth.SWAPS).read([pair, beside])
                (plain,) = _Reader(self._scorer, Depth.STATES).read([pair])
                if fast.swaps is not None and agree(_compared(fast), _compared(plain)):
                    return Depth.SWAPS
        with suppress(Exception):
            (plain,) = _Reader(self._scorer, Depth.STATES).read([pair])
            return Depth.STATES
        return Depth.NONE


class _Reader:
    def __init__(self, scorer: GenerativeScorer[LocalWeights], depth: Depth) -> None:
        self._builder, self._weights = scorer.builder, scorer.backend
        self._passes, model = self._weights.passes, self._weights.passes.model
        self._end = self._passes.dialogue.end_of_photo if depth == Depth.SWAPS else None
        self._layers, self._connectors = layers_of(model), connectors_of(model)
        self._random_connectors = RandomWeights(self._connectors)
        self._last: dict[str, _Prefix] = {}
        self._without_photo: dict[Turn, Tensor] = {}

    def read(self, pairs: list[Pair]) -> Iterator[HiddenStates]:
        """The states of pairs that share a photo, and also share the other photo or have none."""
        photo, other = pairs[0].image, pairs[0].other
        turns, image = [self._builder.turns(pair)[0] for pair in pairs], photo.open()
        if self._end is None:
            yield from (self._by_plain_passes(image, other, turn) for turn in turns)
            return
        first = self._last.get(photo.digest) or self._prefix(image, has_baseline=bool(other))
        if other is None:
            yield from self._states_alone(first, turns)
            return
        # In a sample, each photo's other is the next one, so it is encoded only once.
        second = self._prefix(other.open(), has_baseline=True)
        self._last = {other.digest: second}
        if second.layout != first.layout:
            second = self._prefix(other.open().resize(image.size), has_baseline=False)
        # In this order, texts that start alike are in one batch.
        ordered, states = sorted(set(turns)), dict[Turn, HiddenStates]()
        for batch in in_batches(ordered, _TEXTS_ALONE if self._passes.skips_repeats else 1):
            self._read_alone(batch)
        for batch in in_batches(ordered, _TEXTS_SWAPPED if self._passes.skips_repeats else 1):
            states.update(zip(batch, self._with_swaps(first, second, batch), strict=True))
        yield from (states[turn] for turn in turns)

    def _prefix(self, image: Image.Image, *, has_baseline: bool) -> _Prefix:
        turn = Turn("Is it red?")
        tokens = self._passes.dialogue.tokens(turn, photos=1)
        inputs = self._passes.prefix(image, turn, self._end or 0, [tokens])
        if inputs is None:
            raise InputError(
                f"{self._passes.name} cannot go on from a photo of size {image.size}. "
                "Give it fewer pixels with --processor, or pass --no-inside."
            )
        layout = [
            value.tolist()
            for name, value in inputs.items()
            if torch.is_tensor(value) and "pixel" not in name and not value.is_floating_point()
        ]

        def run() -> dict[str, Any]:
            return self._passes.start(inputs, range(-1, 0))[1]

        with self._seeing() as vision:
            cache = baseline_cache = run()
        if has_baseline and self._connectors:
            with self._random_connectors.in_place():
                baseline_cache = run()
        return _Prefix(
            layout, cache, baseline_cache, self._passes.offsets, next(iter(vision), None)
        )

    def _states_alone(self, prefix: _Prefix, turns: list[Turn]) -> Iterator[HiddenStates]:
        self._passes.offsets = prefix.offsets
        batch = [self._passes.dialogue.tokens(turn, photos=1) for turn in turns]
        choices = [[_PHOTO] * len(batch)] * len(self._layers)
        _, states = self._continued(batch, [prefix.cache], choices)
        yield HiddenStates(devices.to_numpy(states))

    def _with_swaps(
        self, first: _Prefix, second: _Prefix, turns: Sequence[Turn]
    ) -> Iterator[HiddenStates]:
        """Runs the texts in one batch: each on every mix of the prefixes, and on the baseline's."""
        steps = swap_steps(len(self._layers))
        self._passes.offsets, width = first.offsets, len(steps) + 1
        choices = [
            [*(_PHOTO if layer < step else _OTHER for step in steps), _BASELINE] * len(turns)
            for layer in range(len(self._layers))
        ]
        texts = [self._passes.dialogue.tokens(turn, photos=1) for turn in turns]
        batch = [tokens for tokens in texts for _ in range(width)]
        caches = [first.cache, second.cache, first.baseline_cache]
        read, of_batch = self._continued(batch, caches, choices)
        for number, (turn, tokens) in enumerate(zip(turns, texts, strict=True)):
            rows = slice(number * width, (number + 1) * width)
            scores = [self._weights.reading(turn, tokens, log_p).score for log_p in read[rows][:-1]]
            states, swaps = of_batch[rows], torch.tensor(scores)
            baseline = states[-1, -1] if self._connectors else None
            language = self._without_photo.get(turn)
            yield _one(states[-2], states[0], baseline, swaps, first.vision, language)

    def _continued(
        self, batch: list[Tokens], caches: list[dict[str, Any]], choices: list[list[int]]
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Each row's log-probabilities, and (rows, layers, dims) states.

        `choices` has, for each layer, the cache that each row reads there.
        """
        end = self._end or 0
        places = range(len(batch)), [tokens.stop - 1 - end for tokens in batch]
        pasts = {
            layer: list(zip(*choices[:depth], strict=True))
            for depth, layer in enumerate(self._layers, 1)
        }
        with recording(self._layers, lambda _, output: self._hidden(output)[places]) as states:
            read = self._passes.go_on(batch, end, _mixed(caches, choices), pasts)
        return read, torch.stack(states, dim=1).float()

    def _by_plain_passes(self, image: Image.Image, other: Photo | None, turn: Turn) -> HiddenStates:
        with self._seeing() as vision:
            states = self._plain(image, turn)
        if other is None:
            return _one(states)
        with self._random_connectors.in_place():
            baseline = self._plain(image, turn)[-1] if self._connectors else None
        self._read_alone([turn])
        swapped, language = self._plain(other.open(), turn), self._without_photo.get(turn)
        return _one(states, swapped, baseline, None, next(iter(vision), None), language)

    def _plain(self, image: Image.Image | None, turn: Turn) -> Tensor:
        """(layers, dims): the last token's states in a plain pass."""
        tokens = self._passes.dialogue.tokens(turn, photos=int(image is not None))
        place = tokens.stop - 1 - len(tokens.ids)
        with recording(self._layers, lambda _, output: self._hidden(output)[0, place]) as states:
            self._passes.plain(image, turn)
        return torch.stack(states).float()

    def _read_alone(self, turns: Sequence[Turn]) -> None:
        """Keeps each text's last state with no photo, if the model reads a text alone."""
        new = [turn for turn in turns if turn not in self._without_photo]
        if not (new and self._weights.trial.reads_text_alone):
            return
        if len(new) == 1:
            self._without_photo[new[0]] = self._plain(None, new[0])[-1].clone()
            return
        batch = [self._passes.dialogue.tokens(turn, photos=0) for turn in new]
        places = range(len(batch)), [tokens.stop - 1 for tokens in batch]
        self._passes.offsets = [None] * len(self._passes.offsets)
        with recording(self._layers[-1:], lambda _, output: self._hidden(output)[places]) as states:
            self._passes.go_on(batch, 0, {})
        self._without_photo.update(zip(new, states[0].float(), strict=True))

    def _hidden(self, output: Any) -> Tensor:
        return states_in(output, self._passes.model)

    @contextmanager
    def _seeing(self) -> Iterator[list[Tensor]]:
        """Records the mean of what the vision tower hands to the main connector."""
        with recording(self._connectors[:1], lambda given, _: patches_of(given[0]).mean(0)) as seen:
            yield seen


def _compared(inside: HiddenStates) -> Tensor:
    """(states, dims): one pairing's states at each layer, and its last one with no photo."""
    alone = [] if inside.language is None else [inside.language]
    return torch.from_numpy(np.vstack([inside.states[0], *alone]))


def _mixed(caches: list[dict[str, Any]], choices: list[list[int]]) -> dict[str, Any]:
    """A cache whose rows take each layer's keys and values from the cache that is chosen there."""
    ((name, mixed),) = copy.deepcopy(caches[0]).items()
    for place, (layer, chosen) in enumerate(zip(mixed.layers, choices, strict=True)):
        sources = [caches[choice][name].layers[place] for choice in chosen]
        layer.keys = torch.cat([source.keys for source in sources])
        layer.values = torch.cat([source.values for source in sources])
    return {name: mixed}


def _one(*fields: Tensor | None) -> HiddenStates:
    arrays: list[Any] = [None if part is None else devices.to_numpy(part)[None] for part in fields]
    return HiddenStates(*arrays)
