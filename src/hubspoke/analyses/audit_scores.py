"""An audit's scores: on each set, on average, and as paired differences."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hubspoke.analyses.foil import Predictions, Scored
from hubspoke.analyses.rows import difference_rows, score_rows
from hubspoke.measures.estimates import SHARE, Estimate, by_cluster
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.intervals import Margins
from hubspoke.models.blind_rules import RULES, folds_of
from hubspoke.runs.names import CHANCE, MEAN_OVER_PAIRS, MEAN_OVER_SETS, REVERSED
from hubspoke.runs.results import Row

_NO_THRESHOLD = "pairwise_accuracy", "ties", "auroc"


@dataclass(frozen=True)
class AuditScores:
    predictions: Predictions
    """A control's logits are NaN on the rows that it was not run on."""
    truths: Mapping[str, Truth]
    """Their clusters are numbered alike, since sets share photos."""
    models: Sequence[str]
    thresholded: Sequence[str]
    margin: float

    def table(self) -> Iterator[Row]:
        for key, logits in self.predictions.items():
            rows = ~np.isnan(logits[0])
            truth = self._truth(key.model, key.dataset).subset(rows)
            for metric, score in truth.scores(logits[:, rows]).items():
                if metric in _NO_THRESHOLD or key.model in self.thresholded:
                    label = Row("foil", key.model, None, key.dataset, key.condition, metric)
                    yield from score_rows(label, score)
        for model in (*self.models, *RULES):
            for name, average in self._averages(model).items():
                yield from score_rows(
                    Row("foil", model, None, name, None, "pairwise_accuracy"), average
                )

    def differences(self) -> Iterator[Row]:
        """A family is one comparison, made for every model on every set."""
        cases = list(itertools.product(self.models, self.truths))
        for control in ("shuffled_image", "additive"):
            controlled = [case for case in cases if Scored(*case, control) in self.predictions]
            gains = [self._gain(model, model, dataset, control) for model, dataset in controlled]
            yield from difference_rows(gains, margins=Margins(self.margin))
        for rival in (CHANCE, *RULES):
            gains = [self._gain(model, rival, dataset) for model, dataset in cases]
            yield from difference_rows(gains, margins=Margins(self.margin))
        for rule in RULES:
            wrong = [name for name in self.truths if self._score(rule, name).value < 0.5]
            gains = [self._gain(m, rule, name, REVERSED) for m, name in cases if name in wrong]
            yield from difference_rows(gains, margins=Margins(self.margin))
        rivals = list(itertools.combinations(self.models, 2))
        family = [self._gain(a, b, dataset) for a, b in rivals for dataset in self.truths]
        for a, b in rivals:
            for name, average in self._averages(a).items():
                label = Row("difference", a, b, name, None, "pairwise_accuracy")
                family.append((label, average - self._averages(b)[name]))
        yield from difference_rows(family)

    def _gain(
        self, model: str, rival: str, dataset: str, condition: str | None = None
    ) -> tuple[Row, Estimate]:
        label = Row(
            "difference", model, rival, dataset, condition, self.truths[dataset].main_metric
        )
        if rival == CHANCE:
            return label, self._score(model, dataset) - 0.5
        if rival != model:
            other = self._score(rival, dataset, reverse=condition == REVERSED)
            return label, self._score(model, dataset) - other
        plain, controlled = (self.predictions[Scored(model, dataset, c)] for c in (None, condition))
        rows = ~np.isnan(controlled[0])
        truth = self.truths[dataset].subset(rows)
        return label, truth.main_score(plain[:, rows]) - truth.main_score(controlled[:, rows])

    def _score(self, model: str, dataset: str, *, reverse: bool = False) -> Estimate:
        logits = self.predictions[Scored(model, dataset)]
        return self._truth(model, dataset).main_score(-logits if reverse else logits)

    def _truth(self, model: str, dataset: str) -> Truth:
        truth = self.truths[dataset]
        return replace(truth, folds=folds_of(truth.clusters)) if model in RULES else truth

    def _averages(self, model: str) -> dict[str, Estimate]:
        """Pairwise accuracy with each set weighing the same, and with each pair."""
        paired = {name: truth for name, truth in self.truths.items() if truth.is_paired}
        if len(paired) < 2:
            return {}
        wins = [
            truth.wins(self.predictions[Scored(model, name)])[0] for name, truth in paired.items()
        ]
        clusters = np.concatenate([truth.clusters[truth.pairs[1]] for truth in paired.values()])
        sizes, means = np.array([len(own) for own in wins]), np.array([own.mean() for own in wins])
        averages = {}
        for name, weights in (
            (MEAN_OVER_SETS, np.full(len(wins), 1 / len(wins))),
            (MEAN_OVER_PAIRS, sizes / sizes.sum()),
        ):
            influence = (np.concatenate(wins) - means.repeat(sizes)) * (weights / sizes).repeat(
                sizes
            )
            value, by_photo = np.array([weights @ means]), by_cluster(influence[None], clusters)
            averages[name] = Estimate(value, by_photo, len(clusters), SHARE)
        return averages
