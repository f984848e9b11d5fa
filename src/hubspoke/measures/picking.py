"""The best of several, without the luck that made it the best."""

from collections.abc import Sequence

import numpy as np

from hubspoke.measures.estimates import Estimate
from hubspoke.measures.folds import folds_of


def value_of_picking(candidates: Sequence[Estimate]) -> float:
    """The mean over folds of the score there of the candidate that is best on the other folds.

    The candidates share their clusters. A fold's score follows from its clusters' influence.
    """
    values = np.array([candidate.value for candidate in candidates])
    influence = np.array([candidate.influence.mean(axis=0) for candidate in candidates])
    folds, total = folds_of(np.arange(influence.shape[1])), 0.0
    for fold in np.unique(folds):
        share, of_fold = (folds == fold).mean(), influence[:, folds == fold].sum(axis=1)
        picked = np.argmax(values - of_fold / (1 - share))
        total += share * values[picked] + of_fold[picked]
    return float(total)
