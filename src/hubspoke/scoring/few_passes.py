"""Controls that take few passes, for a model that needs a whole one for each pairing.

Verdicts compare rows within an item. If those rows share a photo, the photo's term of the additive
projection cancels, and only the texts' terms need passes. In a group of two photos by two
captions, the four plain scores already give both terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Benchmark
from hubspoke.measures.estimates import by_cluster
from hubspoke.measures.interventions import Pairings
from hubspoke.measures.spaces import Floats, Integers


def projected_within_groups(logits: Iterator[Floats]) -> Floats:
    """The additive projection of each group's plain logits, which are in the order of `CELLS`."""
    plain = next(logits)
    s00, s01, s11, s10 = np.moveaxis(plain.reshape(len(plain), -1, 4), 2, 0)
    photos = np.stack([s00 + s01, s10 + s11], axis=2) / 2
    lead = ((s00 - s01) + (s10 - s11))[..., None] / 4
    return np.asarray(photos[..., [0, 0, 1, 1]] + lead * [1, -1, -1, 1]).reshape(plain.shape)


def first_items(benchmark: Benchmark, count: int) -> NDArray[np.bool_]:
    """Marks the rows of `count` items, with a second of any cluster only once each has given one.

    Clusters come in the order that rounds take them, so a later round's sample holds the earlier.
    """
    shape = benchmark.shape
    first = shape.items.first
    first = first[np.argsort(benchmark.turns[first], kind="stable")]
    turns = benchmark.turns[first]
    within = np.arange(len(first)) - np.searchsorted(turns, turns)
    item = shape.item_of_rows()
    return np.isin(item, item[first[np.argsort(within, kind="stable")[:count]]])


def is_shared_within_items(inputs: Integers, item: Integers) -> bool:
    """Whether all the rows of each item have one photo, or one text. `inputs` numbers those."""
    pairs = np.stack([item, inputs])[:, item >= 0]
    return len(np.unique(pairs, axis=1).T) == len(np.unique(pairs[0]))


@dataclass(frozen=True)
class Partners:
    """Replaces what an item's rows share, their photo or their text, by that of other clusters.

    Each cluster has partners of its own, so the luck of that draw is in the interval. They are the
    clusters just before it in turn, so a round needs almost no photo of an earlier one again.
    """

    benchmark: Benchmark
    rows: Integers
    """All of the benchmark's, among the items."""
    chosen: NDArray[np.bool_]
    count: int
    replaces_photos: bool

    def with_first(self) -> list[Pairings]:
        return self._pairings()[:1]

    def plain_and_with_each(self) -> list[Pairings]:
        return [(self.rows[self.chosen], self.rows[self.chosen]), *self._pairings()]

    def projected(self, logits: Iterator[Floats]) -> Floats:
        """Each row's mean over the partners, moved to the level of its item's plain logits."""
        plain = next(logits)
        means = np.mean([next(logits) for _ in range(self.count)], axis=0)
        items = self.benchmark.shape.item_of_rows()[self.chosen]
        _, item, sizes = np.unique(items, return_inverse=True, return_counts=True)
        levels = by_cluster(plain - means, item) / sizes
        return spread(means + levels[:, item], self.chosen)

    def spread(self, logits: Iterator[Floats]) -> Floats:
        return spread(next(logits), self.chosen)

    def _pairings(self) -> list[Pairings]:
        rows = self.rows[self.chosen]
        _, first, turn = np.unique(
            self.benchmark.turns[self.chosen], return_index=True, return_inverse=True
        )
        pairings = []
        for back in range(1, self.count + 1):
            # The first few clusters have too few before them, and are each other's partners.
            partners = np.where(turn < self.count, (turn - back) % (self.count + 1), turn - back)
            others = rows[first[partners]]
            pairings.append((others, rows) if self.replaces_photos else (rows, others))
        return pairings


def spread(sampled: Floats, chosen: NDArray[np.bool_]) -> Floats:
    """A sample's logits, each at its row of the whole benchmark, with NaN at the other rows."""
    whole = np.full((len(sampled), len(chosen)), np.nan)
    whole[:, chosen] = sampled
    return whole
