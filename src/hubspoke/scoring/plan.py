"""The plan: all that each model will be asked, known before any of it is computed."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from hubspoke.cache.stages import frame_digest
from hubspoke.data.benchmark import Items
from hubspoke.files import digest
from hubspoke.measures.spaces import Integers
from hubspoke.models.cuts import first_alike
from hubspoke.models.model import Model
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.scoring.needs import Need, Needs, Prediction, SideTest
from hubspoke.scoring.occlusion import Subject


@dataclass(frozen=True)
class ModelToScore:
    card: ModelCard
    models: Sequence[Model]
    """One for each of its seeds, or one if it has none or its read-outs stand for them."""
    has_photo: bool = True
    """If not, each query is asked with no photo."""
    subjects: Sequence[Subject] = ()
    """The scores that are explained by maps."""
    only: Sequence[Need] | None = None
    """For a second training of a model: what is asked of it, in place of the analyses' needs."""
    advice: Sequence[str] = ()
    """The flags that would shorten its work."""


@dataclass(frozen=True)
class Step:
    """What one model is asked, under one seed."""

    entry: ModelToScore
    model: Model
    seed: int
    items: Items
    predictions: Sequence[Prediction]
    queries: Sequence[Query]
    side_tests: Sequence[SideTest] = ()
    places: Integers | None = None
    """If its model skips some sets, `items` lacks them, and this has its rows among the plan's."""

    def all_queries(self) -> Iterator[Query]:
        """Those behind its predictions and then the others, as the model gets them."""
        for prediction in self.predictions:
            for photos, texts in prediction.pairings():
                yield self.as_asked(Query(prediction.dataset, "score", photos, texts))
        yield from map(self.as_asked, self.queries)

    def as_asked(self, query: Query) -> Query:
        """Texts that the model reads as the same tokens become one, so that they tie exactly."""
        photos = query.photos if self.entry.has_photo else None
        texts = query.texts if self._alike is None else self._alike[query.texts]
        return replace(query, photos=photos, texts=texts)

    @cached_property
    def _alike(self) -> Integers | None:
        info = self.model.info
        return None if info.text_reader is None else first_alike(info, self.items)


@dataclass(frozen=True)
class ScoringPlan:
    items: Items
    steps: Sequence[Step]

    @cached_property
    def items_key(self) -> str:
        """Identifies the benchmarks' rows and photos."""
        items = self.items
        sets = [
            (name, benchmark.role, type(benchmark.shape).__name__, frame_digest(benchmark.rows))
            for name, benchmark in items.benchmarks.items()
        ]
        classes = [benchmark.class_texts for benchmark in items.benchmarks.values()]
        return digest(
            sets, classes, [photo.digest for photo in items.photos], items.photo_of.tolist()
        )


def make_plan(items: Items, models: Iterable[ModelToScore], needs: Sequence[Needs]) -> ScoringPlan:
    """What several analyses need is asked once."""
    steps, without = [], cache(items.without)
    for entry in models:
        if not (taken := without(frozenset(dict(entry.card.skipped)))).benchmarks:
            continue
        places = np.concatenate(list(map(items.rows_of, taken.benchmarks)))
        for model, seed in zip(entry.models, entry.card.seeds or [0], strict=False):
            step = _step(entry, model, seed, taken, needs)
            steps.append(step if taken is items else replace(step, places=places))
    return ScoringPlan(items, steps)


def _step(
    entry: ModelToScore, model: Model, seed: int, items: Items, needs: Sequence[Needs]
) -> Step:
    declared = itertools.chain.from_iterable(of(items, entry.card, seed) for of in needs)
    asked = list(declared if entry.only is None else entry.only)
    predictions = {(n.dataset, n.condition): n for n in asked if isinstance(n, Prediction)}
    queries = {need.name: need for need in asked if isinstance(need, Query)}
    tests = [_with_ties(need, model) for need in asked if isinstance(need, SideTest)]
    return Step(entry, model, seed, items, [*predictions.values()], [*queries.values()], tests)


def _with_ties(test: SideTest, model: Model) -> SideTest:
    """As in `Step.as_asked`, texts that the model reads as the same tokens become one."""
    texts = first_alike(model.info, test.items)[test.query.texts]
    return SideTest(test.items, replace(test.query, texts=texts))
