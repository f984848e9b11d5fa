"""Shifts scores by a threshold, without letting rounding make new ties."""

import numpy as np

from hubspoke.measures.spaces import Floats


def shifted(values: Floats, by: float) -> Floats:
    """`values + by`, with the order and the ties of `values`. NaN stays.

    A plain sum gives 0.5 for both 0.5 - 1e-20 and 0.5 - 2e-20. Such sums are set apart by the
    smallest steps that float64 has, away from zero, so that each keeps its sign.
    """
    distinct, places = np.unique(values, return_inverse=True)
    sums = distinct + by
    above, below = sums > 0, sums < 0
    sums[above] = _rising(sums[above])
    sums[below] = -_rising(-sums[below][::-1])[::-1]
    return np.asarray(sums[places].reshape(values.shape), np.float64)


def _rising(positives: Floats) -> Floats:
    """Sorted positive numbers, each raised just above the one before. Their bits count steps."""
    steps = np.arange(len(positives))
    return (np.maximum.accumulate(positives.view(np.int64) - steps) + steps).view(np.float64)
