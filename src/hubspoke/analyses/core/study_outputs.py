"""The outputs that only a study has, since it trains its hubs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.stages import Arrays
from hubspoke.data.records import Box, RetrievalSet
from hubspoke.measures.spaces import Integers
from hubspoke.spokes.features import Features, Lookup


class JointVectors(Protocol):
    def __call__(
        self, photos: Integers | None = None, texts: Integers | None = None
    ) -> NDArray[np.float32]:
        """Returns (pairings, width) joint vectors. `photos` and `texts` default to every item's."""


@dataclass(frozen=True)
class Spaces:
    """The spokes' vectors for some items, and the hubs' joint vectors for them."""

    vision: Lookup
    language: Lookup
    joint: Callable[[str], Iterator[JointVectors]]
    """Given a model's name, yields each seed's joint vectors, computed when they are read."""


@dataclass(frozen=True)
class Conditions:
    raw: Spaces
    """For each judged model, and for each hub's `redrawn` weights: a second random draw."""
    equalised: Spaces
    """Standardised inputs, for each untrained hub without its own scaling."""


@dataclass(frozen=True)
class StudyOutputs:
    key: str
    """The cache key of all these outputs."""
    seeds: Sequence[int]
    outputs: Mapping[str, Sequence[Arrays]]
    """What each trained model's stages gave, for each seed."""
    retrained_outputs: Mapping[str, Sequence[Arrays]]
    standardised_outputs: Mapping[str, Mapping[int, Arrays]]
    """For each stalled seed of a fully trained hub, when it is trained on standardised inputs."""
    standardising: Collection[str]
    """The models that standardise their inputs."""
    training_clusters: Integers
    """The cluster of each of the foil set's training rows."""
    tasks: Mapping[str, RetrievalSet]
    clusters: Mapping[str, str]
    """The cluster of each photo."""
    vision: Features[str | Box]
    language: Features[str]
    """The vectors of the tasks' inputs."""
    density_items: int
    originals: Conditions
    """The spaces of true test captions, each of a different cluster."""
    category_names: Sequence[str]
    categories: Conditions | None
    """The spaces of each category's mean image vector, and its name's vector."""
