"""Representational similarity analysis (Kriegeskorte et al. 2008)."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from hubspoke.errors import InputError
from hubspoke.measures.pairs import distinct_pairs, normalised, pair_sums
from hubspoke.measures.spaces import Floats, Space, checked, cosines, unit_rows


def rsa(a: Space, b: Space) -> float:
    """Spearman's correlation between two spaces' cosines, over all distinct pairs of items.

    `a` and `b` are (items, dims), with the same items in the same order. Tied cosines share
    their mean rank. Every pair weighs alike, so for local structure use `neighbour_overlap`.
    """
    return float(rsa_matrix([a, b])[0, 1])


def rsa_matrix(spaces: Sequence[Space]) -> Floats:
    """`rsa` between each two of the spaces, as a (spaces, spaces) array."""
    if len(spaces) == 0:
        raise InputError("There are no spaces to compare.")
    ranks = _centred_ranks(spaces)
    return np.clip(normalised(ranks @ ranks.T), -1, 1)


def rsa_jackknife(spaces: Sequence[Space]) -> Floats:
    """(1 + groups, spaces, spaces): `rsa_matrix`, then it again without each group of items.

    The ranks stay those of the whole set, which saves sorting again for every group.
    """
    matrices = []
    for items, totals, products in pair_sums(_centred_ranks(spaces), len(spaces[0])):
        pairs = items.sum() * (items.sum() - 1) / 2
        matrices.append(normalised(products - np.outer(totals, totals) / pairs))
    return np.stack(matrices)


def _centred_ranks(spaces: Sequence[Space]) -> Floats:
    arrays = checked(spaces, fewest=3)
    pairs = len(arrays[0]) * (len(arrays[0]) - 1) // 2
    ranks = np.empty((len(arrays), pairs))
    for index, space in enumerate(arrays):
        units = unit_rows(space)
        ranks[index] = rankdata(distinct_pairs(cosines(units, units))) - (pairs + 1) / 2
        if not ranks[index].any():
            raise InputError(f"All cosines of space {index + 1} are equal, so they have no order.")
    return ranks
