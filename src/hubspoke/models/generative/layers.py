"""A generative model's states at each layer, and its scores when the text reads another photo."""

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
from hubspoke.models.generative.mixing import Choices, mixed_cache, pasts_of
from hubspoke.models.generative.passes import Sharing
from hubspoke.models.generative.prefixes import Prefix
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.generative.trial import agree
from hubspoke.models.generative.unread import without_logits
from hubspoke.models.hooks import recording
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


class _Seen(NamedTuple):
    """A photo's prefix, and the model's inputs for it."""

    inputs: dict[str, Any]
    prefix: Prefix

    @property
    def layout(self) -> list[Any]:
        """The inputs other than pixels. Two prefixes can be mixed if their layouts are equal."""
        return [
            value.tolist()
            for name, value in self.inputs.items()
            if torch.is_tensor(value) and "pixel" not in name and not value.is_floating_point()
        ]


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
        if (depth := self.depth(next(_by_photos(inputs)))) == Depth.NONE:
            raise InputError(f"{self.backend.source.name} hides its layers. Pass --no-inside.")
        self._reader = self._reader or _Reader(self._scorer, depth)
        with self.backend.passes.out_of_memory_explained(), self.backend.keeping_photos():
            return np.vstack([row.packed() for row in self._reader.read(inputs)])

    def release(self) -> None:
        self._reader = None
        self.backend.release()

    def _tried(self, *, can_share: bool) -> Depth:
        # A model that cuts photos into tiles cuts few from a thin one.
        noise = np.random.default_rng(0).integers(0, 256, (56, 224, 3), np.uint8)
        photo = Pixels(Image.fromarray(noise))
        pair = Pair(photo, "a dog on a bench", other=photo)
        # A model that is built in another way may fail in any way.
        with suppress(Exception):
            if can_share:
                beside = pair._replace(text="a dog by a red wall at night")
                # Made first, since random weights that are drawn in float32 would stay in it.
                swapping, reading = (_Reader(self._scorer, d) for d in (Depth.SWAPS, Depth.STATES))
                with in_float32(self.backend.passes.model):
                    (fast, _), (plain,) = swapping.read([pair, beside]), reading.read([pair])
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
        self._random_connectors = self._weights.random_connectors
        self._last: dict[str, _Seen] = {}
        self._without_photo: dict[Turn, Tensor] = {}

    def read(self, pairs: Sequence[Pair]) -> Iterator[HiddenStates]:
        # In this order, texts that start alike are in one batch.
        turns = sorted({self._builder.turns(pair)[0] for pair in pairs if pair.other})
        is_batched = self._end is not None and self._passes.skips_repeats
        for batch in in_batches(turns, _TEXTS_ALONE if is_batched else 1):
            self._read_alone(batch)
        for group in _by_photos(pairs):
            yield from self._of_one_photo(group)

    def _of_one_photo(self, pairs: list[Pair]) -> Iterator[HiddenStates]:
        """The states of pairs that share a photo, and also share the other photo or have none."""
        photo, other = pairs[0].image, pairs[0].other
        turns = [self._builder.turns(pair)[0] for pair in pairs]
        if self._end is None:
            image = photo.open()
            yield from (self._by_plain_passes(image, other, turn) for turn in turns)
            return
        if other is None:
            prefix = self._weights.kept_prefixes.get(photo)
            yield self._states_alone(prefix or self._see(photo).prefix, turns)
            return
        # In a sample, each photo's other is the next one, so it is encoded only once.
        first = self._last.get(photo.digest) or self._see(photo)
        # The baseline comes first, while the tower's output for this photo is the latest.
        baseline, second = self._baseline(first), self._see(other)
        self._last = {other.digest: second}
        if second.layout != first.layout:
            second = self._see(other, size=photo.open().size)
        prefixes = [first.prefix, second.prefix, baseline]
        ordered, states = sorted(set(turns)), dict[Turn, HiddenStates]()
        for batch in in_batches(ordered, _TEXTS_SWAPPED if self._passes.skips_repeats else 1):
            states.update(zip(batch, self._with_swaps(prefixes, batch), strict=True))
        yield from (states[turn] for turn in turns)

    def _see(self, photo: Photo, size: tuple[int, int] | None = None) -> _Seen:
        turn, image = Turn("Is it red?"), photo.open().resize(size) if size else photo.open()
        tokens = self._passes.dialogue.tokens(turn, photos=1)
        inputs = self._passes.prefix(image, turn, self._end or 0, [tokens])
        if inputs is None:
            raise InputError(
                f"{self._passes.name} cannot go on from a photo of size {image.size}. "
                "Give it fewer pixels with --processor, or pass --no-inside."
            )
        if size is None and (kept := self._weights.kept_prefixes.get(photo)):
            return _Seen(inputs, kept)
        with self._seeing() as vision:
            prefix = self._passes.run_prefix(inputs, tokens.ids[: self._end])
        prefix = prefix._replace(vision=next(iter(vision), None))
        # A GPU's memory is scarce, and in half precision a score must not depend on what is kept.
        if self._passes.skips_repeats and size is None:
            self._weights.kept_prefixes.keep(photo, prefix)
        return _Seen(inputs, prefix)

    def _baseline(self, seen: _Seen) -> Prefix:
        """The prefix with a random connector."""
        if not self._connectors:
            return seen.prefix
        with self._random_connectors.in_place():
            return self._passes.run_prefix(seen.inputs, seen.prefix.ids)

    def _states_alone(self, prefix: Prefix, turns: list[Turn]) -> HiddenStates:
        batch = [self._passes.dialogue.tokens(turn, photos=1) for turn in turns]
        choices = [[_PHOTO] * len(batch)] * len(self._layers)
        with without_logits(self._passes.head):
            _, states = self._continued(batch, [prefix], choices)
        return HiddenStates(devices.to_numpy(states))

    def _with_swaps(self, prefixes: list[Prefix], turns: Sequence[Turn]) -> Iterator[HiddenStates]:
        """Runs the texts in one batch: each on every mix of the prefixes, and on the baseline's."""
        steps = swap_steps(len(self._layers))
        width = len(steps) + 1
        choices = [
            [*(_PHOTO if layer < step else _OTHER for step in steps), _BASELINE] * len(turns)
            for layer in range(len(self._layers))
        ]
        texts = [self._passes.dialogue.tokens(turn, photos=1) for turn in turns]
        batch = [tokens for tokens in texts for _ in range(width)]
        read, of_batch = self._continued(batch, prefixes, choices)
        for number, (turn, tokens) in enumerate(zip(turns, texts, strict=True)):
            rows = slice(number * width, (number + 1) * width)
            readings = [self._weights.reading(turn, tokens, log_p) for log_p in read[rows][:-1]]
            prefixes[_PHOTO].readings[turn] = readings[-1]
            states, swaps = of_batch[rows], torch.tensor([each.score for each in readings])
            baseline = states[-1, -1] if self._connectors else None
            vision, language = prefixes[_PHOTO].vision, self._without_photo.get(turn)
            yield _one(states[-2], states[0], baseline, swaps, vision, language)

    def _continued(
        self, batch: list[Tokens], prefixes: list[Prefix], choices: Choices
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Each row's log-probabilities, and (rows, layers, dims) states."""
        if not prefixes[0].has_room_for(batch):
            raise InputError(
                f"A photo and a text are too long for {self._passes.name} to be looked into. "
                "Give it fewer pixels with --processor, or pass --no-inside."
            )
        end, caches = self._end or 0, [prefix.cache for prefix in prefixes]
        self._passes.offsets = prefixes[0].offsets
        places = _last_tokens(batch, end)
        cache, pasts = mixed_cache(caches, choices), pasts_of(self._layers, choices)
        with recording(self._layers, lambda _, output: self._hidden(output)[places]) as states:
            read = self._passes.go_on(batch, end, cache, pasts)
        return read, torch.stack(states, dim=1).float()

    def _by_plain_passes(self, image: Image.Image, other: Photo | None, turn: Turn) -> HiddenStates:
        with self._seeing() as vision:
            states = self._plain(image, turn)
        if other is None:
            return _one(states)
        with self._random_connectors.in_place():
            baseline = self._plain(image, turn)[-1] if self._connectors else None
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
        places = _last_tokens(batch, 0)
        self._passes.offsets = [None] * len(self._passes.offsets)
        with (
            without_logits(self._passes.head),
            recording(self._layers[-1:], lambda _, output: self._hidden(output)[places]) as states,
        ):
            self._passes.go_on(batch, 0, {})
        self._without_photo.update(zip(new, states[0].float(), strict=True))

    def _hidden(self, output: Any) -> Tensor:
        return states_in(output, self._passes.model)

    @contextmanager
    def _seeing(self) -> Iterator[list[Tensor]]:
        """Records the mean of what the vision tower hands to the main connector."""
        with recording(self._connectors[:1], lambda given, _: patches_of(given[0]).mean(0)) as seen:
            yield seen


def _by_photos(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    return ([*group] for _, group in itertools.groupby(pairs, lambda p: (p.photo, p.other)))


def _last_tokens(batch: Sequence[Tokens], start: int) -> tuple[Tensor, Tensor]:
    """Their rows and columns, in a pass that begins at that token."""
    return torch.arange(len(batch)), torch.tensor([tokens.stop - 1 - start for tokens in batch])


def _compared(inside: HiddenStates) -> Tensor:
    """(states, dims): one pairing's states at each layer, and its last one with no photo."""
    alone = [] if inside.language is None else [inside.language]
    return torch.from_numpy(np.vstack([inside.states[0], *alone]))


def _one(*fields: Tensor | None) -> HiddenStates:
    arrays: list[Any] = [None if part is None else devices.to_numpy(part)[None] for part in fields]
    return HiddenStates(*arrays)
