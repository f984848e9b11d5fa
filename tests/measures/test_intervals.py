import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest, ttest_1samp

from benchmarks.intervals import KINDS, covered
from hubspoke.measures.estimates import mean_of, over_seeds
from hubspoke.measures.intervals import Margins, holm, interval, p_value
from hubspoke.measures.sample_size import size_that_settles

CLUSTERS = np.repeat(np.arange(150), 4)
SKILL, PHOTO_SPREAD = 0.5, 0.8


def equal_models(rng, count, seed_spread):
    """Three seeds of each. Some photos and captions are hard for all, and some seeds are lucky."""
    shared = SKILL + PHOTO_SPREAD * rng.normal(size=150)[CLUSTERS] + 0.7 * rng.normal(size=600)
    for _ in range(count):
        luck = seed_spread * rng.normal(size=(3, 1)) + 0.7 * rng.normal(size=(3, 600))
        yield mean_of(shared + luck > 0, CLUSTERS, is_share=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed_spread", [0.0, 0.05, 0.15, 0.4])
def test_intervals_cover_the_truth_and_false_differences_stay_near_five_percent(seed_spread):
    rng = np.random.default_rng(0)
    truth = ndtr(SKILL / np.sqrt(PHOTO_SPREAD**2 + 2 * 0.7**2 + seed_spread**2))
    covers, different = [], []
    for _ in range(3000):
        a, b = equal_models(rng, 2, seed_spread)
        low, high = interval(a)
        covers.append(low <= truth <= high)
        low, high = interval(a - b)
        different.append(not low <= 0 <= high)
    print(f"coverage {np.mean(covers):.3f}, false differences {np.mean(different):.3f}")
    assert 0.92 <= np.mean(covers) <= 0.98
    assert 0.03 <= np.mean(different) <= 0.065


@pytest.mark.slow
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
    assert holm([few])[0][:2] == (None, None)


def test_holm_multiplies_by_the_steps_left_and_its_intervals_agree():
    noise = np.random.default_rng(0).normal(size=100)
    noise = (noise - noise.mean()) / noise.std()
    family = [mean_of(noise + shift) for shift in (0.21, 0.4, 0.22, 0.05)]
    p = [p_value(difference) for difference in family]
    results = holm(family)
    assert [r.p for r in results] == pytest.approx([3 * p[2], 4 * p[1], 3 * p[2], p[3]])
    assert [r.interval.low > 0 for r in results] == [r.p < 0.05 for r in results]


def test_holm_gives_a_difference_the_same_interval_wherever_it_stands():
    noise = np.random.default_rng(0).normal(size=100)
    # Two p-values are too small to tell apart, and two are equal.
    family = [mean_of(noise + shift) for shift in (5, 7, 0.3, 0.3, 0)]
    results = holm(family)
    assert holm(family[::-1]) == results[::-1]
    assert [r.alpha for r in results] == [0.05 / left for left in (5, 5, 3, 3, 1)]


def test_pairs_that_all_agree_still_leave_an_interval():
    right = mean_of(np.ones(24), is_share=True)
    low, high = binomtest(24, 24).proportion_ci(method="wilson")
    assert interval(right - 0.5) == pytest.approx((low - 0.5, high - 0.5))
    assert interval(right - right) == pytest.approx((low - 1, 1 - low))
    ties = interval(mean_of(np.full(24, 0.5), is_share=True))
    assert ties.low < 0.5 < ties.high


def test_seeds_that_all_agree_give_no_interval_by_themselves():
    assert interval(over_seeds(np.array([3, 3, 3]), 1)) is None


def test_a_gain_of_four_points_on_48_pairs_is_never_called_none():
    nothing = mean_of(np.zeros(48), is_share=True)
    for gained in range(6):
        gain = mean_of(np.arange(48) < gained, is_share=True) - nothing
        assert Margins(0.02).side(interval(gain)) != 0


def test_a_difference_of_shares_stays_within_the_whole():
    far_apart = mean_of(np.repeat([[1.0], [0], [0]], 50, axis=1), is_share=True)
    assert interval(far_apart - mean_of(np.zeros(50), is_share=True)) == (-1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [name for name in KINDS if "overlap" in name])
def test_overlaps_intervals_cover(kind):
    assert 0.9 <= covered(KINDS[kind], 200) <= 0.99


def difference(photos, seeds, photo_spread, seed_spread):
    """Its value is 0.03, and its spreads are exactly these."""
    by_photo, by_seed = (np.linspace(-1, 1, count) for count in (photos, seeds))
    by_photo, by_seed = by_photo / by_photo.std(ddof=1), by_seed / by_seed.std(ddof=1)
    return mean_of(0.03 + photo_spread * by_photo + seed_spread * by_seed[:, None])


@pytest.mark.parametrize(
    ("spreads", "short"), [((0.4, 0.001), (True, False)), ((0.01, 0.03), (False, True))]
)
def test_the_size_that_settles_does_and_names_what_is_short(spreads, short):
    margins = Margins(0.02)
    photos, seeds = size_that_settles(difference(100, 3, *spreads), alpha=0.05, margins=margins)
    assert (photos > 100, seeds > 3) == short
    assert margins.side(interval(difference(photos, seeds, *spreads))) == 1
    fewer = (int(0.8 * photos), 3) if short[0] else (100, seeds - 2)
    assert margins.side(interval(difference(*fewer, *spreads))) is None
