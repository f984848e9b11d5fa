"""What an analysis measures: a run's benchmarks, and its models' outputs on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.folds import folds_of
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats
from hubspoke.queries.query import Answer
from hubspoke.runs.cards import Cards, ModelCard
from hubspoke.runs.names import REVERSED
from hubspoke.runs.results import Row
from hubspoke.scoring.needs import Answers, PredictionKey, Predictions


@dataclass(frozen=True)
class ModelOutputs:
    cards: Cards
    items: Items
    predictions: Predictions
    answers: Answers
    counts: Sequence[Row]
    """What the job counted in its data."""
    margin: float
    study: StudyOutputs | None
    _scores: dict[object, dict[str, Estimate]] = field(default_factory=dict)

    @property
    def of_study(self) -> StudyOutputs:
        assert self.study is not None
        return self.study

    def answer(self, model: str, query: str, seed: int = 0) -> Answer:
        """A model's answer to a query that the analysis has declared, under its nth seed."""
        return self.answers[model, query][seed]()

    def shape(self, dataset: str) -> Shape:
        return self.items.benchmarks[dataset].shape

    def cases(self, models: Iterable[ModelCard]) -> Iterator[tuple[ModelCard, Benchmark]]:
        """Each of these models with each judged set that it can be asked."""
        return ((card, s) for card in models for s in self.items.judged if card.takes(s.name))

    def scores(
        self, key: PredictionKey, *, beside: PredictionKey | None = None
    ) -> dict[str, Estimate]:
        """Returns every metric of `key`, on the rows that both `key` and `beside` have scored."""
        logits = self._logits(key)
        rows = ~np.isnan(logits[0] + self._logits(beside or key)[0])
        entry = key, None if rows.all() else beside
        if entry not in self._scores:
            self._scores[entry] = self._shape_of(key, rows).scores(logits[:, rows])
        return self._scores[entry]

    def main_score(self, key: PredictionKey) -> Estimate:
        """Returns only the one of `scores` that verdicts rest on."""
        logits = self._logits(key)
        rows = ~np.isnan(logits[0])
        return self._shape_of(key, rows).main_score(logits[:, rows])

    def _shape_of(self, key: PredictionKey, rows: NDArray[np.bool_]) -> Shape:
        shape = self.shape(key.dataset)
        if self.cards.model(key.model).is_cross_fitted:
            shape = replace(shape, folds=folds_of(shape.clusters))
        return shape if rows.all() else shape.subset(rows)

    def _logits(self, key: PredictionKey) -> Floats:
        if key.condition == REVERSED:
            return -self.predictions[key._replace(condition=None)]
        return self.predictions[key]
