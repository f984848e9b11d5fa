"""Ridge read-outs on groups of two photos by two captions, scored on groups that they never saw.

A group enters as a difference, such as its first photo's vector minus its second's. Each read-out
is solved among the groups, from their (groups, groups) kernel, so a wide space costs no more.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from hubspoke.measures.shapes.shape import above
from hubspoke.measures.spaces import Floats, Integers, Reals, standardised

_FOLDS, _PENALTY = 10, 0.1
# A difference under this share of its vectors' length is rounding, which must not be magnified.
_ROUNDING = 1e-5


def families(marks: Iterable[Iterable[Hashable]]) -> Integers:
    """Numbers the groups so that any two with a mark in common have the same number."""
    joined, firsts = DisjointSet(), []
    for first, *others in marks:
        firsts.append(first)
        for mark in (first, *others):
            joined.add(mark)
            joined.merge(first, mark)
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(joined[first], len(numbers)) for first in firsts], np.int64)


def difference_kernel(vectors: Reals, signs: Sequence[int] = (1, -1)) -> Floats:
    """The cosines between the groups' signed sums, from (groups, len(signs), dims) vectors.

    Each dimension is first given the same spread, so that a few large ones do not hide the rest.
    """
    differences = np.einsum("gsd,s->gd", vectors, np.array(signs, np.float64))
    lengths = np.linalg.norm(vectors, axis=2).max(axis=1)
    differences[np.linalg.norm(differences, axis=1) <= _ROUNDING * lengths] = 0
    spread = np.sqrt(np.square(differences).mean(axis=0))
    differences /= np.maximum(spread, 1e-3 * spread.mean() or 1)
    return _as_cosines(differences @ differences.T)


def product_kernel(regions: Reals) -> Floats:
    """The same for products of two features in one region, from (groups, 2, regions, dims).

    If a region's vector is its colour's plus its shape's, only such a product says which colour
    goes with which shape. Whatever reads the regions one by one can form it.
    """
    groups, _, count, dims = regions.shape
    scaled = standardised(regions.reshape(2 * groups, -1)).reshape(-1, dims) / np.sqrt(dims)
    photos = np.square(scaled @ scaled.T).reshape(groups, 2, count, groups, 2, count).sum((2, 5))
    signs = np.array([1.0, -1.0])
    kernel = np.einsum("a,gahb,b->gh", signs, photos, signs)
    differs = kernel.diagonal() > _ROUNDING * photos.max()
    return _as_cosines(kernel * np.outer(differs, differs))


def held_out(kernel: Floats, targets: Floats, family: Integers) -> Floats:
    """Each group's (groups, k) targets, as a ridge regression on the other folds predicts them.

    A family stays in one fold. There is no intercept, since a group may be taken in either order.
    """
    folds, predicted = family % _FOLDS, np.zeros(targets.shape)
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        fitted = kernel[np.ix_(train, train)] + _PENALTY * np.eye(train.sum())
        predicted[test] = kernel[np.ix_(test, train)] @ np.linalg.solve(fitted, targets[train])
    return predicted


def agreement(a: Floats, b: Floats) -> Floats:
    """For each group, 1 if its two (groups, k) rows point the same way, and a half for a tie."""
    return above(np.vecdot(a, b).round(9), 0)


def matched(kernel: Floats, family: Integers) -> Floats:
    """For each group, whether a read-out that is fitted to give every group +1 is above zero.

    On the product of two towers' kernels, that is whether dv' M dt > 0 for the fitted matrix M
    (Koishigarina et al. 2025).
    """
    ones = np.ones((len(kernel), 1))
    return agreement(held_out(kernel, ones, family), ones)


def _as_cosines(kernel: Floats) -> Floats:
    lengths = np.sqrt(kernel.diagonal())
    lengths = np.where(lengths > 0, lengths, 1)
    return np.asarray(kernel / np.outer(lengths, lengths))
