"""Shapes whose official metrics take several items together, by their `part`."""

from collections.abc import Mapping

import numpy as np

from hubspoke.measures.estimates import Estimate, all_right, mean_over_parts
from hubspoke.measures.shapes.ranked import Choice, PhotoChoice
from hubspoke.measures.spaces import Floats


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
            scores["macro_accuracy"] = mean_over_parts(right, self.part[rows], self.clusters[rows])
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
            if score := all_right(right, bundles, size, self.clusters[first]):
                scores[metric] = score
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
        balanced = mean_over_parts(1.0 * right, foiled.astype(np.int64), self.clusters[rows])
        return super().official_scores(logits) | {"balanced_accuracy": balanced}
