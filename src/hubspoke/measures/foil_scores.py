"""How well logits tell foils from originals. A logit above zero says "foil"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from hubspoke.measures.estimates import SHARE, Estimate, by_cluster, mean_of
from hubspoke.measures.spaces import Floats, Integers


@dataclass(frozen=True)
class Truth:
    """The rows of a foil set. Each method takes (seeds, rows) logits, and a tie counts half."""

    foiled: NDArray[np.bool_]
    clusters: Integers
    pair: Integers
    """Shared by an original and its foil, and -1 for a row that has no partner."""
    folds: Integers | None = None
    """Given for logits that come from another fitted rule in each fold."""

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The rows of each pair's original, and of its foil."""
        rows = np.flatnonzero(self.pair >= 0)
        rows = rows[np.lexsort((self.foiled[rows], self.pair[rows]))]
        return rows[0::2], rows[1::2]

    @property
    def is_paired(self) -> bool:
        return bool(2 * (self.pair >= 0).sum() >= len(self.pair))

    @property
    def main_metric(self) -> str:
        """The one that verdicts rest on. Neither depends on a threshold."""
        return "pairwise_accuracy" if self.is_paired else "auroc"

    def subset(self, rows: NDArray[np.bool_]) -> "Truth":
        folds = None if self.folds is None else self.folds[rows]
        return Truth(self.foiled[rows], self.clusters[rows], self.pair[rows], folds)

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        right = self.correct(logits)
        scores = {
            "accuracy": self.accuracy(logits),
            "original_accuracy": self._share(right, ~self.foiled),
            "foiled_accuracy": self._share(right, self.foiled),
            "foil_rate": mean_of(_above(logits, 0), self.clusters, is_share=True),
            "auroc": self.auroc(logits),
        }
        if self.is_paired:
            originals, foils = self.pairs
            tied = logits[:, foils] == logits[:, originals]
            scores["pairwise_accuracy"] = self.pairwise_accuracy(logits)
            scores["ties"] = mean_of(tied, self.clusters[foils], is_share=True)
        return scores

    def main_score(self, logits: Floats) -> Estimate:
        return self.pairwise_accuracy(logits) if self.is_paired else self.auroc(logits)

    def correct(self, logits: Floats) -> Floats:
        says_foil = _above(logits, 0)
        return np.where(self.foiled, says_foil, 1 - says_foil)

    def accuracy(self, logits: Floats) -> Estimate:
        return mean_of(self.correct(logits), self.clusters, is_share=True)

    def pairwise_accuracy(self, logits: Floats) -> Estimate:
        return mean_of(self.wins(logits), self.clusters[self.pairs[1]], is_share=True)

    def wins(self, logits: Floats) -> Floats:
        """(seeds, pairs): whether the foil looks more like a foil than its original does."""
        originals, foils = self.pairs
        return _above(logits[:, foils], logits[:, originals])

    def auroc(self, logits: Floats) -> Estimate:
        """The same over every foil and every original, with the influences of DeLong et al.

        Where there are folds, rows meet only those of their own. Across folds, each row's label
        has helped to fit the other's rule, which would pull the score below chance.
        """
        folds = np.zeros_like(self.clusters) if self.folds is None else self.folds
        # For each row: how many rows of the other class it meets, and against how many it is right.
        met, right = np.zeros(len(folds)), np.zeros(logits.shape)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            ranks = rankdata(logits[:, rows], axis=1)
            for is_foil in (True, False):
                side = self.foiled[rows] == is_foil
                below = ranks[:, side] - rankdata(logits[:, rows[side]], axis=1)
                met[rows[side]] = (~side).sum()
                right[:, rows[side]] = below if is_foil else (~side).sum() - below
        meetings = met.sum() / 2
        values = right.sum(axis=1) / met.sum() if meetings else np.full(len(logits), 0.5)
        influence = by_cluster((right - values[:, None] * met) / max(meetings, 1), self.clusters)
        return Estimate(values, influence, len(self.foiled), SHARE)

    def _share(self, right: Floats, rows: NDArray[np.bool_]) -> Estimate:
        return mean_of(right[:, rows], self.clusters[rows], is_share=True)


def _above(a: Floats, b: Floats | float) -> Floats:
    return np.asarray((a > b) + 0.5 * (a == b), np.float64)
