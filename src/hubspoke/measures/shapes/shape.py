"""What every shape has: rows that are true or foiled, in clusters. A logit over 0 says "foil"."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import SHARE, Estimate, by_cluster, mean_of
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.spaces import Floats, Integers

Asks = Literal["caption", "question", "choice", "open", "retrieval", "class"]
"""What a row is: a caption, a yes/no question, an option, a question with no options, or a search
among all the set's photos and captions, or among its classes."""
JUDGED_TEXTS: tuple[Asks, ...] = "caption", "question"
"""A model only judges these, and is looked into on them."""
WITH_FOILS: tuple[Asks, ...] = (*JUDGED_TEXTS, "choice")
"""These have true rows and false ones, so that guessing gets one half."""
IN_GALLERIES: tuple[Asks, ...] = "retrieval", "class"
NEED_ANSWERS: tuple[Asks, ...] = "choice", "open"
"""To these a generative model gives an answer of its own."""


@dataclass(frozen=True)
class Shape(abc.ABC):
    """The labels of a benchmark's rows. Scores take (seeds, rows) logits, and a tie counts half."""

    main_metric: ClassVar[str]
    """The score that verdicts rest on. It depends on no threshold."""
    chance: ClassVar[Mapping[str, float]] = dict.fromkeys(
        ("accuracy", "auroc", "pairwise_accuracy", "all_pairs_accuracy", "match_score"), 0.5
    )
    """The chance level of each metric that gives a tie half. `official` has the other levels."""
    asks: ClassVar[Asks] = "caption"
    thresholded: ClassVar[tuple[str, ...]] = (
        "accuracy",
        "original_accuracy",
        "foiled_accuracy",
        "foil_rate",
        *("precision", "recall", "f1", "yes_rate", "balanced_accuracy"),
        *("group_accuracy", "question_accuracy", "image_accuracy"),
    )
    """The metrics that mean something only for a model with a threshold."""

    foiled: NDArray[np.bool_]
    clusters: Integers
    pair: Integers
    """A number shared by an original and its foil, or -1 for a row that has no partner."""
    folds: Integers | None = None
    """Each row's fold, where each fold's logits come from a separately fitted rule."""

    @property
    @abc.abstractmethod
    def items(self) -> ItemRows:
        """The rows that are judged together."""

    @abc.abstractmethod
    def main_score(self, logits: Floats) -> Estimate: ...

    @abc.abstractmethod
    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Marks the rows of `items` items, spread over as many clusters as possible."""

    def few_foils(self, most: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Marks the rows that stay when each item keeps at most `most` foils, at random."""
        foils = self.items.only(self.foiled)
        shuffled = foils.rows[np.lexsort((rng.random(len(foils.rows)), foils.item))]
        spare = shuffled[np.arange(len(shuffled)) - foils.starts[foils.item] >= most]
        kept = (self.pair < 0) | ~np.isin(self.pair, self.pair[spare])
        kept[spare] = False
        return kept

    @property
    def official(self) -> Mapping[str, float | None]:
        """The metrics that its authors report, the main one first, each with any chance level."""
        return {}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """Returns the official metrics that only this shape has. In them, a tie never wins."""
        return {}

    @property
    def counted_in_an_item(self) -> float:
        """How many of `main_score`'s comparisons or rows make one item of `sample`."""
        return 1

    def chance_of(self, metric: str) -> float:
        """The chance level of a metric that verdicts rest on."""
        return self.chance[metric]

    @property
    def main_rows(self) -> NDArray[np.bool_]:
        """Marks the rows that the main score and the controls can need."""
        return np.ones(len(self.foiled), bool)

    def item_of_rows(self) -> Integers:
        """Each row's item, or -1."""
        numbers = np.full(len(self.foiled), -1)
        items = self.items
        numbers[items.rows] = items.item
        return numbers

    def leaders(self) -> tuple[Integers, Integers]:
        """For each row, returns its item's first row with the same photo, and with the same text.

        A control that replaces a photo or a text does so in all the rows that share it.
        """
        photos, (originals, foils) = np.arange(len(self.foiled)), self.pairs
        photos[foils] = originals
        return photos, np.arange(len(self.foiled))

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The rows of each pair's original, and of its foil."""
        rows = np.flatnonzero(self.pair >= 0)
        rows = rows[np.lexsort((self.foiled[rows], self.pair[rows]))]
        return rows[0::2], rows[1::2]

    def subset(self, rows: NDArray[np.bool_]) -> Self:
        """Returns the shape of the marked rows. A row whose partner is unmarked has none."""
        return type(self)(**self.fields_of(rows))

    def fields_of(self, rows: NDArray[np.bool_]) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["pair"] = np.where(np.isin(self.pair, self.pair[~rows]), -1, self.pair)
        return {name: None if array is None else array[rows] for name, array in arrays.items()}

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        """Every metric of the shape."""
        right = self.correct(logits)
        return {
            "accuracy": self.accuracy(logits),
            "original_accuracy": self._share(right, ~self.foiled),
            "foiled_accuracy": self._share(right, self.foiled),
            "foil_rate": mean_of(above(logits, 0), self.clusters, is_share=True),
            "auroc": self.auroc(logits),
            **self.official_scores(logits),
        }

    def correct(self, logits: Floats) -> Floats:
        says_foil = above(logits, 0)
        return np.where(self.foiled, says_foil, 1 - says_foil)

    def accuracy(self, logits: Floats) -> Estimate:
        return mean_of(self.correct(logits), self.clusters, is_share=True)

    def auroc(self, logits: Floats) -> Estimate:
        """How often a foil's logit is above an original's, with the influences of DeLong et al.

        Where there are folds, rows meet only those of their own. Across folds, each row's label
        has helped to fit the other's rule, which would pull the score below chance.
        """
        folds = np.zeros_like(self.clusters) if self.folds is None else self.folds
        # For each row: how many rows of the other class it meets, and against how many it is right.
        met, right = np.zeros(len(folds)), np.zeros(logits.shape)
        for fold in np.unique(folds):
            foils, true = (
                np.flatnonzero((folds == fold) & of) for of in (self.foiled, ~self.foiled)
            )
            met[foils], met[true] = len(true), len(foils)
            right[:, foils] = _below(logits[:, true], logits[:, foils])
            right[:, true] = len(foils) - _below(logits[:, foils], logits[:, true])
        meetings = met.sum() / 2
        values = right.sum(axis=1) / met.sum() if meetings else np.full(len(logits), 0.5)
        influence = by_cluster((right - values[:, None] * met) / max(meetings, 1), self.clusters)
        return Estimate(values, influence, len(self.foiled), SHARE, np.unique(self.clusters))

    def _share(self, right: Floats, rows: NDArray[np.bool_]) -> Estimate:
        return mean_of(right[:, rows], self.clusters[rows], is_share=True)


def _below(others: Floats, values: Floats) -> Floats:
    """For each seed, how many of `others` are below each value. A tie is half, and NaN spreads."""
    counts = np.empty(values.shape)
    for row, of_others, of_values in zip(counts, np.sort(others), values, strict=True):
        order = of_values.argsort()  # A search is far quicker for values in order.
        sides = (of_others.searchsorted(of_values[order], side) for side in ("left", "right"))
        row[order] = sum(sides) / 2
    counts[np.isnan(others).any(axis=1) | np.isnan(values).any(axis=1)] = np.nan
    return counts


def above(a: Floats, b: Floats | float) -> Floats:
    """1 where a is above b, a half where they tie, and else 0."""
    return np.asarray((a > b) + 0.5 * (a == b), np.float64)
