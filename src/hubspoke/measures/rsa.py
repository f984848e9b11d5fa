"""Representational similarity analysis (Kriegeskorte et al. 2008)."""

from collections.abc import Iterator, Sequence

import numpy as np

from hubspoke.errors import InputError
from hubspoke.measures.pairs import groups_of, normalised, pair_sums
from hubspoke.measures.ranks import centred_ranks
from hubspoke.measures.spaces import Floats, Reals, Space, checked
from hubspoke.measures.tiles import blocks_of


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
    arrays = checked(spaces, fewest=3)
    return np.clip(next(_correlations(arrays, blocks_of(len(arrays[0])))), -1, 1)


def rsa_jackknife(spaces: Sequence[Space]) -> Floats:
    """(1 + groups, spaces, spaces): `rsa_matrix`, then it again without each group of items.

    The ranks stay those of the whole set, which saves ranking again for every group.
    """
    arrays = checked(spaces, fewest=3)
    order, blocks = groups_of(len(arrays[0]))
    return np.stack(list(_correlations([array[order] for array in arrays], blocks)))


def _correlations(spaces: Sequence[Reals], blocks: Sequence[slice]) -> Iterator[Floats]:
    for items, totals, products in pair_sums(centred_ranks(spaces, blocks), blocks):
        if items.all() and not (whole := np.diag(products)).all():
            raise InputError(
                f"All cosines of space {whole.argmin() + 1} are equal, so they have no order."
            )
        pairs = items.sum() * (items.sum() - 1) / 2
        yield normalised(products - np.outer(totals, totals) / pairs, whole)
