"""Vectors that are too many for memory, and are read from a file as they are needed."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError
from hubspoke.files import writing
from hubspoke.measures.spaces import Integers

MOST_BYTES_IN_MEMORY = 1 << 28
_PART = 4096


@dataclass(frozen=True, eq=False)
class RowsOnDisk:
    """Some rows of a file of float32. Indexing reads them, as it would those of an array.

    The file is not mapped, since every page that was once read would then count as memory in use.
    """

    path: Path
    width: int
    places: Integers
    """Each row's place in the file."""
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.places), self.width

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Integers | slice) -> NDArray[np.float32]:
        places = self.places[rows]
        vectors = np.empty((*places.shape, self.width), np.float32)
        size, flat = self.width * self.dtype.itemsize, places.ravel()
        target = vectors.reshape(-1).view(np.uint8).data
        # Rows that follow each other in the file take one read.
        starts = np.flatnonzero(np.diff(flat, prepend=-2) != 1).tolist()
        try:
            with self.path.open("rb", buffering=0) as file:
                for start, stop in itertools.pairwise([*starts, len(flat)]):
                    file.seek(size * int(flat[start]))
                    part = target[size * start : size * stop]
                    while part:
                        if not (count := file.readinto(part)):
                            raise EOFError
                        part = part[count:]
        except (FileNotFoundError, EOFError):
            raise InputError(
                f"{self.path} was removed or cut during the run. Run it again."
            ) from None
        return vectors


Vectors: TypeAlias = NDArray[np.float32] | RowsOnDisk


def collect(parts: Iterator[NDArray[np.float32]], count: int, path: Path) -> Vectors:
    """Joins parts with `count` rows in all: in memory, or if they are too many, in this file."""
    first = next(parts)
    width = first.shape[1]
    if count * first[0].nbytes <= MOST_BYTES_IN_MEMORY:
        return first if len(first) == count else np.concatenate([first, *parts])
    _write(path, itertools.chain([first], parts))
    return RowsOnDisk(path, width, np.arange(count))


def subset(vectors: Vectors, rows: Integers) -> Vectors:
    """These rows. Those on disk stay there."""
    if isinstance(vectors, RowsOnDisk):
        return replace(vectors, places=vectors.places[rows])
    return vectors[rows]


def in_parts(vectors: NDArray[Any] | RowsOnDisk) -> Iterator[NDArray[Any]]:
    """All the rows, a few megabytes at a time."""
    return (vectors[start : start + _PART] for start in range(0, len(vectors), _PART))


def _write(path: Path, parts: Iterable[NDArray[np.float32]]) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
    for part in parts:
        with writing(path), path.open("ab") as file:
            file.write(np.ascontiguousarray(part, np.float32).data)
