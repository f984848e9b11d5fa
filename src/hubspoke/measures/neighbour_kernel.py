"""Keeps each item's k nearest so far, as a heap with the farthest on top."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.compiling import compiled
from hubspoke.measures.rank_kernel import STEPS


@compiled()
def offer_tile(
    tile: NDArray[np.floating],
    first_row: int,
    first_column: int,
    nearness: NDArray[np.float64],
    neighbours: NDArray[np.int64],
) -> None:
    """Offers a tile's columns to its rows. Of equally near items the earlier wins."""
    k = nearness.shape[1]
    for row in range(tile.shape[0]):
        near, who = nearness[first_row + row], neighbours[first_row + row]
        for column in range(tile.shape[1]):
            value, item = np.rint(STEPS * tile[row, column]), first_column + column
            if _farther(value, item, near[0], who[0]) or item == first_row + row:
                continue
            place = 0
            while 2 * place + 1 < k:
                child, other = 2 * place + 1, min(2 * place + 2, k - 1)
                if _farther(near[other], who[other], near[child], who[child]):
                    child = other
                if _farther(value, item, near[child], who[child]):
                    break
                near[place], who[place] = near[child], who[child]
                place = child
            near[place], who[place] = value, item


@compiled()
def _farther(value: float, item: int, other_value: float, other_item: int) -> bool:
    return value < other_value or (value == other_value and item > other_item)
