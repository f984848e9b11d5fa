import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hubspoke.training import converged_probe
from hubspoke.training.converged_probe import PENALTIES, fit_converged_probe
from hubspoke.training.probe_fit import Encoded

RNG = np.random.default_rng(0)
CAUSES = RNG.normal(size=(900, 30))
JOINT = (CAUSES * np.geomspace(0.1, 1, 30)) @ RNG.normal(size=(30, 30))
FOILED = CAUSES[:, 10] + CAUSES[:, 25] + RNG.logistic(size=900) > 0.5


def fitted(joint):
    joint = joint.astype(np.float32)
    splits = Encoded(joint[:600].copy(), FOILED[:600]), Encoded(joint[600:], FOILED[600:])
    found = fit_converged_probe(*splits)
    return found, joint[600:] @ found.probe[:-1] + found.probe[-1]


@pytest.mark.slow
def test_it_is_scikit_learns_regression_at_the_best_penalty_on_validation():
    peers = {
        penalty: make_pipeline(
            StandardScaler(), LogisticRegression(C=1 / (600 * penalty), tol=1e-9, max_iter=5000)
        ).fit(JOINT[:600], FOILED[:600])
        for penalty in PENALTIES
    }
    best = min(
        peers, key=lambda penalty: log_loss(FOILED[600:], peers[penalty].predict_proba(JOINT[600:]))
    )
    found, logits = fitted(JOINT)
    assert (found.penalty, found.converged) == (best, True)
    np.testing.assert_allclose(logits, peers[best].decision_function(JOINT[600:]), atol=5e-3)


def test_the_scale_and_mean_of_the_hubs_units_play_no_part():
    moved = JOINT * np.geomspace(0.001, 0.1, 30) + 0.5
    np.testing.assert_allclose(fitted(moved)[1], fitted(JOINT)[1], atol=0.01)


def test_a_constant_hub_gives_the_share_of_foils():
    found, logits = fitted(np.ones((900, 4)))
    assert found.converged
    assert 1 / (1 + np.exp(-logits)) == pytest.approx(FOILED[:600].mean(), abs=1e-3)


def test_a_solver_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(converged_probe, "_MOST_ITERATIONS", 1)
    assert not fitted(JOINT)[0].converged
