"""Deals clusters into folds, for a rule that is fitted on the set that it scores."""

import numpy as np

from hubspoke.measures.spaces import Integers

_FOLDS = 5


def folds_of(clusters: Integers) -> Integers:
    """Each row's fold. The clusters are dealt out in turn, and each stays whole."""
    return np.unique(clusters, return_inverse=True)[1] % _FOLDS
