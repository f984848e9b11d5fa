import numpy as np
import pytest

from hubspoke.analyses.core.stalls import stalls
from hubspoke.analyses.study import training
from hubspoke.runs.cards import ModelCard, hub_cards
from hubspoke.runs.results import Row

import planted


def cards(hub, seeds):
    blind = ModelCard(name="blind_text", role="blind_model", seeds=seeds)
    return [*hub_cards(hub, ["vqa"], seeds)[2:], blind]


def scores(*values, reach=0.03):
    label = Row("foil", "fully_foil", dataset="foil", metric="pairwise_accuracy")
    rows = [
        label._replace(seed=seed, value=value, low=value - reach, high=value + reach)
        for seed, value in enumerate(values)
    ]
    return planted.run_results([label._replace(value=np.mean(values)), *rows], cards("paper", ()))


def test_seeds_in_two_camps_are_named():
    (warning,) = training.camp_warnings(scores(0.858, 0.496, 0.509))
    assert warning.endswith("49.6 (seed 1), 50.9 (seed 2) against 85.8 (seed 0).")


@pytest.mark.parametrize(
    "results",
    [scores(0.5, 0.6, 0.7, 0.8), scores(0.80, 0.81, 0.90, reach=0.1), scores(0.8, 0.82, reach=0)],
    ids=["an even spread", "within the photos' noise", "too near to matter"],
)
def test_other_spreads_are_no_camps(results):
    assert not list(training.camp_warnings(results))


def test_every_model_that_ran_to_the_cap_is_named_though_its_best_epoch_came_before():
    early, late = ({"foil_epochs": np.array(epochs)} for epochs in ([5, 15, 0], [97, 100, 1]))
    vqa, full, blind = models = cards("paper", (0, 1))
    rows = [
        *training.progress_rows(full, [early, early]),
        *training.progress_rows(full, [early, late], retrained=True),
        *training.progress_rows(blind, [late, early]),
        *training.progress_rows(vqa, [late | {"pretraining_epochs": [95, 100, 1]}] * 2),
    ]
    (warning,) = training.cap_warnings(
        planted.run_results(rows, models, training={"max_epochs": 100})
    )
    assert warning.endswith(
        ": fully_foil on the unfiltered foils, blind_text, vqa, the paper's probe on vqa."
    )


def test_one_stalled_seed_is_enough_and_a_blind_model_may_learn_nothing():
    fine, stalled = ({"foil_gain": np.array(gain)} for gain in ([0.3, 0], [0.001, 1]))
    _, full, blind = models = cards("mine", (3, 4, 5))
    rows = [
        *training.progress_rows(full, [fine, stalled, fine]),
        *training.progress_rows(blind, [stalled] * 3),
    ]
    run = planted.run_results(rows, models, hubs={"mine": {"scaling": "standardise"}}, training={})
    assert list(stalls(run)) == ["mine/fully_foil"]
    (warning,) = training.stall_warnings(run)
    assert warning.startswith("Did not train: mine/fully_foil (seed 4).")
    assert "standardise" not in warning


@pytest.mark.parametrize(
    ("control", "said"),
    [
        ((0.13, 0), "the cause is the scale of the spokes' vectors: once they are standardised"),
        (
            (0.0, 1),
            "fully_foil stalls on standardised inputs too (seed 0), so try another learning rate",
        ),
    ],
)
def test_the_scale_is_blamed_for_a_stall_only_if_the_control_trains(control, said):
    _, full, _ = models = cards("paper", (0,))
    label = Row("training_standardised", model=full.name, dataset="foil")
    rows = [
        *training.progress_rows(full, [{"foil_gain": np.array([0.001, 1])}]),
        label._replace(metric="loss_saved", value=control[0]),
        *(label._replace(metric="stalled", value=control[1], seed=seed) for seed in (None, 0)),
    ]
    run = planted.run_results(rows, models, hubs={"paper": {"scaling": "none"}}, training={})
    (warning,) = training.stall_warnings(run)
    assert said in warning
    assert ('scaling = "standardise"' in warning) != bool(control[1])
