"""Intervals over photos and seeds, and Holm's correction for a family of differences."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hubspoke.measures.estimates import Estimate, Span

ALPHA = 0.05
FEWEST_CLUSTERS = 10
_SMALLEST_P = 1e-12
# Once this many clusters make up a variance, the sample is trusted to show how photos differ.
_ENOUGH_VARIED = 20


class Interval(NamedTuple):
    low: float
    high: float


class Margins(NamedTuple):
    """What the interval of a difference must do to settle it."""

    within: float
    """An interval that lies this near to zero shows no difference."""
    beyond: float = 0
    """Any other interval shows a difference if it lies this far to one side of zero."""

    def side(self, bounds: Interval) -> int | None:
        """1 for a gain, -1 for a loss, 0 for no difference, and None if it is still open."""
        if -self.within <= bounds.low and bounds.high <= self.within:
            return 0
        if bounds.low > self.beyond:
            return 1
        return -1 if bounds.high < -self.beyond else None


class Comparison(NamedTuple):
    interval: Interval | None
    p: float | None
    """The p-value, corrected for the number of comparisons."""
    alpha: float = ALPHA
    """The interval's level is one minus this."""


@dataclass(frozen=True)
class Uncertainty:
    """All that an estimate's interval depends on."""

    value: float
    span: Span | None
    clusters: int
    seeds: int
    photo_variance: float
    """The variance of the value that comes from the choice of photos."""
    seed_variance: float
    """The variance of one seed's value."""
    luck_variance: float
    """The part of `seed_variance` that is a seed's luck on these particular photos."""
    varied: float
    """About how many clusters `photo_variance` comes from."""

    @classmethod
    def of(cls, estimate: Estimate) -> "Uncertainty":
        seeds, clusters = estimate.influence.shape
        squares = np.square(estimate.influence.mean(axis=0))
        photos = float(squares.sum())
        varied = photos**2 / float(np.square(squares).sum()) if photos > 1e-20 else 0.0
        between = luck = 0.0
        if seeds > 1:
            between = float(estimate.values.var(ddof=1))
            luck = float(estimate.influence.var(axis=0, ddof=1).sum())
        # The seeds' luck is in both variances, and must count once.
        photos = max(photos - luck / seeds, 0) * clusters / max(clusters - 1, 1)
        return cls(
            value=estimate.value,
            span=estimate.span,
            clusters=clusters,
            seeds=seeds,
            photo_variance=photos,
            seed_variance=between,
            luck_variance=min(luck, between),
            varied=varied,
        )

    def interval(self, alpha: float) -> Interval:
        value, half = self.value, self._half_width(alpha)
        if self.span is None:
            return Interval(value - half, value + half)
        least, most = self.span
        low, high = value - half, value + half
        if most - least == 1:  # A share, or a share minus a constant.
            low, high = (least + end for end in _wilson(value - least, half))
        # Where the photos all or nearly all agree, a kind that the sample happens to lack may
        # still be this share of all photos (Wilson's bound for none), and may score anything.
        z = float(special.ndtri(alpha / 2))
        unseen = z**2 / (self.clusters + z**2) * max(1 - self.varied / _ENOUGH_VARIED, 0)
        low = min(low, value - unseen * (value - least))
        high = max(high, value + unseen * (most - value))
        return Interval(max(low, least), min(high, most))

    def _half_width(self, alpha: float) -> float:
        """Adds the variance over photos and that over seeds, each with its own t quantile."""
        square = 0.0
        if self.seeds > 1:
            square += _t(self.seeds - 1, alpha) ** 2 * self.seed_variance / self.seeds
        if self.clusters:
            square += _t(self.clusters - 1, alpha) ** 2 * self.photo_variance
        return math.sqrt(square)


def interval(estimate: Estimate, alpha: float = ALPHA) -> Interval | None:
    """Returns the interval, or None with too few photos, or no photos or seeds that differ."""
    return Uncertainty.of(estimate).interval(alpha) if _has_interval(estimate) else None


def p_value(difference: Estimate) -> float:
    """The level at which the interval just reaches zero."""
    if difference.value == 0:
        return 1.0
    uncertainty = Uncertainty.of(difference)

    def distance_from_zero(log_alpha: float) -> float:
        low, high = uncertainty.interval(math.exp(log_alpha))
        return low if uncertainty.value > 0 else -high

    if distance_from_zero(math.log(_SMALLEST_P)) >= 0:
        return _SMALLEST_P
    if distance_from_zero(0) <= 0:  # The value is zero but for rounding.
        return 1.0
    return math.exp(optimize.brentq(distance_from_zero, math.log(_SMALLEST_P), 0))


def holm(differences: Sequence[Estimate]) -> list[Comparison]:
    """Returns each difference's interval and p-value, corrected by Holm's method.

    Each interval is at the level of its step in the procedure, so it excludes zero exactly when the
    corrected p is under 5%. Equal p-values share a step, so the differences' order plays no part.
    """
    p = {i: p_value(d) for i, d in enumerate(differences) if _has_interval(d)}
    results = [Comparison(None, None)] * len(differences)
    corrected, alpha, left = 0.0, ALPHA, len(p)
    for value, tied in itertools.groupby(sorted(p, key=p.__getitem__), p.__getitem__):
        if corrected < ALPHA:
            alpha = ALPHA / left
        corrected = min(max(corrected, value * left), 1)
        for index in tied:
            results[index] = Comparison(interval(differences[index], alpha), corrected, alpha)
            left -= 1
    return results


def bonferroni(differences: Sequence[Estimate]) -> list[Comparison]:
    """Returns intervals that all hold at once, and their p-values.

    Holm's narrow as differences are found. That guards a claim of a difference, not of none.
    """
    count = sum(map(_has_interval, differences))
    return [
        Comparison(interval(d, ALPHA / count), min(p_value(d) * count, 1), ALPHA / count)
        if _has_interval(d)
        else Comparison(None, None)
        for d in differences
    ]


def _has_interval(estimate: Estimate) -> bool:
    clusters = estimate.influence.shape[1]
    return bool(clusters >= FEWEST_CLUSTERS or (clusters == 0 and np.ptp(estimate.values) > 0))


def _wilson(share: float, half: float) -> Interval:
    """Wilson's interval, at the sample size that would give a share this half-width."""
    spread = share * (1 - share)
    if spread <= 0:
        return Interval(share, share)
    c = half**2 / spread
    centre, reach = (share + c / 2) / (1 + c), math.sqrt(c * spread + c**2 / 4) / (1 + c)
    return Interval(centre - reach, centre + reach)


@functools.lru_cache(maxsize=256)
def _t(freedom: int, alpha: float) -> float:
    return float(-special.stdtrit(freedom, alpha / 2))
