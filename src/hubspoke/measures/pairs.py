"""Sums over pairs of items, whole and with each group of items left out, for a jackknife.

Pairs that share an item are not independent, so it is items that must be left out.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.tiles import blocks_of, over_tiles

_GROUPS = 20
_ROUNDING = 1e-10
PairValues = Callable[[slice, slice], Floats]
"""(spaces, distinct pairs) for a tile."""


class PairSums(NamedTuple):
    items: NDArray[np.bool_]
    """Marks the items that the sums include."""
    totals: Floats
    """(spaces,)"""
    products: Floats
    """(spaces, spaces)"""


def groups_of(items: int) -> tuple[Integers, list[slice]]:
    """Deals the items out in turn: the order that puts each group in a block, and those blocks."""
    order = np.argsort(np.arange(items) % _GROUPS, kind="stable")
    return order, blocks_of(items, min(items, _GROUPS))


def pair_sums(values: PairValues, blocks: Sequence[slice]) -> Iterator[PairSums]:
    """The sums over all items, then without each block in turn."""

    def sums(rows: slice, columns: slice) -> Floats:
        tile = values(rows, columns)
        return np.vstack([tile.sum(axis=1), tile @ tile.T])

    tiles = over_tiles(sums, blocks)
    whole = np.sum(list(tiles.values()), axis=0)
    yield PairSums(np.ones(blocks[-1].stop, bool), whole[0], whole[1:])
    for index, block in enumerate(blocks):
        items = np.ones(blocks[-1].stop, bool)
        items[block] = False
        left = whole - np.sum([tile for place, tile in tiles.items() if index in place], axis=0)
        yield PairSums(items, left[0], left[1:])


def normalised(products: Floats, scale: Floats | float = 0) -> Floats:
    """Inner products as cosines, or NaN where a square is only rounding beside its `scale`."""
    squares = np.diag(products)
    lengths = np.sqrt(np.where(squares > _ROUNDING * scale, squares, np.nan))
    return np.asarray(products / np.outer(lengths, lengths))
