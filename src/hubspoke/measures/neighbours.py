"""Nearest neighbour overlap (Collell and Moens 2018)."""

import threading

import numpy as np

from hubspoke.errors import InputError
from hubspoke.measures.neighbour_kernel import offer_tile
from hubspoke.measures.spaces import Floats, Integers, Reals, Space, checked, directions
from hubspoke.measures.tiles import Products, blocks_of, over_tiles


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
    spaces = checked([a, b], fewest=2)
    n = len(spaces[0])
    if not isinstance(k, int | np.integer) or not 1 <= k < n:
        raise InputError(f"k is {k!r}. With {n} items it must be a whole number from 1 to {n - 1}.")
    both = np.sort(np.hstack([nearest(space, k) for space in spaces]))
    return np.asarray((both[:, 1:] == both[:, :-1]).sum(axis=1) / k)


def nearest(space: Reals, k: int) -> Integers:
    """(items, k): each item's neighbours, the nearest first."""
    products, blocks = Products(directions(space)), blocks_of(len(space))
    nearness, neighbours = np.full((len(space), k), -np.inf), np.full((len(space), k), -1)
    locks = {block.start: threading.Lock() for block in blocks}

    def offer(rows: slice, columns: slice) -> None:
        tile = products(rows, columns)
        with locks[rows.start]:
            offer_tile(tile, rows.start, columns.start, nearness, neighbours)
        if rows != columns:
            with locks[columns.start]:
                offer_tile(tile.T, columns.start, rows.start, nearness, neighbours)

    over_tiles(offer, blocks)
    return np.take_along_axis(neighbours, np.lexsort((neighbours, -nearness)), axis=1)
