"""Scores for choosing among candidates."""

import numpy as np

from hubspoke.measures.spaces import Floats, Integers


def hits_and_ranks(scores: Floats, answers: Integers) -> tuple[Floats, Floats]:
    """P@1 and the right candidate's rank for each item, as expected if ties were broken by lot.

    `scores` is (items, candidates), with -inf past the end of a shorter list.
    """
    right = scores[np.arange(len(scores)), answers, None]
    better, tied = (scores > right).sum(axis=1), (scores == right).sum(axis=1)
    return (better == 0) / tied, better + (tied + 1) / 2
