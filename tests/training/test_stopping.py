from dataclasses import replace

import numpy as np
import pytest

from hubspoke.measures.shapes.foils import shape_of
from hubspoke.spokes.features import Lookup
from hubspoke.studies.recipes import plan_hubs
from hubspoke.studies.settings import Study
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.stopping import EarlyStopping, Schedule
from hubspoke.training.trainer import Trainer

WAITING = Schedule(batch_size=10, patience=3, plateau_steps=200)
ROWS = 100


def epochs(validation, training, schedule=WAITING):
    """The best epoch, the last and the cap's mark. Each list's last loss lasts for ever."""
    stopping = EarlyStopping(schedule, ROWS, "")
    while not stopping.stopped:
        stopping.is_best(*(of[min(stopping.epoch, len(of) - 1)] for of in (validation, training)))
    return stopping.epochs.tolist()


@pytest.mark.parametrize(
    ("validation", "training", "expected"),
    [
        ([1], [1], [1, 20, 0]),
        ([1], [5, 1], [1, 20, 0]),
        ([1], [1, 1, 0.95], [1, 20, 0]),
        ([1], [1, 1, 0.5], [1, 6, 0]),
        ([1] * 15 + [0.5], [1] * 13 + [0.8] * 4 + [0.1], [16, 21, 0]),
        ([1] * 5 + [0.7] * 10 + [0.2], [1] * 5 + [0.7] * 10 + [0.2] * 2 + [0.1], [16, 21, 0]),
        ([1] * 19 + [0.99], [1], [20, 23, 0]),
    ],
    ids=[
        "flat",
        "a high first epoch",
        "a drift",
        "overfitting",
        "a late gain",
        "two plateaus",
        "a last gain",
    ],
)
def test_patience_starts_when_the_training_loss_leaves_its_level(validation, training, expected):
    assert epochs(validation, training) == expected


def test_with_no_steps_for_a_plateau_the_schedule_is_the_papers():
    papers, falling = Schedule(batch_size=10), list(range(999, 0, -1))
    assert epochs([2, 1], [1], papers) == epochs([2, 1], falling[::50], papers) == [2, 12, 0]
    assert epochs(falling, falling, papers) == [100, 100, 1]


def test_the_cap_leaves_room_for_a_plateau_unless_it_is_set():
    long, falling = replace(WAITING, plateau_steps=2000), list(range(999, 0, -1))
    assert epochs(falling, falling, long) == [400, 400, 1]
    assert epochs([1], [1], replace(long, max_epochs=7)) == [1, 7, 1]


def test_a_part_of_the_data_gets_the_wholes_epochs():
    long = replace(WAITING, plateau_steps=2000)
    assert {long.for_part(rows, ROWS).cap_on(rows) for rows in (2, 25, 50, ROWS)} == {400}


def examples(rows, seed, *, is_noise=False):
    """A caption is true if it names the photo's thing."""
    rng = np.random.default_rng(seed)
    shown, foiled = rng.integers(6, size=rows), np.arange(rows) % 2 == 1
    named = (shown + foiled * rng.integers(1, 6, rows)) % 6
    vision, language = (np.eye(6, 8)[of] + rng.normal(0, 0.1, (rows, 8)) for of in (shown, named))
    order = np.arange(rows)
    truth = shape_of(rng.permutation(foiled) if is_noise else foiled, order, np.full(rows, -1))
    sides = (Lookup(side.astype(np.float32) / 2, order) for side in (vision, language))
    return FoilExamples(*sides, truth)


def trained(training, **world):
    """The paper's hub with the default settings, but narrower."""
    hubs = {"paper": {"width": 32}}
    study = Study.model_validate({"data": {"images": "."}, "hubs": hubs, "training": training})
    splits = examples(5120, 0, **world), examples(512, 1, **world)
    outputs = Trainer(plan_hubs(study).recipes["paper"], *splits, 0).fully_trained(name="").outputs
    return *outputs["foil_gain"], outputs["foil_epochs"][1]


@pytest.mark.slow
def test_the_default_settings_get_through_a_plateau_that_ends_plain_early_stopping():
    saved, stalled, last_epoch = trained({"plateau_steps": 0})
    assert stalled
    assert last_epoch < 30
    saved, stalled, _ = trained({})
    assert not stalled
    assert saved > 0.9


@pytest.mark.slow
def test_pure_noise_still_ends_as_a_stall():
    _, stalled, last_epoch = trained({}, is_noise=True)
    assert stalled
    assert 14_000 <= 20 * last_epoch < 15_000
