"""A pairwise accuracy without what could be scored with no photo, so that guessing gets one half.

Both estimates count for fewer items than the set has, and their uncertainty says so. With
`clusters` of zero, no item is left to tell sight from guessing.
"""

from dataclasses import replace

import numpy as np

from hubspoke.files import stream
from hubspoke.measures.estimates import SHARE, Estimate, by_cluster
from hubspoke.measures.folds import folds_of
from hubspoke.measures.intervals import Uncertainty
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.ranked import Ranked
from hubspoke.measures.shapes.shape import Shape, above
from hubspoke.measures.spaces import Floats, Integers

_MOST_PARTNERS = 20


def balanced_against(shape: Shape, logits: Floats, rule: Floats) -> Uncertainty:
    """A model's score when the comparisons that a rule wins weigh as much as those that it loses.

    A model that follows the rule gets one half, and one that ignores it keeps its score.
    `logits` are the model's, (seeds, rows), and `rule` the rule's, (rows,).
    """
    true, false = _comparisons(shape)
    wins, of_rule = above(logits[:, false], logits[:, true]), above(rule[false], rule[true])
    sides = (2 * of_rule).astype(np.int64)
    lost, _, won = counts = np.bincount(sides, minlength=3)
    weights = np.array([2 * won, won + lost, 2 * lost])[sides].astype(np.float64)
    if not won + lost:
        weights += 1
    if not weights.any():
        return _unknown(shape.main_score(logits))
    weights /= weights.sum()
    values = wins @ weights
    # The two sides' weights are fixed at a half each, so an item moves only its own side's mean.
    means = np.stack([np.bincount(sides, row, 3) for row in wins]) / np.maximum(counts, 1)
    untied = (means[:, :1] + means[:, 2:]) / 2
    centres = np.where(sides == 1, values[:, None], means[:, sides] - untied + values[:, None])
    members = [false, true] if isinstance(shape, Labelled) else [false]
    clusters = shape.clusters[np.concatenate(members)]
    influence = by_cluster(np.tile((wins - centres) * weights, len(members)), clusters)
    return _at_size(
        Estimate(values, influence, len(true), SHARE),
        clusters=_effective_count(clusters, np.tile(weights, len(members))),
        items=min(_effective_count(rows, weights) for rows in members),
    )


def beyond_guessing(score: Estimate, guess: Estimate) -> Uncertainty:
    """The score that a model would get if its guesses were right half of the time.

    `guess` is its score when it cannot use the photo, on the same items or a sample of them. A
    model that sees a share q of the items and guesses the rest errs on (1 - q)(1 - guess) of
    them. This returns 1 - (1 - q) / 2, and no less than one half.
    """
    assert score.clusters is not None
    assert guess.clusters is not None
    room = 1 - guess.values
    if room.min() <= 0:
        return _unknown(score)
    of_guess = np.zeros_like(score.influence)
    of_guess[:, np.searchsorted(score.clusters, guess.clusters)] = guess.influence
    unseen = np.minimum((1 - score.values) / room, 1)
    influence = (score.influence - unseen[:, None] * of_guess) / (2 * room[:, None])
    share = min(2 * float(room.mean()), 1)
    return _at_size(
        Estimate(1 - unseen / 2, influence, score.n, SHARE),
        clusters=share * len(score.clusters),
        items=share * score.n,
    )


def _comparisons(shape: Shape) -> tuple[Integers, Integers]:
    """The true row and the false row of each comparison behind the main score.

    Lone captions meet a sample of the other label, within their fold, as a fitted rule's do.
    """
    if not isinstance(shape, Labelled):
        return shape.comparisons if isinstance(shape, Ranked) else shape.pairs
    folds, rng = folds_of(shape.clusters), np.random.default_rng(stream("comparisons"))
    found = [np.empty((2, 0), np.int64)]
    for fold in np.unique(folds):
        true, false = (
            rng.permutation(np.flatnonzero((folds == fold) & side))
            for side in (~shape.foiled, shape.foiled)
        )
        places = np.arange(max(len(true), len(false)))
        for turn in range(min(len(true), len(false), _MOST_PARTNERS)):
            found.append(np.stack([true[places % len(true)], false[(places + turn) % len(false)]]))
    true, false = np.hstack(found)
    return true, false


def _effective_count(units: Integers, weights: Floats) -> float:
    """Kish's count: how many units of equal weight would be as precise as these."""
    totals = np.bincount(units, weights)
    return float(totals.sum() ** 2 / np.square(totals).sum())


def _at_size(estimate: Estimate, *, clusters: float, items: float) -> Uncertainty:
    """Never surer than that many items could be, since a few may all agree by luck."""
    found, value = Uncertainty.of(estimate), estimate.value
    variance = max(found.photo_variance, value * (1 - value) / items)
    return replace(found, clusters=round(clusters), photo_variance=variance)


def _unknown(score: Estimate) -> Uncertainty:
    return replace(Uncertainty.of(score), clusters=0)
