import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ortho_group, spearmanr

import hubspoke
from hubspoke.measures import neighbours
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.intervals import interval
from hubspoke.measures.rsa import rsa_jackknife

MEASURES = [hubspoke.rsa, hubspoke.cka, hubspoke.neighbour_overlap]


def related(items=40, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=(items, 12))
    return a, a[:, :7] + rng.normal(size=(items, 7))


def plain_hsic(x, y):
    n = len(x)
    k, m = x @ x.T, y @ y.T
    np.fill_diagonal(k, 0)
    np.fill_diagonal(m, 0)
    return np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 / (n - 2) * (k @ m).sum()


def test_rsa_agrees_with_scipy():
    a, b = related()
    assert hubspoke.rsa(a, b) == pytest.approx(spearmanr(pdist(a, "cosine"), pdist(b, "cosine"))[0])


def test_rsa_gives_tied_cosines_their_mean_rank():
    a, b = related()
    a[20:] = a[:20]
    tied = np.round(pdist(a, "cosine"), 10)
    assert hubspoke.rsa(a, b) == pytest.approx(spearmanr(tied, pdist(b, "cosine"))[0])


def test_rsa_matrix_holds_every_pair():
    spaces = [*related(), related(seed=1)[0]]
    expected = spearmanr(np.stack([pdist(space, "cosine") for space in spaces]), axis=1)[0]
    np.testing.assert_allclose(hubspoke.rsa_matrix(spaces), expected)


def test_density_agrees_with_scipy():
    a = related()[0] + 1
    assert hubspoke.density(a) == pytest.approx(1 - pdist(a, "cosine").mean())


def test_the_papers_cat_shares_two_of_three_neighbours():
    # cat, dog, tiger, lion and mouse, as angles from cat.
    v, z = (
        [[np.cos(t), np.sin(t)] for t in ts]
        for ts in ([0, 0.1, 0.2, 0.3, 2], [0, 2, 0.2, 0.3, 0.1])
    )
    assert neighbours.overlap_by_item(v, z, k=3)[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("k", [1, 10, 39])
def test_overlap_in_blocks_agrees_with_a_plain_sort(k, monkeypatch):
    monkeypatch.setattr("hubspoke.measures.tiles._SIDE", 7)
    a, b = related()
    a[20:] = a[:20]
    nearest = []
    for space in (a, b):
        distances = np.round(cdist(space, space, "cosine"), 10)
        np.fill_diagonal(distances, np.inf)
        nearest.append(np.argsort(distances, kind="stable")[:, :k])
    expected = np.mean([len(set(x) & set(y)) / k for x, y in zip(*nearest, strict=True)])
    assert hubspoke.neighbour_overlap(a, b, k=k) == pytest.approx(expected)


@pytest.mark.parametrize("items", [8, 40])
def test_cka_agrees_with_the_plain_formula(items):
    a, b = related(items)
    expected = plain_hsic(a, b) / np.sqrt(plain_hsic(a, a) * plain_hsic(b, b))
    assert hubspoke.cka(a, b) == pytest.approx(expected)


def test_only_biased_cka_finds_independent_spaces_alike():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(80, 2048)), rng.normal(size=(80, 512))
    assert hubspoke.cka(a, b, unbiased=False) == pytest.approx(0.91, abs=0.01)
    assert abs(hubspoke.cka(a, b)) < 0.06


@pytest.mark.parametrize("measure", MEASURES)
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([1e-25, 1.0, 1e18]))
def test_rotation_scale_and_item_order_change_nothing(measure, seed, scale):
    a, b = related(20, seed)
    order = np.random.default_rng(seed).permutation(20)
    turned = scale * a @ ortho_group.rvs(12, random_state=seed)
    assert measure(b[order], turned[order]) == pytest.approx(measure(a, b))


@pytest.mark.parametrize("measure", MEASURES)
def test_tensors_and_frames_give_the_arrays_value(measure):
    a, b = related()
    assert measure(torch.tensor(a, requires_grad=True), pl.DataFrame(b)) == pytest.approx(
        measure(a, b)
    )


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda a: a[:-1], "rows"),
        (lambda a: np.where(a > 2, np.nan, a), "NaN"),
        (np.ones_like, "equal|same way"),
        (lambda a: a[:, 0], "shape"),
        (lambda a: a.astype(str), "real numbers"),
    ],
)
def test_an_undefined_measure_names_the_cause(measure, spoil, cause):
    a, b = related()
    with pytest.raises(ValueError, match=cause):
        measure(spoil(a), b)


def test_a_zero_row_and_too_large_a_k_are_refused():
    a, b = related(10)
    with pytest.raises(ValueError, match="from 1 to 9"):
        hubspoke.neighbour_overlap(a, b)
    a[3] = 0
    with pytest.raises(ValueError, match="Row 3"):
        hubspoke.density(a)


@pytest.mark.parametrize(
    ("jackknife", "measure", "tolerance"),
    [(cka_jackknife, hubspoke.cka, 1e-9), (rsa_jackknife, hubspoke.rsa, 1e-3)],
)
def test_the_jackknife_agrees_with_deleting_the_items(jackknife, measure, tolerance):
    a, b = related(120)
    values = jackknife([a, b])[:, 0, 1]
    kept = np.arange(120) % 20 != 3
    assert values[0] == pytest.approx(measure(a, b))
    assert values[4] == pytest.approx(measure(a[kept], b[kept]), abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("jackknife", "measure"), [(cka_jackknife, hubspoke.cka), (rsa_jackknife, hubspoke.rsa)]
)
def test_jackknife_intervals_cover_the_value_of_a_large_sample(jackknife, measure):
    truth = np.mean([measure(*related(700, 1000 + seed)) for seed in range(12)])
    covered = []
    for seed in range(300):
        low, high = interval(from_jackknife(jackknife(related(100, seed))[None, :, 0, 1], 100))
        covered.append(low <= truth <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("measure", [*MEASURES, lambda a, b: hubspoke.density(a)])
@pytest.mark.parametrize(
    "stored",
    [
        lambda a: a.astype(np.int8),
        lambda a: (100 * a).astype(np.float16),
        lambda a: np.asfortranarray(a),
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: (2.0**60 * a).astype(np.float32),
        lambda a: (2.0**-83 * a).astype(np.float32),
    ],
)
def test_any_type_layout_and_scale_give_the_plain_value_and_stay_unchanged(measure, stored):
    a, b = related()
    whole = np.rint(5 * a / a.std())
    given = stored(whole)
    before = given.copy()
    given.flags.writeable = False
    assert measure(given, b) == pytest.approx(measure(whole, b), abs=1e-9)
    np.testing.assert_array_equal(given, before)


@pytest.mark.parametrize("measure", MEASURES)
def test_infinity_and_too_few_items_are_refused(measure):
    a, b = related()
    with pytest.raises(ValueError, match="at least"):
        measure(a[:1], b[:1])
    a[4, 2] = -np.inf
    with pytest.raises(ValueError, match="infinity in row 4"):
        measure(a, b)


@pytest.mark.parametrize("k", [1, 5])
def test_overlaps_jackknife_agrees_with_deleting_each_item_and_searching_again(k):
    a, b = related(30, 0)
    by_item, without = neighbours.overlap_jackknife(*(neighbours.nearest(x, k + 1) for x in (a, b)))
    np.testing.assert_allclose(by_item, neighbours.overlap_by_item(a, b, k=k))
    plain = [
        hubspoke.neighbour_overlap(*(np.delete(x, i, 0) for x in (a, b)), k=k) for i in range(30)
    ]
    np.testing.assert_allclose(without, plain)
