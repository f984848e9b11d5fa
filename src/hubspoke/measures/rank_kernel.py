"""The compiled loops of `ranks`."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.compiling import compiled
from hubspoke.measures.spaces import DECIMALS

CELLS = 1 << 15
STEPS = 10.0**DECIMALS
"""A cosine is counted in whole steps, so that values that are equal on paper tie."""


@compiled()
def bin_tile(
    tile: NDArray[np.floating],
    row_halves: NDArray[np.float64],
    column_halves: NDArray[np.float64],
    on_diagonal: bool,
    low: float,
    scale: float,
    first_edge: NDArray[np.int64],
    edges: NDArray[np.float64],
    counts: NDArray[np.int64],
) -> NDArray[np.uint16]:
    """The bin of each distinct pair, which is its cell plus the edges below it. Adds to counts."""
    height, width = tile.shape
    bins = np.empty(height * (height - 1) // 2 if on_diagonal else height * width, np.uint16)
    values, cells = np.empty(width), np.empty(width, np.int32)
    done = 0
    for i in range(height):
        # This loop is apart from the next so that it compiles to vector instructions.
        for j in range(width):
            values[j] = np.rint(STEPS * (tile[i, j] - row_halves[i] - column_halves[j]))
            cells[j] = min(max((values[j] - low) * scale, 0.0), CELLS - 1.0)
        for j in range(i + 1 if on_diagonal else 0, width):
            below, above = first_edge[cells[j]], first_edge[cells[j] + 1]
            while below < above:
                middle = (below + above) // 2
                if edges[middle] < values[j]:
                    below = middle + 1
                else:
                    above = middle
            bins[done] = cells[j] + below
            counts[cells[j] + below] += 1
            done += 1
    return bins


@compiled()
def look_up(bins: NDArray[np.uint16], table: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    for index in range(len(bins)):
        out[index] = table[bins[index]]
