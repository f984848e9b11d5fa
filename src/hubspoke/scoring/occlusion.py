"""Which words and regions carry a score? Each is hidden in turn, and the map is then tested."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Edges, Masked, Photo
from hubspoke.files import stream
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.questions import Questions
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.model import Model
from hubspoke.runs.examples_file import thumbnail
from hubspoke.runs.explanations import Deletion, Explanation
from hubspoke.cache.store import Work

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
    """What is explained."""

    photo: Photo
    caption: str
    foil: str | None = None
    is_question: bool = False

    @property
    def words(self) -> list[str]:
        return _WORD.findall(self.caption)

    def each_hidden(self) -> tuple[list[_Input], list[_Input]]:
        """For the maps, a region is painted grey and a word is left out."""
        regions = [(Masked(self.photo, (own,)), self.caption) for own in _REGIONS]
        words = (self._replaced([place], "") or _STAND_IN for place in range(len(self.words)))
        return list(regions), [(self.photo, own) for own in words]

    def regions_deleted(self, order: Integers) -> list[_Input]:
        """For the test they are blurred, so that a model which only dislikes grey fails."""
        hidden = (tuple(_REGIONS[own] for own in sorted(order[:count])) for count in _REMOVED)
        return [(Masked(self.photo, own, is_blurred=True), self.caption) for own in hidden]

    def words_deleted(self, order: Integers) -> list[_Input]:
        counts = (count for count in _REMOVED if count < len(order))
        return [(self.photo, self._replaced(order[:n].tolist(), _STAND_IN)) for n in counts]

    def _replaced(self, places: Sequence[int], by: str) -> str:
        number = itertools.count()
        text = _WORD.sub(lambda word: by if next(number) in places else word[0], self.caption)
        return text if by else " ".join(text.split())


def explain(name: str, model: Model, subject: Subject) -> Explanation:
    """A model with several prompts is explained under their mean."""
    (score,), *maps, random_regions, random_words = _scores(model, subject, _first_inputs(subject))
    regions, words = (score - own for own in maps)
    region_order, word_order = (np.argsort(-own, kind="stable") for own in (regions, words))
    deleted = subject.regions_deleted(region_order), subject.words_deleted(word_order)
    own_regions, own_words = _scores(model, subject, deleted)

    def tested(own: Floats, random: Floats) -> Deletion:
        by_order = score - random.reshape(-1, len(own)).mean(axis=1)
        return Deletion(loss=score - own.mean(), random_losses=by_order.tolist())

    return Explanation(
        model=name,
        caption=subject.caption,
        foil=subject.foil,
        score=score - (model.threshold if subject.foil is None else 0),
        words=list(zip(subject.words, words.tolist(), strict=True)),
        regions=regions.reshape(_SIDE, _SIDE).tolist(),
        words_test=tested(own_words, random_words) if len(own_words) else None,
        regions_test=tested(own_regions, random_regions),
        thumbnail=thumbnail(subject.photo.open()),
    )


def explaining_work(model: Model, subject: Subject) -> Sequence[Work[Any]]:
    """All of it but the few inputs that depend on the maps."""
    items = _as_items(subject, [own for part in _first_inputs(subject) for own in part])
    rows = np.arange(len(items.photo_of))
    return model.work(items, rows, rows)


def _first_inputs(subject: Subject) -> list[list[_Input]]:
    """The subject, its two maps, and the two deletion tests in random orders."""
    return [
        [(subject.photo, subject.caption)],
        *subject.each_hidden(),
        [own for order in _orders(len(_REGIONS)) for own in subject.regions_deleted(order)],
        [own for order in _orders(len(subject.words)) for own in subject.words_deleted(order)],
    ]


def _orders(parts: int) -> list[Integers]:
    """Turns of one random order, so that no two start with the same part."""
    order = np.random.default_rng(stream("deletion")).permutation(parts)
    turns = min(parts, _ORDERS)
    return [np.roll(order, turn * parts // turns) for turn in range(turns)]


def _scores(model: Model, subject: Subject, parts: Sequence[list[_Input]]) -> list[Floats]:
    """Each input's score, minus that of the foil on the same photo if there is one."""
    items = _as_items(subject, [own for part in parts for own in part])
    rows = np.arange(len(items.photo_of))
    scores = -model.on(items).unshifted_logits(rows, rows).mean(axis=0)
    if subject.foil is not None:
        scores = scores[::2] - scores[1::2]
    return np.split(scores, np.cumsum([len(part) for part in parts[:-1]]))


def _as_items(subject: Subject, inputs: Sequence[_Input]) -> Items:
    texts = [] if subject.foil is None else [subject.foil]
    rows = [(photo.digest, own) for photo, text in inputs for own in (text, *texts)]
    table = pl.DataFrame(rows, ["photo", "caption"], orient="row").with_columns(
        foiled=False, pair=pl.lit(None, pl.Int64), cluster=pl.lit("")
    )
    photos = {photo.digest: photo for photo, _ in inputs}
    return Items(
        [Benchmark("", table, photos, kind=Questions if subject.is_question else Labelled)]
    )
