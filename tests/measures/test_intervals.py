import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest, ttest_1samp

from hubspoke.measures.estimates import mean_of, over_seeds
from hubspoke.measures.intervals import holm, interval, p_value

CLUSTERS = np.repeat(np.arange(150), 4)
SKILL, PHOTO_SPREAD = 0.5, 0.8


def equal_models(rng, count, seed_spread):
    """Three seeds of each. Some photos and captions are hard for all, and some seeds are lucky."""
    shared = SKILL + PHOTO_SPREAD * rng.normal(size=150)[CLUSTERS] + 0.7 * rng.normal(size=600)
    for _ in range(count):
        own = seed_spread * rng.normal(size=(3, 1)) + 0.7 * rng.normal(size=(3, 600))
        yield mean_of(shared + own > 0, CLUSTERS, is_share=True)


@pytest.mark.parametrize("seed_spread", [0.0, 0.05, 0.15, 0.4])
def test_intervals_cover_the_truth_and_false_differences_stay_near_five_percent(seed_spread):
    rng = np.random.default_rng(0)
    truth = ndtr(SKILL / np.sqrt(PHOTO_SPREAD**2 + 2 * 0.7**2 + seed_spread**2))
    covered, different = [], []
    for _ in range(3000):
        a, b = equal_models(rng, 2, seed_spread)
        low, high = interval(a)
        covered.append(low <= truth <= high)
        low, high = interval(a - b)
        different.append(not low <= 0 <= high)
    print(f"coverage {np.mean(covered):.3f}, false differences {np.mean(different):.3f}")
    assert 0.92 <= np.mean(covered) <= 0.98
    assert 0.03 <= np.mean(different) <= 0.065


def test_a_family_of_equal_models_shows_a_difference_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    corrected, uncorrected = [], []
    for _ in range(1000):
        first, *others = equal_models(rng, 6, 0.1)
        family = [other - first for other in others]
        corrected.append(any(comparison.p < 0.05 for comparison in holm(family)))
        uncorrected.append(any(low > 0 or high < 0 for low, high in map(interval, family)))
    print(f"corrected {np.mean(corrected):.3f}, uncorrected {np.mean(uncorrected):.3f}")
    assert 0.02 <= np.mean(corrected) <= 0.065 < 0.12 < np.mean(uncorrected)


def test_the_closed_form_agrees_with_resampling_photos():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(300), rng.integers(1, 9, 300))
    scores = rng.normal(size=300)[clusters] + rng.normal(size=len(clusters))
    draws = rng.integers(300, size=(20_000, 300))
    means = np.bincount(clusters, scores)[draws].sum(1) / np.bincount(clusters)[draws].sum(1)
    low, high = interval(mean_of(scores, clusters))
    assert high - low == pytest.approx(np.ptp(np.quantile(means, [0.025, 0.975])), rel=0.03)


def test_seeds_alone_give_students_interval():
    values = np.array([3.0, 4.5, 5.0])
    test = ttest_1samp(values, 0)
    assert interval(over_seeds(values, 1)) == pytest.approx(tuple(test.confidence_interval()))
    assert p_value(over_seeds(values, 1)) == pytest.approx(test.pvalue)


def test_a_perfect_score_keeps_an_interval():
    expected = binomtest(30, 30).proportion_ci(method="wilson")
    assert interval(mean_of(np.ones(30), is_share=True)) == pytest.approx(tuple(expected))


def test_too_few_photos_give_no_interval():
    few = mean_of(np.arange(90.0), np.arange(90) % 9)
    assert interval(few) is None
    assert holm([few]) == [(None, None)]


def test_holm_multiplies_by_the_steps_left_and_its_intervals_agree():
    noise = np.random.default_rng(0).normal(size=100)
    noise = (noise - noise.mean()) / noise.std()
    family = [mean_of(noise + shift) for shift in (0.21, 0.4, 0.22, 0.05)]
    p = [p_value(difference) for difference in family]
    results = holm(family)
    assert [r.p for r in results] == pytest.approx([3 * p[2], 4 * p[1], 3 * p[2], p[3]])
    assert [r.interval.low > 0 for r in results] == [r.p < 0.05 for r in results]
