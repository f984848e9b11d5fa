"""A model that reads a photo and a text together, in a pass for each pairing."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.spoke import in_batches
from hubspoke.cache.store import KeepingStore, Work
from hubspoke.data.benchmark import Items
from hubspoke.data.images.photo import Photo
from hubspoke.files import digest
from hubspoke.measures.spaces import Integers
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.queries.query import Answer, Output, Query

_MOST_IN_A_SHARD, _FEWEST_IN_A_SHARD = 2048, 64
SCORING, _READING_LAYERS = "Scoring pairs", "Looking inside"


class Pair(NamedTuple):
    photo: Photo | None
    """None only for a generative model."""
    text: str
    is_question: bool = False
    other: Photo | None = None
    """The photo to swap in, when a model is looked into."""

    @property
    def image(self) -> Photo:
        assert self.photo is not None
        return self.photo


class TowerUse(NamedTuple):
    """What a model that keeps its vision tower's outputs has spent on that tower so far."""

    runs: int = 0
    seconds: float = 0
    room: int = 0
    """How many photos' outputs it keeps."""


def by_photo(pairs: Mapping[str, Pair]) -> Iterator[list[str]]:
    """A shard for each photo, so that it is encoded once and a kill loses no other."""
    for _, names in itertools.groupby(pairs, key=lambda name: pairs[name].photo):
        yield from in_batches(names, _MOST_IN_A_SHARD)


def by_few_photos(
    pairs: Mapping[str, Pair], fewest: int = _FEWEST_IN_A_SHARD
) -> Iterator[list[str]]:
    """Shards of whole photos. All but the last have at least `fewest` pairs."""
    shard: list[str] = []
    for names in by_photo(pairs):
        shard += names
        if len(shard) >= fewest:
            yield shard
            shard = []
    if shard:
        yield shard


def distinct_pairs(
    items: Items,
    photos: Integers | None,
    texts: Integers,
    others: Integers | None = None,
    *,
    as_requests: bool = False,
) -> tuple[dict[str, Pair], Integers]:
    """The distinct pairings by digest, photo by photo, and each pairing's place among them.

    The row -1 stands for no photo. `as_requests` takes each row's request in place of its text.
    """
    words, words_of = items.requests if as_requests else (items.texts, items.text_of)
    photo_of = np.append(items.photo_of, -1)
    seen, swapped = (
        np.full_like(texts, -1) if rows is None else photo_of[rows] for rows in (photos, others)
    )
    numbers = np.stack([seen, swapped, words_of[texts], items.is_question[texts]], axis=1)
    distinct, places = np.unique(numbers, axis=0, return_inverse=True)
    known, pairs = [*items.photos, None], {}
    for photo, other, text, asks in distinct.tolist():
        pair = Pair(known[photo], words[text], bool(asks), known[other])
        swap = [pair.other.digest] if pair.other else []
        pairs[digest(pair.photo and pair.photo.digest, pair.text, pair.is_question, *swap)] = pair
    return pairs, places.ravel()


def joined_pairs(
    items: Items, queries: Sequence[Query], *, as_requests: bool = False
) -> dict[str, Pair]:
    """The distinct pairings of all these queries, so that a photo is encoded once."""
    photos = [np.full_like(q.texts, -1) if q.photos is None else q.photos for q in queries]
    texts = np.concatenate([query.texts for query in queries])
    return distinct_pairs(items, np.concatenate(photos), texts, as_requests=as_requests)[0]


class PairScorer(Model):
    def __init__(
        self,
        scores: KeepingStore[Pair],
        layers: KeepingStore[Pair] | None,
        info: ModelInfo,
    ) -> None:
        """`scores` gives each pair its score, followed by any joint vector.

        `layers` gives each its `HiddenStates`, packed.
        """
        self._scores, self._layers = scores, layers
        self.info = replace(
            info,
            identity=scores.spoke.identity,
            description=info.description or "scores a photo and a text together",
            offers="layers" if layers else "scores",
            is_costly=True,
            text_reader=scores.spoke,
        )

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Pair]]:
        """The pairs that are looked into come first, so a model need keep only its first photos."""
        work, scored = [], []
        for query in queries:
            if query.output != "layers":
                scored.append(query)
            elif self._layers:
                pairs, _ = distinct_pairs(items, query.photos, query.texts, query.others)
                work.append(Work(self._layers, pairs, _READING_LAYERS))
        if scored:
            work.append(Work(self._scores, joined_pairs(items, scored), SCORING))
        return work

    def compute(self, items: Items, query: Query) -> Answer:
        pairs, places = distinct_pairs(items, query.photos, query.texts, query.others)
        if query.output != "layers":
            return self._answer(query.output, self._score_rows(pairs), places)
        if not self._layers:
            return {}
        packed = self._layers.vectors(pairs, description=_READING_LAYERS)
        return HiddenStates.unpacked(packed[places]).arrays()

    def close(self) -> None:
        for store in filter(None, (self._layers, self._scores)):
            store.release()

    def _score_rows(self, pairs: Mapping[str, Pair]) -> NDArray[np.float32]:
        return self._scores.vectors(pairs, description=SCORING)

    def _answer(self, output: Output, rows: NDArray[np.float32], places: Integers) -> Answer:
        """One output. `rows` has a row for each distinct pair, and `places` each pairing's row."""
        if output == "score":
            return {"score": rows[None, places, 0].astype(np.float64)}
        return {"joint": rows[places, 1:]} if output == "vectors" and rows.shape[1] > 1 else {}
