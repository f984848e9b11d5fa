"""Intervals over photos and seeds, and Holm's correction for a family of differences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hubspoke.measures.estimates import Estimate

ALPHA = 0.05
FEWEST_CLUSTERS = 10
_SMALLEST_P = 1e-12


class Interval(NamedTuple):
    low: float
    high: float


class Comparison(NamedTuple):
    interval: Interval | None
    p: float | None
    """After Holm's correction."""


def interval(estimate: Estimate, alpha: float = ALPHA) -> Interval | None:
    """None where there are too few photos, or neither photos nor seeds, to give one."""
    if not _has_interval(estimate):
        return None
    value, half = estimate.value, _half_width(estimate, alpha)
    if not estimate.is_share:
        return Interval(value - half, value + half)
    # Wilson's interval at the effective sample size, which stays honest near 0 and 1.
    spread = value * (1 - value)
    clusters = estimate.influence.shape[1]
    c = half**2 / spread if spread > 0 else special.ndtri(1 - alpha / 2) ** 2 / clusters
    centre, reach = (value + c / 2) / (1 + c), math.sqrt(c * spread + c**2 / 4) / (1 + c)
    return Interval(min(max(centre - reach, 0), value), max(min(centre + reach, 1), value))


def p_value(difference: Estimate) -> float:
    """The level at which the interval just reaches zero."""
    size = abs(difference.value)
    if size == 0:
        return 1.0
    if _half_width(difference, _SMALLEST_P) <= size:
        return _SMALLEST_P

    def gap(log_alpha: float) -> float:
        return _half_width(difference, math.exp(log_alpha)) - size

    return math.exp(optimize.brentq(gap, math.log(_SMALLEST_P), 0))


def holm(differences: Sequence[Estimate]) -> list[Comparison]:
    """Each interval is at the level of its step in Holm's procedure.

    So it excludes zero exactly when the corrected p is under 5%.
    """
    p = {i: p_value(d) for i, d in enumerate(differences) if _has_interval(d)}
    results = [Comparison(None, None)] * len(differences)
    corrected, divisor = 0.0, len(p)
    for step, index in enumerate(sorted(p, key=p.__getitem__)):
        if corrected < ALPHA:
            divisor = len(p) - step
        corrected = min(max(corrected, p[index] * (len(p) - step)), 1)
        results[index] = Comparison(interval(differences[index], ALPHA / divisor), corrected)
    return results


def _has_interval(estimate: Estimate) -> bool:
    seeds, clusters = estimate.influence.shape
    return bool(clusters >= FEWEST_CLUSTERS or (clusters == 0 and seeds > 1))


def _half_width(estimate: Estimate, alpha: float) -> float:
    """Adds the variance over photos and that over seeds, each with its own t quantile."""
    seeds, clusters = estimate.influence.shape
    square = 0.0
    if seeds > 1:
        square += _t(seeds - 1, alpha) ** 2 * estimate.values.var(ddof=1) / seeds
    if clusters:
        photos = np.square(estimate.influence.mean(axis=0)).sum()
        if seeds > 1:
            # Each seed's luck on these particular photos is already in the seeds' variance.
            photos = max(photos - estimate.influence.var(axis=0, ddof=1).sum() / seeds, 0)
        square += _t(clusters - 1, alpha) ** 2 * photos * clusters / (clusters - 1)
    return math.sqrt(square)


def _t(freedom: int, alpha: float) -> float:
    return float(-special.stdtrit(freedom, alpha / 2))
