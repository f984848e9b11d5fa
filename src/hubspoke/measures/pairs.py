"""Sums over pairs of items, whole and with each group of items left out, for a jackknife.

Pairs that share an item are not independent, so it is items that must be left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.spaces import Floats

_GROUPS = 40


class PairSums(NamedTuple):
    items: NDArray[np.bool_]
    """Which items are in."""
    totals: Floats
    """(spaces,)"""
    products: Floats
    """(spaces, spaces)"""


def distinct_pairs(square: Floats) -> Floats:
    """The entries above the diagonal, row by row."""
    return np.asarray(square[~np.tri(len(square), dtype=bool)])


def pair_sums(values: Floats, items: int) -> Iterator[PairSums]:
    """For (spaces, distinct pairs): the sums over all items, then without each group in turn."""
    totals, products = values.sum(axis=1), values @ values.T
    yield PairSums(np.ones(items, bool), totals, products)
    groups = np.arange(items) % _GROUPS
    above = ~np.tri(items, dtype=bool)
    for group in range(min(items, _GROUPS)):
        out = groups == group
        lost = values[:, (out[:, None] | out)[above]]
        yield PairSums(~out, totals - lost.sum(axis=1), products - lost @ lost.T)


def normalised(products: Floats) -> Floats:
    """Inner products as cosines."""
    lengths = np.sqrt(np.diag(products))
    return np.asarray(products / np.outer(lengths, lengths))
