"""How fast a probe learns on a frozen hub: Figures 3a and 3b, and description length."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hubspoke.analyses.rows import difference_rows, score_rows
from hubspoke.measures.estimates import mean_of, over_seeds
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.runs.names import hub_of, model_name
from hubspoke.runs.results import Row

_NEAR_BEST = 0.01


@dataclass(frozen=True)
class Curve:
    steps: Integers
    logits: Floats
    """(steps, seeds, test rows)"""


def curves(
    model: str, by_epoch: Curve, by_size: Curve, truth: Truth, seeds: Sequence[int]
) -> Iterator[Row]:
    """Test accuracy at each step, and the first step that comes within a point of the best."""
    for analysis, curve, needed in (
        ("learning_curve", by_epoch, "epochs_needed"),
        ("data_size", by_size, "captions_needed"),
    ):
        label = Row(analysis, model, dataset="foil", metric="accuracy")
        scores = [truth.accuracy(logits) for logits in curve.logits]
        for step, score in zip(curve.steps, scores, strict=True):
            yield from score_rows(label._replace(step=float(step)), score, seeds)
        accuracy = np.stack([score.values for score in scores])
        first = curve.steps[(accuracy >= accuracy.max(axis=0) - _NEAR_BEST).argmax(axis=0)]
        label = Row("transfer", model, dataset="foil", metric=needed)
        for row in score_rows(label, over_seeds(first, len(truth.foiled)), seeds):
            yield _within(row, float(curve.steps[0]), float(curve.steps[-1]))


def description_length(
    bits: Mapping[str, Floats], clusters: Integers, seeds: Sequence[int]
) -> Iterator[Row]:
    """From the (seeds, training rows) cost of each label. A uniform code costs one bit a row."""
    costs = {model: mean_of(own, clusters) for model, own in bits.items()}
    families: dict[str, list[str]] = {}
    for model, cost in costs.items():
        label = Row("transfer", model, dataset="foil")
        yield from score_rows(label._replace(metric="bits"), cost.times(cost.n), seeds)
        yield from score_rows(label._replace(metric="compression"), cost.inverse(), seeds)
        if model != (random := model_name(hub_of(model), "random")):
            families.setdefault(random, []).append(model)
    for random, models in families.items():
        label = Row("difference", versus=random, dataset="foil", metric="compression")
        baseline = costs[random].inverse()
        yield from difference_rows(
            [(label._replace(model=model), costs[model].inverse() - baseline) for model in models]
        )


def _within(row: Row, least: float, most: float) -> Row:
    if row.low is None or row.high is None:
        return row
    return row._replace(low=max(row.low, least), high=min(row.high, most))
