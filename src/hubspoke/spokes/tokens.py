"""Which tokens a spoke reads of a text, and batches of texts that need no padding."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.spoke import in_batches


def too_long_for(spoke: object, texts: Sequence[str]) -> NDArray[np.bool_] | None:
    """Which texts the spoke cuts short, if it can tell."""
    return spoke.too_long(texts) if hasattr(spoke, "too_long") else None


def kept_tokens_of(spoke: object, texts: Sequence[str]) -> list[bytes] | None:
    """For each text, the tokens that the spoke reads of it, if it can tell."""
    return spoke.kept_tokens(texts) if hasattr(spoke, "kept_tokens") else None


def packed(tokens: Iterable[Sequence[int]]) -> list[bytes]:
    """Each text's token ids as one value, which is equal only for the same ids."""
    return [np.asarray(ids, np.int32).tobytes() for ids in tokens]


def by_length(lengths: Sequence[int], size: int) -> Iterator[list[int]]:
    """The places of some texts, in batches of one length.

    None is then padded, and so each gets the vector that it gets alone. Some models read padding.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    for _, places in itertools.groupby(order, lengths.__getitem__):
        yield from in_batches(places, size)


def in_given_order(batches: Sequence[list[int]], parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The outputs of `by_length`'s batches, with a row for each text in its place."""
    return np.concatenate(parts)[np.argsort(np.concatenate(batches))]
