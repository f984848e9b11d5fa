"""Whether training got anywhere: its validation loss against that of a constant predictor."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import mean_of
from hubspoke.measures.intervals import interval
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers

# With many validation photos, even a model that is still on its first plateau is a hair ahead.
_SMALLEST_GAIN = 0.01


def against_constant(losses: Floats, constant: Floats, clusters: Integers) -> Floats:
    """The share of a constant predictor's loss that a model saves, and 1 if it stalled, else 0.

    Both losses are for each validation item. A model has stalled unless it saves a hundredth,
    and the 95% interval of what it saves is above zero.
    """
    saved = mean_of(constant - losses, clusters)
    gain = saved.value / constant.mean() if constant.mean() > 0 else 0.0
    bounds = interval(saved)
    is_clear = gain >= _SMALLEST_GAIN and (bounds is None or bounds.low > 0)
    return np.array([gain, not is_clear], np.float64)


def foil_gain(logits: Floats, truth: Shape) -> Floats:
    """`against_constant` for FOIL logits. The constant is the share of captions that are foils."""
    rate = truth.foiled.mean()
    constant = -np.log(np.where(truth.foiled, rate, 1 - rate))
    return against_constant(cross_entropy(logits, truth.foiled), constant, truth.clusters)


def cross_entropy(logits: Floats, foiled: NDArray[np.bool_]) -> Floats:
    """Each row's loss, in nats."""
    return np.asarray(np.logaddexp(0, np.where(foiled, -logits, logits)))
