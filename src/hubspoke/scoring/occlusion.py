"""Which words and regions carry a score? Each is hidden in turn, and the map is then tested."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hubspoke.cache.store import Work
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Edges, Masked, Photo
from hubspoke.files import stream
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.questions import Questions
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.model import Model
from hubspoke.queries.query import Query
from hubspoke.runs.examples_file import thumbnail
from hubspoke.runs.explanations import Deletion, Explanation

_SIDE, _ORDERS = 4, 8
_REMOVED = 1, 2, 4
"""How many parts the deletion test removes, in turn."""
# Chinese and Japanese have no spaces, so each of their characters is a word here.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")
_STAND_IN = "something"
_REGIONS: list[Edges] = [
    (column / _SIDE, row / _SIDE, (column + 1) / _SIDE, (row + 1) / _SIDE)
    for row, column in itertools.product(range(_SIDE), repeat=2)
]
_Input = tuple[Photo, str]


@dataclass(frozen=True)
class Subject:
    """The photo and caption whose score is explained, or whose margin over a foil is."""

    photo: Photo
    caption: str
    foil: str | None = None
    is_question: bool = False

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.caption)

    def each_hidden(self) -> tuple[list[_Input], list[_Input]]:
        """Returns the maps' inputs: one with each region grey, and one with each word left out."""
        regions = [(Masked(self.photo, (edges,)), self.caption) for edges in _REGIONS]
        words = (self._replaced([place], "") or _STAND_IN for place in range(len(self.words)))
        return list(regions), [(self.photo, text) for text in words]

    def regions_deleted(self, order: Integers) -> list[_Input]:
        """Returns the deletion test's inputs, with the first regions of `order` blurred.

        They are not painted grey, so that a model which only dislikes grey fails the test.
        """
        hidden = (tuple(_REGIONS[place] for place in sorted(order[:count])) for count in _REMOVED)
        return [(Masked(self.photo, edges, is_blurred=True), self.caption) for edges in hidden]

    def words_deleted(self, order: Integers) -> list[_Input]:
        counts = (count for count in _REMOVED if count < len(order))
        return [(self.photo, self._replaced(order[:n].tolist(), _STAND_IN)) for n in counts]

    def _replaced(self, places: Sequence[int], by: str) -> str:
        number = itertools.count()
        text = _WORD.sub(lambda word: by if next(number) in places else word[0], self.caption)
        return text if by else " ".join(text.split())


def explain(name: str, model: Model, subject: Subject) -> Explanation:
    """Returns the maps of words and regions, with their tests. Several prompts are averaged."""
    (score,), *maps, random_regions, random_words = _scores(model, subject, _first_inputs(subject))
    regions, words = (score - hidden for hidden in maps)
    top_regions, top_words = _scores(model, subject, _deleted(subject, regions, words))

    def tested(top: Floats, random: Floats) -> Deletion:
        by_order = score - random.reshape(-1, len(top)).mean(axis=1)
        return Deletion(loss=score - top.mean(), random_losses=by_order.tolist())

    return Explanation(
        model=name,
        caption=subject.caption,
        foil=subject.foil,
        score=score - ((model.info.threshold or 0) if subject.foil is None else 0),
        words=list(zip(subject.words, words.tolist(), strict=True)),
        regions=regions.reshape(_SIDE, _SIDE).tolist(),
        words_test=tested(top_words, random_words) if len(top_words) else None,
        regions_test=tested(top_regions, random_regions),
        thumbnail=thumbnail(subject.photo.open()),
    )


def map_work(model: Model, subject: Subject) -> Sequence[Work[Any]]:
    """Returns the first work of `explain`: all but the few inputs that depend on the maps."""
    items, query = _query(subject, _first_inputs(subject))
    return model.inputs(items, [query])


def deletion_work(model: Model, subject: Subject, *, is_guess: bool = False) -> Sequence[Work[Any]]:
    """Returns the work of `explain` that depends on the maps.

    With `is_guess`, no map is computed, and both are taken as flat.
    """
    regions, words = np.zeros(len(_REGIONS)), np.zeros(len(subject.words))
    if not is_guess:
        (score,), *maps, _, _ = _scores(model, subject, _first_inputs(subject))
        regions, words = (score - hidden for hidden in maps)
    items, query = _query(subject, _deleted(subject, regions, words))
    return model.inputs(items, [query])


def _deleted(subject: Subject, regions: Floats, words: Floats) -> list[list[_Input]]:
    """The subject without the top parts of each map."""
    region_order, word_order = (np.argsort(-losses, kind="stable") for losses in (regions, words))
    return [subject.regions_deleted(region_order), subject.words_deleted(word_order)]


def _first_inputs(subject: Subject) -> list[list[_Input]]:
    """The subject, its two maps, and the two deletion tests in random orders."""
    return [
        [(subject.photo, subject.caption)],
        *subject.each_hidden(),
        [deleted for order in _orders(len(_REGIONS)) for deleted in subject.regions_deleted(order)],
        [
            deleted
            for order in _orders(len(subject.words))
            for deleted in subject.words_deleted(order)
        ],
    ]


def _orders(parts: int) -> list[Integers]:
    """Returns rotations of one random order, so that no two start with the same part."""
    order = np.random.default_rng(stream("deletion")).permutation(parts)
    turns = min(parts, _ORDERS)
    return [np.roll(order, turn * parts // turns) for turn in range(turns)]


def _scores(model: Model, subject: Subject, parts: Sequence[list[_Input]]) -> list[Floats]:
    """Each input's score, minus that of the foil on the same photo if there is one."""
    scores = model.compute(*_query(subject, parts))["score"].mean(axis=0)
    if subject.foil is not None:
        scores = scores[::2] - scores[1::2]
    return np.split(scores, np.cumsum([len(part) for part in parts[:-1]]))


def _query(subject: Subject, parts: Sequence[list[_Input]]) -> tuple[Items, Query]:
    inputs = list(itertools.chain.from_iterable(parts))
    texts = [] if subject.foil is None else [subject.foil]
    rows = [(photo.digest, scored) for photo, text in inputs for scored in (text, *texts)]
    table = pl.DataFrame(rows, ["photo", "caption"], orient="row").with_columns(
        foiled=False, pair=pl.lit(None, pl.Int64), cluster=pl.lit("")
    )
    photos = {photo.digest: photo for photo, _ in inputs}
    kind, every = Questions if subject.is_question else Labelled, np.arange(len(rows))
    return Items([Benchmark("", table, photos, kind=kind)]), Query("map", "score", every, every)
