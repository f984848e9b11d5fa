"""Data sets as arrays, ready to train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hubspoke.cache.on_disk import Vectors
from hubspoke.cache.stages import array_digest
from hubspoke.data.benchmark import shape_of_rows
from hubspoke.data.records import Box, RetrievalItem
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Integers
from hubspoke.spokes.features import Features, Lookup


@dataclass(frozen=True)
class FoilExamples:
    vision: Lookup
    language: Lookup
    truth: Shape

    def __len__(self) -> int:
        return len(self.vision)

    @cached_property
    def key(self) -> str:
        labels = self.truth.foiled, self.truth.clusters, self.truth.pair
        return array_digest(*_arrays(self.vision, self.language), *labels)


@dataclass(frozen=True)
class RetrievalExamples:
    vision: Lookup
    language: Lookup
    candidates: Lookup
    """The vectors of each item's candidates. Its `rows` are (items, longest list)."""
    listed: NDArray[np.bool_]
    """(items, longest list), false past the end of a shorter list."""
    answers: Integers
    clusters: Integers

    def __len__(self) -> int:
        return len(self.vision)

    @cached_property
    def key(self) -> str:
        arrays = _arrays(self.vision, self.language, self.candidates)
        return array_digest(*arrays, self.listed, self.answers, self.clusters)


def foil_examples(
    foil: pl.DataFrame, vision: Features[str | Box], language: Features[str]
) -> FoilExamples:
    return FoilExamples(
        vision.lookup(foil["photo"]), language.lookup(foil["text"]), shape_of_rows(foil)
    )


def retrieval_examples(
    items: Sequence[RetrievalItem],
    clusters: Mapping[str, str],
    vision: Features[str | Box],
    language: Features[str],
) -> RetrievalExamples:
    lengths = np.array([len(item.candidates) for item in items])
    listed = np.arange(lengths.max()) < lengths[:, None]
    names = [candidate for item in items for candidate in item.candidates]
    flat = vision.lookup(names) if isinstance(names[0], Box) else language.lookup(map(str, names))
    rows = np.zeros(listed.shape, np.int64)
    rows[listed] = flat.rows
    return RetrievalExamples(
        vision.lookup(item.photo for item in items),
        language.lookup(item.text for item in items),
        Lookup(flat.matrix, rows),
        listed,
        np.array([item.answer for item in items]),
        _numbered([clusters[item.photo] for item in items]),
    )


def _numbered(names: list[str]) -> Integers:
    return np.unique(names, return_inverse=True)[1]


def _arrays(*lookups: Lookup) -> list[Vectors | Integers]:
    return [array for lookup in lookups for array in (lookup.matrix, lookup.rows)]
