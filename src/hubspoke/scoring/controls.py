"""The controls of a benchmark: shuffled photos, shuffled texts and the additive projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.files import stream
from hubspoke.measures.interventions import (
    Pairings,
    one_of_each,
    rows_of_other_photos,
)
from hubspoke.measures.projection import additive_pairings, additive_projection
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.grid import Grid
from hubspoke.measures.shapes.shape import IN_GALLERIES, Shape
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.runs.cards import Budget
from hubspoke.runs.names import ADDITIVE, SHUFFLED_IMAGE, SHUFFLED_TEXT
from hubspoke.scoring.few_passes import (
    Partners,
    first_items,
    is_shared_within_items,
    projected_within_groups,
    spread,
)
from hubspoke.scoring.needs import Prediction, plain_prediction

_FEWEST_CLUSTERS = 3
_CHECKED = 20
"""The items on which a costly model gets the shuffle that no verdict rests on."""


def controls(items: Items, benchmark: Benchmark, budget: Budget, *, seed: int) -> list[Prediction]:
    """Each has NaN outside the budget's sample. A seed gives all models the same draws."""
    shape, name = benchmark.shape, benchmark.name
    if shape.asks in IN_GALLERIES or len(np.unique(shape.clusters)) < _FEWEST_CLUSTERS:
        return []
    if budget.partners and (few := _with_few_passes(items, benchmark, budget, seed=seed)):
        return few
    chosen = shape.main_rows
    if budget.items:
        chosen = shape.sample(budget.items, np.random.default_rng(stream("sample")))
    if len(np.unique(shape.clusters[chosen])) < _FEWEST_CLUSTERS:
        return []
    sample = _Sample(shape, items.rows_of(name), chosen, budget.references, seed)
    photos = Prediction(name, SHUFFLED_IMAGE, sample.with_other_photos, sample.spread)
    if budget.is_sparing or shape.asks == "open":
        return [photos]
    return [
        photos,
        Prediction(name, SHUFFLED_TEXT, sample.with_other_texts, sample.spread),
        Prediction(name, ADDITIVE, sample.with_references, sample.projected),
    ]


def _with_few_passes(
    items: Items, benchmark: Benchmark, budget: Budget, *, seed: int
) -> list[Prediction]:
    """A costly model's controls. Empty if the set has no items whose rows share an input."""
    shape, name, rows = benchmark.shape, benchmark.name, items.rows_of(benchmark.name)
    if isinstance(shape, Grid):  # Either shuffle could only give one half, so neither is made.
        plain = plain_prediction(items, name, ADDITIVE)
        return [replace(plain, combine=projected_within_groups)]
    if isinstance(shape, Labelled) or not (budget.items and budget.partners):
        return []
    has_one_photo, has_one_text = (
        is_shared_within_items(inputs[rows], shape.item_of_rows())
        for inputs in (items.photo_of, items.text_of)
    )
    chosen, few = (first_items(benchmark, n) for n in (budget.items, min(budget.items, _CHECKED)))
    if not (has_one_photo or has_one_text) or len(set(shape.clusters[few])) <= budget.partners:
        return []
    partners = Partners(benchmark, rows, chosen, budget.partners, replaces_photos=has_one_photo)
    check = _Sample(shape, rows, few, budget.references, seed)
    if has_one_photo:
        shuffle = Prediction(name, SHUFFLED_IMAGE, partners.with_first, partners.spread)
        other = Prediction(name, SHUFFLED_TEXT, check.with_other_texts, check.spread)
    else:
        shuffle = Prediction(name, SHUFFLED_TEXT, partners.with_first, partners.spread)
        other = Prediction(name, SHUFFLED_IMAGE, check.with_other_photos, check.spread)
    if shape.asks == "open":  # A written answer has no score to project.
        return [shuffle]
    projection = Prediction(name, ADDITIVE, partners.plain_and_with_each, partners.projected)
    # One pass gives all of a question's options, so they cannot be shuffled one by one.
    is_checked = not budget.is_sparing and shape.asks != "choice"
    return [shuffle, other, projection] if is_checked else [shuffle, projection]


@dataclass(frozen=True)
class _Sample:
    """The rows of a benchmark that get the controls."""

    shape: Shape
    rows: Integers
    """All of the benchmark's, among the items."""
    chosen: NDArray[np.bool_]
    references: int
    seed: int

    def with_other_photos(self) -> list[Pairings]:
        rows = self.rows[self.chosen]
        return [(rows[self._draws[0]], rows)]

    def with_other_texts(self) -> list[Pairings]:
        rows = self.rows[self.chosen]
        return [(rows, rows[self._draws[1]])]

    def with_references(self) -> Iterator[Pairings]:
        rows = self.rows[self.chosen]
        for photos, texts in additive_pairings(len(rows), self._draws[2]):
            yield rows[photos], rows[texts]

    def projected(self, logits: Iterator[Floats]) -> Floats:
        _, _, references, clusters = self._draws
        return self.spread(iter([additive_projection(logits, clusters, references)]))

    def spread(self, logits: Iterator[Floats]) -> Floats:
        return spread(next(logits), self.chosen)

    @cached_property
    def _draws(self) -> tuple[Integers, Integers, Integers, Integers]:
        """In the sample: each row's other photo and text, the references, and the clusters."""
        shape = self.shape.subset(self.chosen)
        clusters, rng = shape.clusters, np.random.default_rng(stream("controls", self.seed))
        photos, texts = (rows_of_other_photos(clusters, rng)[first] for first in shape.leaders())
        return photos, texts, one_of_each(clusters, self.references, rng), clusters
