"""Deals clusters into folds, for a rule that is fitted on the set that it scores."""

import numpy as np
from scipy import sparse

from hubspoke.measures.spaces import Integers

_FOLDS, _FEWEST_UNITS = 5, 10


def folds_of(clusters: Integers) -> Integers:
    """Each row's fold. The clusters are dealt out in turn, and each stays whole."""
    return np.unique(clusters, return_inverse=True)[1] % _FOLDS


def by_captions(clusters: Integers, texts: Integers, pairs: tuple[Integers, Integers]) -> Integers:
    """Each row's unit, which no fold may split: the clusters that have a pair of the same texts.

    A probe could else learn a repeated pair of captions by heart. Where that would leave too few
    units to deal, or one with over a quarter of the rows, they are the clusters.
    """
    true, foils = pairs
    of_pairs = np.sort(np.stack([texts[true], texts[foils]], axis=1), axis=1)
    count = int(clusters.max()) + 1
    captions = count + np.unique(of_pairs, axis=0, return_inverse=True)[1].ravel()
    size = count + len(captions)
    links = sparse.coo_array((np.ones(len(true)), (clusters[true], captions)), shape=(size, size))
    units = sparse.csgraph.connected_components(links, directed=False)[1][clusters]
    sizes = np.unique(units, return_counts=True)[1]
    can_be_dealt = len(sizes) >= _FEWEST_UNITS and sizes.max() <= len(units) / 4
    return np.asarray(units if can_be_dealt else clusters, np.int64)
