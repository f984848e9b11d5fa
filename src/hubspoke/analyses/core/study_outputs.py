"""What only a job that trains its hubs can give to the analyses."""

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
        """(pairings, width) for the photos of some items with the texts of others, or their own."""


@dataclass(frozen=True)
class Spaces:
    """The spokes' vectors for some items, and the hubs' joint vectors for them."""

    vision: Lookup
    language: Lookup
    joint: Callable[[str], Iterator[JointVectors]]
    """By a model's name, for each seed. Each is computed when it is read."""


@dataclass(frozen=True)
class Conditions:
    raw: Spaces
    """For each judged model, and for each hub's `redrawn` weights: a second random draw."""
    equalised: Spaces
    """Standardised inputs, for each untrained hub without its own scaling."""


@dataclass(frozen=True)
class StudyOutputs:
    key: str
    """Identifies all of it."""
    seeds: Sequence[int]
    outputs: Mapping[str, Sequence[Arrays]]
    """What each trained model's stages gave, for each seed."""
    retrained_outputs: Mapping[str, Sequence[Arrays]]
    standardising: Collection[str]
    """The models that standardise their inputs."""
    training_clusters: Integers
    """Of the foil set's training rows."""
    tasks: Mapping[str, RetrievalSet]
    clusters: Mapping[str, str]
    """Of each photo."""
    vision: Features[str | Box]
    language: Features[str]
    """The vectors of the tasks' inputs."""
    density_items: int
    originals: Conditions
    """For true test captions, each of another cluster."""
    category_names: Sequence[str]
    categories: Conditions | None
    """For each category's mean image vector, and its name's vector."""
