"""Retrieval and zero-shot classes. A row's logit is its number of rivals, and a tie is a rival."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, mean_of, mean_over_parts, weighted_mean
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers

RECALLS = {f"{side}_recall@{k}": (side, k) for side in ("image", "text") for k in (1, 5, 10)}


class _Gallery(Shape):
    thresholded = ()

    @property
    def items(self) -> ItemRows:
        return ItemRows.of_table(np.flatnonzero(self.main_rows)[:, None])

    def chance_of(self, metric: str) -> float:
        return self.official[metric] or 0

    def main_score(self, logits: Floats) -> Estimate:
        return self.official_scores(logits)[self.main_metric]

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        return self.official_scores(logits)

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        raise NotImplementedError("A rank is among the whole set.")


@dataclass(frozen=True, kw_only=True)
class Retrieval(_Gallery):
    """A row for each caption, which looks for its photo, and one more for each photo."""

    asks = "retrieval"
    main_metric = "mean_recall"

    item: Integers
    """The row's photo."""
    is_photo: Integers

    @property
    def main_rows(self) -> NDArray[np.bool_]:
        return np.asarray(self.is_photo == 0)

    @property
    def official(self) -> Mapping[str, float | None]:
        own, levels = np.unique(self.item[self.main_rows], return_counts=True)[1], {}
        for metric, (side, k) in RECALLS.items():
            left = own.sum() - np.arange(min(k, own.sum()))
            misses = np.prod(np.maximum(1 - own[:, None] / left, 0), axis=1).mean()
            levels[metric] = min(k / len(own), 1) if side == "image" else float(1 - misses)
        return {self.main_metric: sum(levels.values()) / len(levels), **levels}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        scores = {}
        for metric, (side, k) in RECALLS.items():
            rows = self.main_rows == (side == "image")
            scores[metric] = mean_of(logits[:, rows] < k, self.clusters[rows], is_share=True)
        mean = weighted_mean(list(scores.values()), np.full(len(scores), 1 / len(scores)))
        mean = replace(mean, n=len(self.items), clusters=np.unique(self.clusters))
        return {self.main_metric: mean, **scores}


@dataclass(frozen=True, kw_only=True)
class Classes(_Gallery):
    """A row for each photo."""

    asks = "class"
    main_metric = "top1_accuracy"

    label: Integers
    classes: Integers
    """How many there are to choose from."""

    @property
    def official(self) -> Mapping[str, float | None]:
        return dict.fromkeys((self.main_metric, "macro_accuracy"), 1 / int(self.classes[0]))

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {
            self.main_metric: mean_of(logits == 0, self.clusters, is_share=True),
            "macro_accuracy": mean_over_parts(1.0 * (logits == 0), self.label, self.clusters),
        }
