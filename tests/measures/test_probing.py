import numpy as np
import pytest
from sklearn.linear_model import Ridge

from hubspoke.measures import probing
from hubspoke.measures.grid_shares import grid_shares
from hubspoke.measures.intervals import interval
from hubspoke.measures.shapes.foils import shape_of


def pairs(count):
    rows = np.arange(2 * count)
    return shape_of(rows % 2 == 1, rows // 4, rows // 2)


@pytest.mark.parametrize("dims", [7, 30, 90])
def test_each_form_is_ridge_regression_on_the_pairs_differences(dims):
    shape = pairs(40)
    vectors = np.random.default_rng(0).normal(size=(80, dims)) * (1 + np.arange(dims))
    folds, scaled = shape.clusters % 5, (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    differences = (scaled[1::2] - scaled[::2])[folds[::2] < 3]
    found = probing._Ridge(vectors, shape, folds).fitted([0, 1, 2])
    for penalty, logits in zip(probing._PENALTIES, found, strict=True):
        plain = Ridge(penalty * np.square(differences).sum(axis=1).mean(), fit_intercept=False)
        plain.fit(differences, np.ones(len(differences)))
        np.testing.assert_allclose(logits, plain.predict(scaled), atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("is_paired", [True, False])
def test_choosing_among_layers_of_noise_stays_at_chance_and_within_its_interval(is_paired):
    rng, shape = np.random.default_rng(0), pairs(40)
    if not is_paired:
        shape = shape_of(shape.foiled, shape.clusters, np.full(80, -1))
    found = [probing.probe_layers(rng.normal(size=(80, 3, 30)), shape).chosen for _ in range(100)]
    assert np.mean([score.value for score in found]) == pytest.approx(0.5, abs=0.03)
    stated = np.mean([np.square(score.influence).sum() for score in found])
    assert 0.6 < np.var([score.value for score in found]) / stated < 1.4


def test_the_layer_with_the_label_is_chosen_and_only_it_shortens_the_code():
    shape, states = pairs(120), np.random.default_rng(0).normal(size=(240, 3, 10))
    states[:, 1, 0] += 4 * shape.foiled
    found = probing.probe_layers(states, shape)
    assert (found.layers, found.chosen.value > 0.97) == ([2] * 5, True)
    noise, signal = (probing.description_length(states[:, n], shape).value for n in (0, 1))
    # A quarter of the labels is sent before there is a probe.
    assert 0.25 < signal < 0.35
    assert 0.98 < noise < 1.1


def test_the_shares_of_a_grid_are_the_planted_ones_and_their_intervals_cover():
    rng, planted, covered, values = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), [], []
    for _ in range(200):
        sizes = (16, 1, 20), (1, 16, 20), (16, 16, 20)
        grid = sum(
            rng.normal(0, share**0.5, size) for share, size in zip(planted, sizes, strict=True)
        )
        shares = grid_shares(grid + 100)
        values.append([share.value for share in shares])
        bounds = np.array(list(map(interval, shares)))
        covered.append((bounds[:, 0] < planted) & (planted < bounds[:, 1]))
    np.testing.assert_allclose(np.mean(values, axis=0), planted, atol=0.005)
    assert 0.92 < np.mean(covered) < 0.985
    assert grid_shares(np.ones((12, 12, 3))) is None
