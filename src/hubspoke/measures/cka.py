"""Linear centred kernel alignment (Kornblith et al. 2019)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError
from hubspoke.measures.pairs import groups_of, normalised, pair_sums
from hubspoke.measures.spaces import Floats, Space, checked
from hubspoke.measures.tiles import Products, distinct_pairs


def cka(a: Space, b: Space, *, unbiased: bool = True) -> float:
    """Linear CKA of two (items, dims) spaces with the same items in the same order.

    The unbiased form is near 0 for independent spaces, and can be negative. The biased form
    nears 1 for any two spaces with more dimensions than items. Both follow the directions of
    most variance, so one far outlier can decide them; `rsa` is less swayed.
    """
    spaces = _centred([a, b], fewest=4 if unbiased else 2)
    if len(spaces[0]) < max(space.shape[1] for space in spaces):
        kernels = np.stack([(space @ space.T).ravel() for space in spaces])
        traces = kernels @ kernels.T
    else:
        traces = np.array([[np.square(x.T @ y).sum() for y in spaces] for x in spaces])
    if not unbiased:
        return float(normalised(traces)[0, 1])
    diagonals = np.stack([np.square(space).sum(axis=1) for space in spaces])
    hsic = _unbiased_hsic(traces - diagonals @ diagonals.T, spaces, np.ones(len(spaces[0]), bool))
    if (np.diag(hsic) <= 1e-12 * np.diag(traces)).any():
        raise InputError("Unbiased CKA is undefined: too few items of a space differ.")
    return float(normalised(hsic)[0, 1])


def cka_jackknife(spaces: Sequence[Space]) -> Floats:
    """(1 + groups, spaces, spaces): unbiased CKA, then it again without each group of items."""
    centred = _centred(spaces, fewest=5)
    order, blocks = groups_of(len(centred[0]))
    centred = [space[order] for space in centred]
    kernels = list(map(Products, centred))

    def values(rows: slice, columns: slice) -> Floats:
        return np.stack(
            [distinct_pairs(kernel(rows, columns), rows, columns) for kernel in kernels]
        )

    sums = list(pair_sums(values, blocks))
    whole = np.diag(sums[0].products)
    return np.stack(
        [
            normalised(_unbiased_hsic(2 * products, centred, items), whole)
            for items, _, products in sums
        ]
    )


def _unbiased_hsic(traces: Floats, spaces: Sequence[Floats], items: NDArray[np.bool_]) -> Floats:
    """The estimator of Song et al. (2012) times n(n - 3), from tr(KL) with zeroed diagonals."""
    n = int(items.sum())
    row_sums = np.stack([x @ (items @ x) - np.einsum("ij,ij->i", x, x) for x in spaces])[:, items]
    totals = row_sums.sum(axis=1)
    whole = np.outer(totals, totals) / ((n - 1) * (n - 2))
    return np.asarray(traces + whole - 2 / (n - 2) * row_sums @ row_sums.T)


def _centred(spaces: Sequence[Space], *, fewest: int) -> list[Floats]:
    centred = []
    for index, space in enumerate(checked(spaces, fewest=fewest)):
        if (space == space[0]).all():
            raise InputError(f"All rows of space {index + 1} are equal, so it has no structure.")
        space = space - space.mean(axis=0, dtype=np.float64)
        centred.append(space / np.abs(space).max())
    return centred
