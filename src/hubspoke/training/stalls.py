"""Whether training got anywhere: its validation loss against that of a constant predictor."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from hubspoke.measures.estimates import mean_of
from hubspoke.measures.intervals import interval
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers

# With many validation photos, even a model that is still on its first plateau is a hair ahead.
_SMALLEST_GAIN = 0.01


def against_constant(
    losses_of: Callable[[Floats], Floats], scores: Floats, constant: Floats, clusters: Integers
) -> Floats:
    """The share of a constant predictor's loss that a model saves, and 1 if it stalled, else 0.

    `losses_of` gives each validation item's loss, for the model's `scores` or the `constant` ones.
    A model has stalled unless it saves a hundredth, and that is no luck. A few confident mistakes
    make its loss too noisy to show that, so the test is on scores halfway to the constant ones:
    the 95% interval of what those save must be above zero.
    """
    to_beat = losses_of(constant)
    gain = 1 - losses_of(scores).mean() / to_beat.mean() if to_beat.mean() > 0 else 0.0
    bounds = interval(mean_of(to_beat - losses_of((scores + constant) / 2), clusters))
    is_clear = gain >= _SMALLEST_GAIN and (bounds is None or bounds.low > 0)
    return np.array([gain, not is_clear], np.float64)


def foil_gain(logits: Floats, truth: Shape) -> Floats:
    """`against_constant` for FOIL logits. The constant is the share of captions that are foils."""
    constant = np.full(len(logits), logit(truth.foiled.mean()))
    losses_of = partial(cross_entropy, foiled=truth.foiled)
    return against_constant(losses_of, logits, constant, truth.clusters)


def cross_entropy(logits: Floats, foiled: NDArray[np.bool_]) -> Floats:
    """Each row's loss, in nats."""
    return np.asarray(np.logaddexp(0, np.where(foiled, -logits, logits)))
