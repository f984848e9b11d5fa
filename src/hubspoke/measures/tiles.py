"""A space's (items, items) products, a tile at a time, so that memory is flat in the items."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke import devices
from hubspoke.threads import in_threads

Result = TypeVar("Result")
# A tile of this side keeps BLAS near its peak, and stays in the CPU's cache for its next reader.
_SIDE = 640


class Products:
    """The inner products of a matrix's rows. A GPU computes them if it has the matrix's type."""

    def __init__(self, matrix: NDArray[np.floating]) -> None:
        lacks_type = devices.current() == "mps" and matrix.dtype == np.float64
        self._on_gpu = devices.on_gpu() and not lacks_type
        self._matrix: Any = devices.to_device(matrix) if self._on_gpu else matrix

    def __call__(self, rows: slice, columns: slice) -> NDArray[np.floating]:
        tile = self._matrix[rows] @ self._matrix[columns].T
        return devices.to_numpy(tile) if self._on_gpu else np.asarray(tile)


def blocks_of(items: int, count: int | None = None) -> list[slice]:
    """Splits the items into slices of nearly equal length, the longer ones first."""
    runs = np.array_split(np.arange(items), count or -(-items // _SIDE))
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs]


def over_tiles(
    work: Callable[[slice, slice], Result], blocks: Sequence[slice]
) -> dict[tuple[int, int], Result]:
    """Runs `work` on each tile on or above the diagonal. The keys are the two blocks' numbers."""
    places = list(itertools.combinations_with_replacement(range(len(blocks)), 2))
    # MPS is not safe to call from two threads.
    each: Any = map if devices.current() == "mps" else in_threads
    results = each(lambda place: work(blocks[place[0]], blocks[place[1]]), places)
    return dict(zip(places, results, strict=True))


def distinct_pairs(tile: NDArray[Any], rows: slice, columns: slice) -> NDArray[Any]:
    """A tile's entries that are above the diagonal, row by row."""
    return np.asarray(tile[~np.tri(len(tile), dtype=bool)]) if rows == columns else tile.ravel()
