"""The joint vectors of a study's hubs, on its inputs as they are and equalised."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hubspoke.analyses.core.study_outputs import Conditions, JointVectors, Spaces
from hubspoke.hubs.hub import Hub, hub_from_weights, weights_of
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup

_SMALLEST_SPREAD = 0.05


def equalised(spoke: Lookup) -> Lookup:
    """Vectors whose dimensions are standardised, and have a variance of 1 on average.

    Initial weights have a variance of 1 / fan-in, so it is the variance for each dimension, and
    not the vector's norm, that must be equal for two spokes to weigh the same.
    """
    mean, spread = spoke.moments
    scaled = (spoke.matrix[:] - mean) / np.maximum(spread, _SMALLEST_SPREAD * spread.mean() or 1)
    scaled /= np.sqrt(np.square(scaled).mean()) or 1
    return Lookup(scaled.astype(np.float32), spoke.rows)


def conditions(hubs: Mapping[str, Sequence[Hub]], vision: Lookup, language: Lookup) -> Conditions:
    """Returns the spaces as used and equalised. `hubs` has each model's hub for each seed."""
    even = equalised(vision), equalised(language)

    def as_used(model: str) -> Iterator[JointVectors]:
        return (FrozenHub(hub, vision, language).joint for hub in hubs[model])

    def without_scaling(model: str) -> Iterator[JointVectors]:
        for hub in hubs[model]:
            plain = hub_from_weights(replace(hub.architecture, scaling="none"), weights_of(hub))
            yield FrozenHub(plain, *even).joint

    return Conditions(Spaces(vision, language, as_used), Spaces(*even, without_scaling))
