"""The rank of each pair's cosine among all of a space's, with no sort once there are many.

One pass counts the cosines into about 50,000 bins, and a bin's mid-rank then stands for all in
it. Treating a bin that holds a share p of the pairs as a tie moves a correlation by about p^3.
A sample of the cosines decides where the bins go, and whether float32 can tell them apart.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from hubspoke.measures.pairs import PairValues
from hubspoke.measures.rank_kernel import CELLS, STEPS, bin_tile, look_up
from hubspoke.measures.spaces import Floats, Reals, cosines, unit_rows
from hubspoke.measures.tiles import Products, distinct_pairs, over_tiles
from hubspoke.threads import in_threads

_MOST_SORTED = 1000
# The most bin numbers to keep, at two bytes each. With more, the products are computed twice.
_MOST_KEPT = 1 << 27
_SAMPLE_GROUP = 64
_TAIL = 1e-3
_CROWDED = 2e-4
_FINE_BINS = CELLS // 2 - 2


def centred_ranks(spaces: Sequence[Reals], blocks: Sequence[slice]) -> PairValues:
    """Each space's mid-ranks minus their mean, for the tiles of these blocks."""
    items = len(spaces[0])
    if items <= _MOST_SORTED:
        squares = [_sorted_ranks(space) for space in spaces]
        return lambda rows, columns: np.stack(
            [distinct_pairs(square[rows, columns], rows, columns) for square in squares]
        )

    keep = len(spaces) * items * items // 2 <= _MOST_KEPT
    histograms = in_threads(lambda space: _Histogram(space, keep=keep), spaces)
    tables = [histogram.ranks(blocks) for histogram in histograms]

    def ranks(rows: slice, columns: slice) -> Floats:
        bins = [histogram.bins(rows, columns) for histogram in histograms]
        values = np.empty((len(spaces), len(bins[0])))
        for of_space, table, row in zip(bins, tables, values, strict=True):
            look_up(of_space, table, row)
        return values

    return ranks


def _sorted_ranks(space: Reals) -> Floats:
    units = unit_rows(space)
    values = squareform(cosines(units, units), checks=False)
    _, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(squareform(_mid_ranks(counts)[bins]))


def _mid_ranks(counts: NDArray[np.int64]) -> Floats:
    return np.asarray(counts.cumsum() - counts / 2 - counts.sum() / 2)


class _Histogram:
    """Bins cos - 1 = a.b - |a|^2/2 - |b|^2/2, with a and b the unit vectors minus their mean.

    In that form the rounding error shrinks with the space, however tight it is.
    """

    def __init__(self, space: Reals, *, keep: bool) -> None:
        offsets = unit_rows(space)
        offsets -= offsets.mean(axis=0)
        self._halves = np.einsum("ij,ij->i", offsets, offsets) / 2
        sample = self._sample(offsets)
        blur = 2e-6 * STEPS * self._halves.mean()
        self._matrix = offsets if _has_ties(sample, blur) else offsets.astype(np.float32)
        self._grid = _grid(sample)
        self._kept: dict[tuple[int, int], NDArray[np.uint16]] = {}
        self._keep = keep

    def ranks(self, blocks: Sequence[slice]) -> Floats:
        """Counts every pair, and gives each bin's centred mid-rank."""
        self._products = Products(self._matrix)
        counts: dict[int, NDArray[np.int64]] = defaultdict(self._no_counts)

        def count(rows: slice, columns: slice) -> None:
            bins = self._bin(rows, columns, counts[threading.get_ident()])
            if self._keep:
                self._kept[rows.start, columns.start] = bins

        over_tiles(count, blocks)
        return _mid_ranks(np.sum(list(counts.values()), axis=0))

    def bins(self, rows: slice, columns: slice) -> NDArray[np.uint16]:
        if self._keep:
            return self._kept.pop((rows.start, columns.start))
        return self._bin(rows, columns, self._no_counts())

    def _bin(self, rows: slice, columns: slice, counts: NDArray[np.int64]) -> NDArray[np.uint16]:
        tile, halves = self._products(rows, columns), self._halves
        return bin_tile(tile, halves[rows], halves[columns], rows == columns, *self._grid, counts)

    def _no_counts(self) -> NDArray[np.int64]:
        return np.zeros(2 * CELLS, np.int64)

    def _sample(self, offsets: Floats) -> Floats:
        """Sorted values of the pairs within random groups, in which every item weighs alike."""
        order = np.random.default_rng(0).permutation(len(offsets))
        parts = []
        for group in np.array_split(order, -(-len(order) // _SAMPLE_GROUP)):
            members, halves = offsets[group], self._halves[group]
            parts.append(squareform(members @ members.T - halves[:, None] - halves, checks=False))
        return np.sort(np.rint(STEPS * np.concatenate(parts)))


def _has_ties(sample: Floats, blur: float) -> bool:
    """Whether so many values lie within float32's error of each other that their order matters."""
    near = sample.searchsorted(sample + blur, "right") - sample.searchsorted(sample - blur) - 1
    return bool(np.sqrt(np.mean(np.square(near / len(sample)))) > 1e-4)


def _grid(sample: Floats) -> tuple[float, float, NDArray[np.int64], Floats]:
    """Equal cells over the bulk of the sample, and further edges inside the crowded ones.

    The edges come in twos around a sampled value, so that a common value has a bin to itself.
    """
    low, high = np.quantile(sample, [_TAIL, 1 - _TAIL])
    scale = CELLS / max(high - low, 1)

    def cell(values: Floats) -> NDArray[np.int64]:
        return np.asarray(np.clip((values - low) * scale, 0, CELLS - 1), np.int64)

    cells = cell(sample)
    crowded = sample[np.bincount(cells)[cells] > _CROWDED * len(sample)]
    values = np.unique(crowded[:: -(-len(sample) // _FINE_BINS)])
    edges = np.unique([values - 0.5, values + 0.5])
    return float(low), float(scale), cell(edges).searchsorted(np.arange(CELLS + 1)), edges
