"""The controls of a benchmark: shuffled photos, shuffled texts and the additive projection."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.files import stream
from hubspoke.measures.interventions import (
    Pairings,
    additive_pairings,
    additive_projection,
    one_of_each,
    rows_of_other_photos,
)
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.runs.cards import Budget
from hubspoke.runs.names import ADDITIVE, SHUFFLED_IMAGE, SHUFFLED_TEXT
from hubspoke.scoring.needs import Prediction

_FEWEST_CLUSTERS = 3


def controls(items: Items, benchmark: Benchmark, budget: Budget, *, seed: int) -> list[Prediction]:
    """Each has NaN outside the budget's sample. A seed gives all models the same draws."""
    shape, name = benchmark.shape, benchmark.name
    chosen = np.ones(len(shape.foiled), bool)
    if budget.items:
        chosen = shape.sample(budget.items, np.random.default_rng(stream("sample")))
    if len(np.unique(shape.clusters[chosen])) < _FEWEST_CLUSTERS:
        return []
    sample = _Sample(shape, items.rows_of(name), chosen, budget.references, seed)
    return [
        Prediction(name, SHUFFLED_IMAGE, sample.with_other_photos, sample.spread),
        Prediction(name, SHUFFLED_TEXT, sample.with_other_texts, sample.spread),
        Prediction(name, ADDITIVE, sample.with_references, sample.projected),
    ]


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
        """The sample's logits, each at its row of the whole benchmark."""
        sampled = next(logits)
        whole = np.full((len(sampled), len(self.rows)), np.nan)
        whole[:, self.chosen] = sampled
        return whole

    @cached_property
    def _draws(self) -> tuple[Integers, Integers, Integers, Integers]:
        """In the sample: each row's other photo and text, the references, and the clusters."""
        shape = self.shape.subset(self.chosen)
        clusters, rng = shape.clusters, np.random.default_rng(stream("controls", self.seed))
        photos, texts = (rows_of_other_photos(clusters, rng)[first] for first in shape.leaders())
        return photos, texts, one_of_each(clusters, self.references, rng), clusters
