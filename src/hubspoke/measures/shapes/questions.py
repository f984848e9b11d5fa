"""Yes/no questions, each on its own. A row is foiled if its answer is no."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hubspoke.measures.estimates import (
    Estimate,
    all_right,
    by_cluster,
    mean_of,
    mean_over_parts,
    ratio_of,
)
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.spaces import Floats, Integers


class Questions(Labelled):
    """POPE's scores (Li et al. 2023), with yes as the positive class.

    Verdicts rest on AUROC, since a model whose threshold is off may still see well.
    """

    asks = "question"
    thresholded = (*Labelled.thresholded, "ties")

    @property
    def official(self) -> Mapping[str, float | None]:
        no_chance = dict.fromkeys(("precision", "recall", "f1", "yes_rate"))
        return {"accuracy": 0.5, **no_chance, "auroc": 0.5}

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        return super().scores(logits) | {"ties": mean_of(logits == 0, self.clusters, is_share=True)}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """POPE's metrics. A score on the threshold is neither answer, and precision needs a yes."""
        says_yes, is_yes = logits < 0, np.broadcast_to(~self.foiled, logits.shape)
        hits = says_yes & is_yes
        scores = {
            "accuracy": mean_of(
                np.where(is_yes, says_yes, logits > 0), self.clusters, is_share=True
            ),
            "yes_rate": mean_of(says_yes, self.clusters, is_share=True),
        }
        wholes = {"precision": says_yes, "recall": is_yes, "f1": (1.0 * says_yes + is_yes) / 2}
        for metric, whole in wholes.items():
            if whole.any(axis=1).all():
                scores[metric] = ratio_of(hits, whole, self.clusters)
        return scores


@dataclass(frozen=True, kw_only=True)
class QuestionPairs(Questions):
    """MME's scores (Fu et al. 2023). Each photo has two questions, which share an `item`."""

    thresholded = (*Questions.thresholded, "accuracy_plus", "mme_score")

    item: Integers
    part: Integers
    """The row's category."""

    @property
    def official(self) -> Mapping[str, float | None]:
        categories = len(np.unique(self.part))
        own = {"accuracy": 0.5, "accuracy_plus": 0.25, "mme_score": 0.75 * categories}
        return own | {name: x for name, x in super().official.items() if name not in own}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """`mme_score` is the sum over the categories of both accuracies, so each gives up to 2."""
        scores, right = super().official_scores(logits), self.correct(logits) == 1
        if both := all_right(right, self.item, 2, self.clusters):
            scores["accuracy_plus"] = both
        _, index, sizes = np.unique(self.item, return_inverse=True, return_counts=True)
        if (sizes == 2).all():
            points = right + 1.0 * (by_cluster(1.0 * right, index) == 2)[:, index]
            categories = len(np.unique(self.part))
            mean = mean_over_parts(points / 2, self.part, self.clusters)
            scores["mme_score"] = replace(mean.times(2 * categories), clusters=mean.clusters)
        return scores
