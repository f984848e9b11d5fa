"""What a store fills itself from: any encoder of photos, texts or pairings."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")


Input_contra = TypeVar("Input_contra", contravariant=True)


_MOST_SHOWN = 200


class RefusedError(Exception):
    """A spoke can give nothing for one input, though it can for others."""

    def __init__(self, reason: str, details: str) -> None:
        """Items are counted by `reason`, so all that differs between them is in `details`."""
        super().__init__(f"{reason}: {details}")
        self.reason, self.details = reason, details


class Spoke(Protocol[Input_contra]):
    """A frozen encoder of one modality."""

    @property
    def identity(self) -> dict[str, str]:
        """All that its vectors depend on: the weights' revision, preprocessing and precision."""

    def encode(self, inputs: Sequence[Input_contra]) -> NDArray[np.float32]:
        """(inputs, dims)."""


def described(given: object) -> str:
    """Names a text, a photo or a pairing of the two in a message."""
    if isinstance(given, str):
        return f'the text "{given[:_MOST_SHOWN]}{"..." * (len(given) > _MOST_SHOWN)}"'
    if isinstance(given, tuple):
        photo, text = given[:2]
        return described(text) + (f" with {described(photo)}" if photo else "")
    if whole := getattr(given, "whole", None):
        return f"a view of {described(whole)}"
    if path := getattr(given, "path", None):
        return f"the photo {path}"
    if place := getattr(getattr(given, "stored", None), "place", None):
        return f"the photo in {place}"
    return "a photo in memory"


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch
