"""What an analysis measures: a run's models and benchmarks, and the models' predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hubspoke.data.benchmark import Items
from hubspoke.data.records import Box, RetrievalSet
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.folds import folds_of
from hubspoke.models.model import Bound
from hubspoke.runs.cards import Cards
from hubspoke.runs.names import REVERSED
from hubspoke.runs.results import Row
from hubspoke.cache.stages import Arrays
from hubspoke.spokes.features import Features, Lookup

if TYPE_CHECKING:
    from hubspoke.models.frozen_hub import HubWeights


class PredictionKey(NamedTuple):
    model: str
    dataset: str
    condition: str | None = None


Predictions = Mapping[PredictionKey, Floats]
"""(seeds, rows) logits. A model with no seeds has one line. A row that was not scored is NaN."""


@dataclass(frozen=True)
class StudyOutputs:
    """What only a job that trains its hubs knows."""

    key: str
    """Identifies all of it."""
    seeds: Sequence[int]
    hubs: Mapping[str, Sequence["HubWeights"]]
    """For each judged model, and each seed."""
    redrawn: Mapping[str, Sequence["HubWeights"]]
    """For each hub, and each seed: random weights from another draw."""
    outputs: Mapping[str, Sequence[Arrays]]
    """What each trained model's stages gave, for each seed."""
    retrained_outputs: Mapping[str, Sequence[Arrays]]
    training_clusters: Integers
    """Of the foil set's training rows."""
    tasks: Mapping[str, RetrievalSet]
    clusters: Mapping[str, str]
    """Of each photo."""
    vision: Features[str | Box]
    language: Features[str]
    """The vectors of the tasks' inputs."""
    density_items: int
    originals: tuple[Lookup, Lookup]
    """The spokes' vectors for true test captions, each of another cluster."""
    category_names: Sequence[str]
    categories: tuple[Lookup, Lookup] | None
    """Each category's mean image vector, and its name's vector."""


@dataclass(frozen=True)
class ModelOutputs:
    cards: Cards
    items: Items
    models: Mapping[str, Sequence[Bound]]
    """For each seed, on the rows of `items`. Release one after use."""
    predictions: Predictions
    counts: Sequence[Row]
    """What the job counted in its data."""
    margin: float
    study: StudyOutputs | None
    _scores: dict[object, dict[str, Estimate]] = field(default_factory=dict)

    @property
    def of_study(self) -> StudyOutputs:
        assert self.study is not None
        return self.study

    def shape(self, dataset: str) -> Shape:
        return self.items.benchmarks[dataset].shape

    def scores(self, key: PredictionKey, *, beside: PredictionKey | None = None) -> dict[str, Estimate]:
        """Every metric, on the rows that were scored here and in `beside`."""
        logits = self._logits(key)
        rows = ~np.isnan(logits[0] + self._logits(beside or key)[0])
        entry = key, None if rows.all() else beside
        if entry not in self._scores:
            shape = self.shape(key.dataset)
            if self.cards.model(key.model).is_cross_fitted:
                shape = replace(shape, folds=folds_of(shape.clusters))
            own = shape if rows.all() else shape.subset(rows)
            self._scores[entry] = own.scores(logits[:, rows])
        return self._scores[entry]

    def _logits(self, key: PredictionKey) -> Floats:
        if key.condition == REVERSED:
            return -self.predictions[key._replace(condition=None)]
        return self.predictions[key]
