"""Yes/no questions, each on its own. A row is foiled if its answer is no."""

from collections.abc import Mapping

import numpy as np

from hubspoke.measures.estimates import Estimate, mean_of, ratio_of
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.spaces import Floats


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
