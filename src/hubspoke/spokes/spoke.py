"""What a spoke is."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Input_contra = TypeVar("Input_contra", contravariant=True)


class Spoke(Protocol[Input_contra]):
    """A frozen encoder of one modality."""

    @property
    def identity(self) -> dict[str, str]:
        """All that its vectors depend on: the weights' revision, preprocessing and precision."""

    def encode(self, inputs: Sequence[Input_contra]) -> NDArray[np.float32]:
        """(inputs, dims)."""


def too_long_for(spoke: object, texts: Sequence[str]) -> NDArray[np.bool_] | None:
    """Which texts the spoke cuts short, if it can tell."""
    return np.asarray(spoke.too_long(texts)) if hasattr(spoke, "too_long") else None


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch
