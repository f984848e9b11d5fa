"""The vectors of a study's photos, boxes and texts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.on_disk import Vectors, collect, in_parts, subset
from hubspoke.cache.store import Store
from hubspoke.data.images.photo import Crop, Photo
from hubspoke.files import digest

Name = TypeVar("Name")
Input = TypeVar("Input")


@dataclass(frozen=True)
class Lookup:
    """A vector for each item, with each distinct vector held once."""

    matrix: Vectors
    rows: NDArray[np.int64]

    def __getitem__(self, items: NDArray[np.int64] | slice) -> NDArray[np.float32]:
        return self.matrix[self.rows[items]]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def moments(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each dimension's mean and standard deviation, over the distinct vectors."""
        count = len(self.matrix)
        mean = np.sum([part.sum(0, np.float64) for part in in_parts(self.matrix)], axis=0) / count
        squares = [np.square(part - mean).sum(axis=0) for part in in_parts(self.matrix)]
        return mean, np.sqrt(np.sum(squares, axis=0) / count)

    def blank(self) -> "Lookup":
        """The same zero for every item, which is what a blind model gets."""
        return Lookup(np.zeros((1, 1), np.float32), np.zeros_like(self.rows))

    @property
    def is_blank(self) -> bool:
        return self.matrix.shape == (1, 1) and not self.matrix[:].any()


@dataclass(frozen=True)
class Features(Generic[Name]):
    """A row for each distinct input, and the row of each name for one."""

    matrix: Vectors
    row: Mapping[Name, int]

    def lookup(self, names: Iterable[Name]) -> Lookup:
        rows = np.fromiter((self.row[name] for name in names), np.int64)
        used, renumbered = np.unique(rows, return_inverse=True)
        return Lookup(subset(self.matrix, used), renumbered)

    def only(self, names: Iterable[Name]) -> "Features[Name]":
        """A copy that holds no other vector."""
        wanted = list(names)
        kept = self.lookup(wanted)
        return Features(kept.matrix, dict(zip(wanted, kept.rows.tolist(), strict=True)))


def text_inputs(texts: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each text's digest and input, shortest first, so that batches need little padding."""
    return {text: (digest(text), text) for text in sorted(set(texts), key=lambda t: (len(t), t))}


def photo_inputs(photos: Mapping[Name, Photo]) -> dict[Name, tuple[str, Photo]]:
    """Each photo's digest in the store, and its input. List the crops of one photo in a row."""
    return {name: (_store_digest(photo), photo) for name, photo in photos.items()}


def _store_digest(photo: Photo) -> str:
    """A photo's digest in the store, where a whole photo is a crop with no edges."""
    return photo.digest if isinstance(photo, Crop) else digest(photo.digest, None)


def extract(
    store: Store[Input],
    inputs: Mapping[Name, tuple[str, Input]],
    *,
    description: str,
    spill: Path | None = None,
) -> Features[Name]:
    """`spill` names a file for the vectors, if they are too many for memory."""
    distinct = dict(inputs.values())
    rows = {key: row for row, key in enumerate(distinct)}
    matrix = (
        collect(store.in_parts(distinct, description=description), len(distinct), spill)
        if spill
        else store.vectors(distinct, description=description)
    )
    return Features(matrix, {name: rows[key] for name, (key, _) in inputs.items()})
