"""Table 2 with its controls, Figure 3c, and the breakdown by foiled word."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logit

from hubspoke.analyses.rows import score_rows
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.spaces import Floats
from hubspoke.models.blind_rules import RULES
from hubspoke.runs.results import Row

_THRESHOLDS = [step / 100 for step in range(50, 71)]
_MOST_PARTS = 100


class Scored(NamedTuple):
    model: str
    dataset: str = "foil"
    condition: str | None = None


Predictions = Mapping[Scored, Floats]
"""(seeds, test rows) logits. A rule has no seed, and one row."""


def table(
    predictions: Predictions, truths: Mapping[str, Truth], seeds: Sequence[int]
) -> Iterator[Row]:
    for (model, dataset, condition), logits in predictions.items():
        for metric, score in truths[dataset].scores(logits).items():
            label = Row("foil", model, None, dataset, condition, metric)
            yield from score_rows(label, score, () if model in RULES else seeds)


def confidence(predictions: Predictions, truth: Truth, seeds: Sequence[int]) -> Iterator[Row]:
    """Accuracy as the threshold on P(foil) rises, and the mean of that curve."""
    for model, logits in _plain(predictions):
        if model in RULES:
            continue
        label = Row("confidence", model, dataset="foil", metric="accuracy")
        total = np.zeros_like(logits)
        for threshold in _THRESHOLDS:
            shifted = logits - logit(threshold)
            total += truth.correct(shifted)
            yield from score_rows(label._replace(step=threshold), truth.accuracy(shifted), seeds)
        mean = mean_of(total / len(_THRESHOLDS), truth.clusters, is_share=True)
        yield from score_rows(label._replace(metric="mean_accuracy"), mean, seeds)


def breakdown(predictions: Predictions, truth: Truth, test: pl.DataFrame) -> Iterator[Row]:
    """The score for each foiled word and each group, the most frequent first."""
    for column in ("word", "group"):
        counts = test[column].drop_nulls().value_counts(name="rows")
        for part in counts.sort("rows", column, descending=[True, False])[column][:_MOST_PARTS]:
            rows = (test[column] == part).fill_null(False).to_numpy()
            own = truth.subset(rows)
            metric = "pairwise_accuracy" if own.is_paired else "accuracy"
            for model, logits in _plain(predictions):
                score = (own.pairwise_accuracy if own.is_paired else own.accuracy)(logits[:, rows])
                label = Row(f"foil_by_{column}", model, None, "foil", part, metric)
                yield from score_rows(label, score)


def as_table(
    predictions: Predictions, tests: Mapping[str, pl.DataFrame], *, seeds: Sequence[int]
) -> pl.LazyFrame:
    """A row for each model, seed, condition and test caption that has a logit."""
    parts = []
    for key, logits in predictions.items():
        own_seeds = seeds if seeds and key.model not in RULES else [None]
        for seed, own in zip(own_seeds, logits, strict=True):
            part = (
                tests[key.dataset]
                .lazy()
                .select(
                    *(
                        pl.lit(label, pl.String).alias(name)
                        for name, label in key._asdict().items()
                    ),
                    pl.lit(seed, pl.Int64).alias("seed"),
                    *("photo", "pair", "caption", "foiled"),
                    logit=pl.Series(own),
                )
            )
            parts.append(part.drop_nans("logit"))
    return pl.concat(parts)


def _plain(predictions: Predictions) -> list[tuple[str, Floats]]:
    return [(key.model, logits) for key, logits in predictions.items() if key == Scored(key.model)]
