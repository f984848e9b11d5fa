"""Nearest neighbour overlap (Collell and Moens 2018)."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError
from hubspoke.measures.spaces import Floats, Space, checked, cosines, directions

_BLOCK_CELLS = 1 << 23


def neighbour_overlap(a: Space, b: Space, *, k: int = 10) -> float:
    """The share of an item's k nearest neighbours by cosine that two spaces agree on, on average.

    `a` and `b` are (items, dims), with the same items in the same order. An item is not its own
    neighbour, and of equally near items the earlier is taken. Chance is k / (items - 1), so
    values from sets of different sizes do not compare.
    """
    return float(overlap_by_item(a, b, k=k).mean())


def useful_ks(items: int) -> list[int]:
    """The paper's 1 and 10, unless so near the number of items that any spaces would agree."""
    return [k for k in (1, 10) if 2 * k < items]


def overlap_by_item(a: Space, b: Space, *, k: int) -> Floats:
    first, second = map(directions, checked([a, b], fewest=2))
    n = len(first)
    if not isinstance(k, int | np.integer) or not 1 <= k < n:
        raise InputError(f"k is {k!r}. With {n} items it must be a whole number from 1 to {n - 1}.")
    blocks = np.array_split(np.arange(n), min(n, 1 + n * n // _BLOCK_CELLS))
    shared = [(_nearest(first, rows, k) & _nearest(second, rows, k)).sum(1) for rows in blocks]
    return np.asarray(np.concatenate(shared) / k)


def _nearest(units: Floats, rows: NDArray[np.int64], k: int) -> NDArray[np.bool_]:
    """(rows, items), true for each row's k neighbours."""
    near = cosines(units[rows], units)
    near[np.arange(len(rows)), rows] = -np.inf
    kth = np.partition(near, -k, axis=1)[:, -k, None]
    nearer, tied = near > kth, near == kth
    return np.asarray(nearer | tied & (tied.cumsum(axis=1) <= k - nearer.sum(1, keepdims=True)))
