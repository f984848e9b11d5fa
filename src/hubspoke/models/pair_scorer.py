"""A model that reads a photo and a text together, in a pass for each pairing."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.data.images.photo import Photo
from hubspoke.files import digest
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.thresholds import shifted
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.models.model import Bound, Model
from hubspoke.cache.spoke import in_batches
from hubspoke.spokes.tokens import kept_tokens_of
from hubspoke.spokes.tokens import too_long_for
from hubspoke.cache.store import FeatureStore, Store, Work

_MOST_IN_A_SHARD, _FEWEST_IN_A_SHARD = 2048, 64
_LOOKING = "Looking inside"


class Pair(NamedTuple):
    photo: Photo | None
    """None only for the blind baseline of a generative model."""
    text: str
    is_question: bool = False
    other: Photo | None = None
    """The photo to swap in, when a model is looked into."""

    @property
    def image(self) -> Photo:
        assert self.photo is not None
        return self.photo


def by_photo(pairs: Mapping[str, Pair]) -> Iterator[list[str]]:
    """A shard for each photo, so that it is encoded once and a kill loses no other."""
    for _, names in itertools.groupby(pairs, key=lambda name: pairs[name].photo):
        yield from in_batches(names, _MOST_IN_A_SHARD)


def by_few_photos(pairs: Mapping[str, Pair]) -> Iterator[list[str]]:
    """Shards of whole photos, for a model that is quick with one."""
    shard: list[str] = []
    for names in by_photo(pairs):
        shard += names
        if len(shard) >= _FEWEST_IN_A_SHARD:
            yield shard
            shard = []
    if shard:
        yield shard


def distinct_pairs(
    items: Items, photos: Integers | None, texts: Integers, others: Integers | None = None
) -> tuple[dict[str, Pair], Integers]:
    """The distinct pairings by digest, photo by photo, and each pairing's place among them."""
    seen, swapped = (
        np.full_like(texts, -1) if own is None else items.photo_of[own] for own in (photos, others)
    )
    numbers = np.stack([seen, swapped, items.text_of[texts], items.is_question[texts]], axis=1)
    distinct, places = np.unique(numbers, axis=0, return_inverse=True)
    known, pairs = [*items.photos, None], {}
    for photo, other, text, asks in distinct.tolist():
        pair = Pair(known[photo], items.texts[text], bool(asks), known[other])
        swap = [pair.other.digest] if pair.other else []
        pairs[digest(pair.photo and pair.photo.digest, pair.text, pair.is_question, *swap)] = pair
    return pairs, places.ravel()


class Pairings:
    """A store's outputs for pairings of rows. What it gave last is not computed again."""

    def __init__(self, store: Store[Pair], items: Items, *, has_photo: bool = True) -> None:
        self._store, self._items, self._has_photo = store, items, has_photo
        self._rows: dict[str, int] = {}
        self._outputs = np.empty((0, 0), np.float32)

    def outputs(self, photos: Integers, texts: Integers) -> tuple[NDArray[np.float32], Integers]:
        """A matrix, and each pairing's row in it."""
        pairs, places = distinct_pairs(self._items, photos if self._has_photo else None, texts)
        if not pairs.keys() <= self._rows.keys():
            self._outputs = self._store.vectors(pairs, description="Scoring pairs")
            self._rows = {name: row for row, name in enumerate(pairs)}
        return self._outputs, np.array([self._rows[name] for name in pairs], np.int64)[places]

    def forget(self) -> None:
        self._rows, self._outputs = {}, self._outputs[:0].copy()


class Layers:
    """What a model shows of its inside, from a store of packed `HiddenStates`s."""

    def __init__(self, store: Store[Pair], items: Items) -> None:
        self._store, self._items = store, items
        self._unstored: dict[str, NDArray[np.float32]] = {}

    def work(self, photos: Integers, texts: Integers, others: Integers | None) -> Work[Pair]:
        return Work(self._store, distinct_pairs(self._items, photos, texts, others)[0], _LOOKING)

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        pairs, places = distinct_pairs(self._items, photos, texts, others)
        if (rows := self._unstored.get(key := digest(list(pairs)))) is None:
            rows = self._store.vectors(pairs, description=_LOOKING)
            if not isinstance(self._store, FeatureStore):
                self._unstored[key] = rows
        return HiddenStates.unpacked(rows[places])


class PairScorer(Model):
    description = "scores a photo and a text together"
    is_costly = True

    def __init__(
        self,
        store: Store[Pair],
        *,
        threshold: float | None,
        key: str | None,
        has_joint: bool,
        free_weights: Callable[[], None] = lambda: None,
        layers: Store[Pair] | None = None,
    ) -> None:
        """The store gives each pair its score, followed by its joint vector if it `has_joint`."""
        self.store, self.threshold, self.has_joint = store, threshold or 0, has_joint
        self.identity, self.key = store.spoke.identity, key
        self.has_threshold, self.free_weights = threshold is not None, free_weights
        self.layers, self.offers = layers, "layers" if layers else "scores"

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return too_long_for(self.store.spoke, texts)

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        return kept_tokens_of(self.store.spoke, texts)

    def work(self, items: Items, photos: Integers, texts: Integers) -> Sequence[Work[Pair]]:
        return [Work(self.store, distinct_pairs(items, photos, texts)[0], "Scoring pairs")]

    def inside_work(
        self, items: Items, photos: Integers, texts: Integers, others: Integers | None
    ) -> Sequence[Work[Pair]]:
        return [Layers(self.layers, items).work(photos, texts, others)] if self.layers else []

    def on(self, items: Items) -> Bound:
        layers = Layers(self.layers, items) if self.layers else None
        return _Scores(self, Pairings(self.store, items), layers)


class _Scores(Bound):
    def __init__(self, model: PairScorer, pairings: Pairings, layers: Layers | None) -> None:
        self._model, self._pairings, self._layers = model, pairings, layers

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        assert self._layers is not None
        return self._layers.inside(photos, texts, others)

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        return shifted(self.unshifted_logits(photos, texts), self._model.threshold)

    def unshifted_logits(self, photos: Integers, texts: Integers) -> Floats:
        outputs, places = self._pairings.outputs(photos, texts)
        return 0 - outputs[None, places, 0].astype(np.float64)

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        if not self._model.has_joint:
            return {}
        outputs, places = self._pairings.outputs(photos, texts)
        return {"joint": outputs[places, 1:]}

    def release(self) -> None:
        self._pairings.forget()
        self._model.free_weights()
