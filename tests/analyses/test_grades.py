"""A grade follows its bands, and gives no credit for what can be scored with no photo."""

import numpy as np
import pytest

from benchmarks.grade_worlds import World, audited
from hubspoke.analyses.core.grades import grade
from hubspoke.measures.discounting import balanced_against
from hubspoke.measures.intervals import Interval
from hubspoke.measures.shapes.foils import Pairs


@pytest.mark.parametrize(
    ("value", "bounds", "expected"),
    [
        (0.5, (0.4, 0.64), "lacks it"),
        (0.5, (0.4, 0.66), "cannot tell"),
        (0.59, (0.56, 0.64), "lacks it"),
        (0.61, (0.56, 0.64), "partly"),
        (0.84, (0.81, 0.89), "partly"),
        (0.86, (0.81, 0.89), "has it"),
        (0.86, (0.79, 0.89), "partly"),
        (0.86, (0.79, 0.91), "cannot tell"),
        (1, (0.81, 1), "has it"),
        (1, None, "cannot tell"),
    ],
)
def test_the_interval_must_lie_in_a_band_and_the_score_decides_between_two(value, bounds, expected):
    assert grade(value, bounds and Interval(*bounds)) == expected


def balanced(wins, rule_wins):
    pair = np.repeat(np.arange(len(wins)), 2)
    shape = Pairs(np.tile([False, True], len(wins)), pair, pair)
    model, rule = (np.stack([np.full(len(w), 0.5), w], axis=1).ravel() for w in (wins, rule_wins))
    return balanced_against(shape, model[None], rule)


def test_balancing_gives_the_rule_a_half_and_a_model_the_mean_of_both_sides():
    rule = np.repeat([1, 0, 0.5], [60, 20, 20])
    assert balanced(rule, rule).value == pytest.approx(0.5)
    wins = np.repeat([1, 0, 1, 0], [54, 6, 10, 10])
    assert balanced(wins, rule[:80]).value == pytest.approx((0.9 + 0.5) / 2)


def test_three_lucky_items_that_need_the_photo_settle_nothing():
    found = balanced(np.repeat([0, 1], [25, 375]), np.repeat([1, 0], [397, 3]))
    assert found.value > 0.95
    assert found.interval(0.05).low < 0.8
    assert balanced(np.ones(50), np.ones(50)).clusters == 0


@pytest.mark.parametrize(
    "world",
    [World("pairs", 0.8), World("pairs", 0.8, rule_knows=False), World("lone captions", 0.8)],
)
def test_a_model_that_goes_by_the_wording_gets_no_credit_and_one_that_sees_does(world):
    assert {audited(world, 0.5, draw)[0] for draw in range(3)} <= {"lacks it", "cannot tell"}
    assert audited(world, 1, 0)[0] == "has it"
