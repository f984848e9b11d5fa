"""Nearest neighbour overlap (Collell and Moens 2018)."""

import threading
from collections.abc import Sequence

import numpy as np

from hubspoke.errors import InputError
from hubspoke.measures.estimates import SHARE, Estimate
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
    """Returns the paper's k of 1 and 10, without one so large that any spaces would agree."""
    return [k for k in (1, 10) if 2 * k < items]


def overlap_by_item(a: Space, b: Space, *, k: int) -> Floats:
    spaces = checked([a, b], fewest=2)
    n = len(spaces[0])
    if not isinstance(k, int | np.integer) or not 1 <= k < n:
        raise InputError(f"k is {k!r}. With {n} items it must be a whole number from 1 to {n - 1}.")
    both = np.sort(np.hstack([nearest(space, k) for space in spaces]))
    return np.asarray((both[:, 1:] == both[:, :-1]).sum(axis=1) / k)


def overlap_estimate(spaces: Sequence[Space], other: Space, *, k: int) -> Estimate:
    """The overlap of each seed's space with another space. It needs k + 2 items.

    With the neighbours held fixed, the variance is about half the true one. The jackknife's is
    about three times the true one, since it counts what several items do together once for each
    of them. So an item's influence is a blend of the two. Where related spaces have neighbours
    that cluster, as in few dimensions, their errors go together and the jackknife weighs more.
    The weights were chosen in simulation.
    """
    *by_seed, reference = (
        nearest(space, k + 1) for space in checked([*spaces, other], fewest=k + 2)
    )
    n = len(reference)
    values, influences = [], []
    for neighbours in by_seed:
        by_item, without_item = overlap_jackknife(neighbours, reference)
        fixed = (by_item - by_item.mean()) / n
        jackknife = (without_item.mean() - without_item) * (n - 1) / n
        weight = 0.3
        if by_item.mean() > 2 * k / (n - 1):
            weight += 0.3 * (_clustering(neighbours[:, :k]) + _clustering(reference[:, :k]))
        values.append(by_item.mean())
        influences.append(weight * jackknife + (1 - weight) * fixed)
    return Estimate(np.array(values), np.stack(influences), n, SHARE)


def _clustering(neighbours: Integers) -> float:
    """The share of an item's neighbours' neighbours that are its own too, on average."""
    second = neighbours[neighbours].reshape(len(neighbours), -1)
    return sum(np.count_nonzero(second == first[:, None]) for first in neighbours.T) / second.size


def overlap_jackknife(a: Integers, b: Integers) -> tuple[Floats, Floats]:
    """Each item's overlap, and the whole set's without that item, from k + 1 neighbours in each.

    Where the item that is left out was a neighbour, the next nearest takes its place.
    """
    n, k = len(a), a.shape[1] - 1
    same = a[:, :, None] == b[:, None, :]
    shared = same[:, :k, :k].any(axis=2)
    a_next_is_shared, b_next_is_shared = same[:, k, :k].any(axis=1), same[:, :k, k].any(axis=1)
    changes = np.zeros(n)
    np.add.at(changes, a[:, :k], a_next_is_shared[:, None] + shared * (same[:, k, k, None] - 1.0))
    np.add.at(changes, b[:, :k], 1.0 * b_next_is_shared[:, None])
    counts = shared.sum(axis=1)
    return counts / k, (counts.sum() - counts + changes) / (k * (n - 1))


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
