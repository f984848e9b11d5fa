"""Shapes whose official metrics take several items together, by their `part`."""

from collections.abc import Mapping

import numpy as np

from hubspoke.measures.estimates import SHARE, Estimate, by_cluster, mean_of
from hubspoke.measures.shapes.ranked import Choice, PhotoChoice
from hubspoke.measures.spaces import Floats, Integers


class MacroChoice(Choice):
    """ARO's score (Yuksekgonul et al. 2023): the mean over parts, such as relations."""

    @property
    def official(self) -> Mapping[str, float | None]:
        macro = {"macro_accuracy": self.chance_of_item} if (self.part >= 0).any() else {}
        return {**macro, **super().official}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        scores, first = super().official_scores(logits), self.items.first
        if (counted := self.part[first] >= 0).any():
            rows, right = first[counted], self.is_right(logits)[:, counted].astype(float)
            scores["macro_accuracy"] = _mean_over_parts(right, self.part[rows], self.clusters[rows])
        return scores


class Quartets(Choice):
    """What'sUp's scores (Kamath et al. 2023). Four photos show two objects in four relations.

    Photos of opposite relations share a part, and parts 2n and 2n + 1 make a set.
    """

    @property
    def official(self) -> Mapping[str, float | None]:
        chance = self.chance_of_item
        return {**super().official, "opposites_accuracy": chance**2, "set_accuracy": chance**4}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """Adds the scores of opposites and of sets, leaving out those that lack a photo."""
        scores, first = super().official_scores(logits), self.items.first
        right, parts = self.is_right(logits), self.part[first]
        for metric, bundles, size in (
            ("opposites_accuracy", parts, 2),
            ("set_accuracy", parts // 2, 4),
        ):
            _, start, index, sizes = np.unique_all(bundles)
            if (whole := sizes == size).any():
                all_right = by_cluster(right.astype(float), index)[:, whole] == size
                scores[metric] = mean_of(
                    all_right, self.clusters[first[start[whole]]], is_share=True
                )
        return scores


class Probes(PhotoChoice):
    """SVO-Probes' score (Hendricks and Nematzadeh 2021). Rows that are copies share a part."""

    @property
    def official(self) -> Mapping[str, float | None]:
        return {**super().official, "balanced_accuracy": 0.5}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """The mean of the accuracy on distinct true rows and that on distinct false ones."""
        rows = np.unique(self.part, return_index=True)[1]
        foiled = self.foiled[rows]
        right = np.where(foiled, logits[:, rows] > 0, logits[:, rows] < 0)
        balanced = _mean_over_parts(1.0 * right, foiled.astype(np.int64), self.clusters[rows])
        return super().official_scores(logits) | {"balanced_accuracy": balanced}


def _mean_over_parts(scores: Floats, parts: Integers, clusters: Integers) -> Estimate:
    """The mean of each part's mean, from (seeds, items) scores."""
    _, index, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    means = by_cluster(scores, index) / sizes
    influence = by_cluster((scores - means[:, index]) / (len(sizes) * sizes[index]), clusters)
    return Estimate(means.mean(axis=1), influence, len(parts), SHARE, np.unique(clusters))
