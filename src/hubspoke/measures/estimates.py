"""A score together with what each photo and each seed contributed to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hubspoke.measures.spaces import Floats, Integers

Span = tuple[float, float]
SHARE: Span = (0.0, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A score for each seed, and its influence function summed within each cluster.

    A cluster is a photo, or whatever else is sampled whole. Resampling clusters moves the score
    by the sum of their influences, so the bootstrap's variance follows with no draws. A rule
    that has no seed has one row, which pairs with every seed of a model.
    """

    values: Floats
    """(seeds,)"""
    influence: Floats
    """(seeds, clusters)"""
    n: int
    """The number of items."""
    span: Span | None = None
    """The least and greatest possible value, for a share of items or a difference of shares."""
    clusters: Integers | None = None
    """The cluster of each column of `influence`, where that is known."""

    @property
    def value(self) -> float:
        return float(self.values.mean())

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        """The paired difference: same seeds, same clusters."""
        if not isinstance(other, Estimate):
            span = self.span and (self.span[0] - other, self.span[1] - other)
            return replace(self, values=self.values - other, span=span)
        span = None
        if self.span and other.span:
            span = self.span[0] - other.span[1], self.span[1] - other.span[0]
        return Estimate(self.values - other.values, self.influence - other.influence, self.n, span)

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.values * factor, self.influence * factor, self.n)

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.values, -self.influence / self.values[:, None] ** 2, self.n)

    def seed(self, index: int) -> "Estimate":
        return Estimate(self.values[[index]], self.influence[[index]], self.n, self.span)


def by_cluster(scores: Floats, clusters: Integers) -> Floats:
    """(seeds, items) -> (seeds, clusters that occur), summed."""
    return _summed(scores, np.unique(clusters, return_inverse=True)[1])


def _summed(scores: Floats, index: Integers) -> Floats:
    return np.array([np.bincount(index, row) for row in scores], np.float64)


def mean_of(
    scores: ArrayLike, clusters: Integers | None = None, *, is_share: bool = False
) -> Estimate:
    """The mean of (seeds, items) scores. Without `clusters`, each item is one cluster."""
    table = np.atleast_2d(np.asarray(scores, np.float64))
    values = table.mean(axis=1)
    influence = (table - values[:, None]) / table.shape[1]
    if clusters is not None:
        clusters, index = np.unique(clusters, return_inverse=True)
        influence = _summed(influence, index)
    return Estimate(values, influence, table.shape[1], SHARE if is_share else None, clusters)


def ratio_of(parts: ArrayLike, wholes: ArrayLike, clusters: Integers) -> Estimate:
    """A share that is one sum over another, from (seeds, items) of each."""
    part, whole = (np.asarray(counts, np.float64) for counts in (parts, wholes))
    counted, total = whole.any(axis=0), whole.sum(axis=1, keepdims=True)
    values = part.sum(axis=1, keepdims=True) / total
    influence = by_cluster(((part - values * whole) / total)[:, counted], clusters[counted])
    n = int(counted.sum())
    return Estimate(values[:, 0], influence, n, SHARE, np.unique(clusters[counted]))


def mean_over_parts(
    scores: Floats, parts: Integers, clusters: Integers, weights: Floats | None = None
) -> Estimate:
    """The mean of each part's mean, from (seeds, items) scores. Any `weights` add up to 1."""
    _, index, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    weights = np.full(len(sizes), 1 / len(sizes)) if weights is None else weights
    means = by_cluster(scores, index) / sizes
    influence = by_cluster((scores - means[:, index]) * (weights / sizes)[index], clusters)
    return Estimate((means @ weights).clip(0, 1), influence, len(parts), SHARE, np.unique(clusters))


def all_right(
    right: NDArray[np.bool_], bundles: Integers, size: int, clusters: Integers
) -> Estimate | None:
    """The share of the bundles whose `size` items are all right, or None if none has so many."""
    _, start, index, sizes = np.unique_all(bundles)
    if not (whole := sizes == size).any():
        return None
    is_right = by_cluster(right.astype(float), index)[:, whole] == size
    return mean_of(is_right, clusters[start[whole]], is_share=True)


def weighted_mean(shares: Sequence[Estimate], weights: Floats) -> Estimate:
    """The mean of shares whose `clusters` may overlap. The weights add up to 1."""
    clusters = np.concatenate([share.clusters for share in shares if share.clusters is not None])
    weighted = [share.influence * weight for share, weight in zip(shares, weights, strict=True)]
    values = weights @ np.array([share.values for share in shares])
    n = sum(share.n for share in shares)
    return Estimate(values, by_cluster(np.hstack(weighted), clusters), n, SHARE)


def shares_of(parts: Floats, n: int) -> list[Estimate]:
    """Each part's share of the sum of all, from (parts, seeds, clusters).

    The parts are unbiased estimates of variances, so a small one can come out negative. It then
    counts as zero.
    """
    totals = np.maximum(parts.sum(axis=2, keepdims=True), 0)
    whole = totals.sum(axis=0)
    shares = totals / whole
    influence = (parts - shares * parts.sum(axis=0)) / whole
    influence -= influence.mean(axis=2, keepdims=True)
    return [
        Estimate(share[:, 0], of_part, n) for share, of_part in zip(shares, influence, strict=True)
    ]


def from_jackknife(values: Floats, n: int) -> Estimate:
    """Makes an estimate from (seeds, 1 + groups) values: with all items, then without each group.

    A value that is undefined without some group rests on that group alone, and gets no interval.
    """
    if np.isnan(values).any():
        return Estimate(values[:, 0], np.zeros((len(values), 1)), n)
    without = values[:, 1:]
    groups = without.shape[1]
    influence = (without.mean(axis=1, keepdims=True) - without) * (groups - 1) / groups
    return Estimate(values[:, 0], influence, n)


def over_seeds(values: NDArray[np.generic], n: int) -> Estimate:
    """Makes an estimate with an interval over seeds alone, for a score not smooth in the photos."""
    return Estimate(values.astype(np.float64), np.empty((len(values), 0)), n)
