"""The two shapes of a foil set: pairs of captions on one photo, and captions that stand alone."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.interventions import spread_over_clusters
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.shape import Shape, above
from hubspoke.measures.spaces import Floats, Integers


class Labelled(Shape):
    """Each caption is an item, and is true or a foil."""

    main_metric = "auroc"

    @property
    def items(self) -> ItemRows:
        return ItemRows.of_table(np.arange(len(self.foiled))[:, None])

    def main_score(self, logits: Floats) -> Estimate:
        return self.auroc(logits)

    @property
    def counted_in_an_item(self) -> float:
        return 2

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Marks `items` foils, and as many originals."""
        chosen = np.zeros(len(self.foiled), bool)
        for rows in map(np.flatnonzero, (self.foiled, ~self.foiled)):
            chosen[rows[spread_over_clusters(self.clusters[rows], items, rng)]] = True
        return chosen


class Pairs(Shape):
    """An item is a true caption with its foil, on one photo."""

    main_metric = "pairwise_accuracy"

    @property
    def items(self) -> ItemRows:
        return ItemRows.of_table(np.stack(self.pairs, axis=1))

    def main_score(self, logits: Floats) -> Estimate:
        return self.pairwise_accuracy(logits)

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        chosen = np.zeros(len(self.foiled), bool)
        drawn = spread_over_clusters(self.clusters[self.pairs[1]], items, rng)
        chosen[np.stack(self.pairs)[:, drawn]] = True
        return chosen

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        originals, foils = self.pairs
        tied = logits[:, foils] == logits[:, originals]
        return super().scores(logits) | {
            "pairwise_accuracy": self.pairwise_accuracy(logits),
            "ties": mean_of(tied, self.clusters[foils], is_share=True),
        }

    def pairwise_accuracy(self, logits: Floats) -> Estimate:
        return mean_of(self.wins(logits), self.clusters[self.pairs[1]], is_share=True)

    def wins(self, logits: Floats) -> Floats:
        """(seeds, pairs): whether the foil looks more like a foil than its original does."""
        originals, foils = self.pairs
        return above(logits[:, foils], logits[:, originals])


def shape_of(
    foiled: NDArray[np.bool_], clusters: Integers, pair: Integers, folds: Integers | None = None
) -> Shape:
    """Returns `Pairs` if at least half the rows have a partner, and else `Labelled`."""
    kind = Pairs if 2 * (pair >= 0).sum() >= len(pair) else Labelled
    return kind(foiled, clusters, pair, folds)
