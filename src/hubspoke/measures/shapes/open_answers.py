"""Questions that a model answers in its own words."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.interventions import spread_over_clusters
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers

FEWEST_FOR_VQA = 4
"""With fewer answers to a question, not even a model that matched all would get full marks."""


@dataclass(frozen=True, kw_only=True)
class OpenAnswers(Shape):
    """A row is a question. Its score is how many of the set's answers the model's one matches."""

    asks = "open"
    main_metric = "exact_match"
    chance = MappingProxyType({"exact_match": 0.0, "vqa_accuracy": 0.0})
    thresholded = ()

    references: Integers
    """How many answers the set has for each question."""

    @property
    def items(self) -> ItemRows:
        return ItemRows.of_table(np.arange(len(self.foiled))[:, None])

    def main_score(self, logits: Floats) -> Estimate:
        return mean_of(logits < 0, self.clusters, is_share=True)

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.foiled)), spread_over_clusters(self.clusters, items, rng))

    @property
    def official(self) -> Mapping[str, float | None]:
        is_vqa = self.references.min() >= FEWEST_FOR_VQA
        return dict.fromkeys(["vqa_accuracy"] * int(is_vqa) + ["exact_match"])

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        return self.official_scores(logits)

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        scores = {"exact_match": self.main_score(logits)}
        if "vqa_accuracy" in self.official:
            scores["vqa_accuracy"] = mean_of(self.credit(logits), self.clusters, is_share=True)
        return scores

    def credit(self, logits: Floats) -> Floats:
        """VQA's accuracy: the mean of min(matches / 3, 1), as each answer is left out in turn."""
        matches, others = -logits, self.references + logits
        total = matches * np.minimum((matches - 1) / 3, 1) + others * np.minimum(matches / 3, 1)
        return np.asarray(total / self.references)
