from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from hubspoke.errors import InputError
from hubspoke.hubs.heads import as_probe, foil_layer
from hubspoke.hubs.hub import Architecture, Hub, weights_of
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup
from hubspoke.training import loop
from hubspoke.training import trainer as trainer_module
from hubspoke.training.adam import Adam
from hubspoke.training.blind import blind_recipes, train_blind
from hubspoke.training.loop import by_autograd, fit
from hubspoke.training.probe_fit import Encoded, Probing
from hubspoke.training.probe_kernel import probe_epoch, probe_losses
from hubspoke.training.probes import photo_blocks, train_probes
from hubspoke.training.retrieval import Objective, Retriever, cosine_losses, infonce_losses
from hubspoke.training.stalls import against_constant, cross_entropy, foil_gain
from hubspoke.training.stopping import Schedule
from hubspoke.training.trainer import Recipe, Trainer, train_frozen

from planted import pointing, random_examples

TRAIN, VALIDATION = random_examples(120, 0), random_examples(200, 1)
RECIPE = Recipe(Architecture(width=64), Schedule(0.01, 32, 4, 60), Objective(head_width=32))


def validation_loss(trained):
    joint = FrozenHub(trained.hub, VALIDATION.vision, VALIDATION.language).joint()
    return probe_losses(joint, VALIDATION.truth.foiled, np.arange(len(joint)), trained.probe).mean()


def same_weights(a, b):
    return all(torch.equal(a[name], b[name]) for name in a)


def test_the_probe_kernel_agrees_with_torchs_adam():
    rng = np.random.default_rng(0)
    joint, foiled = rng.normal(size=(150, 16)).astype(np.float32), rng.random(150) < 0.5
    layer = foil_layer(16, 0)
    state = np.stack([as_probe(layer), *np.zeros((2, 17), np.float32)])
    optimiser, steps = Adam(layer, 0.01), 0

    def loss(rows):
        return F.cross_entropy(layer(torch.tensor(joint[rows])), torch.tensor(foiled[rows]).long())

    for _ in range(5):
        order = rng.permutation(150)
        steps, on_the_way = probe_epoch(joint, foiled, order, state, steps, 64, 0.01)
        expected = loop.epoch(optimiser, by_autograd(loss), order, Schedule(batch_size=64))
        assert on_the_way == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(state[0], as_probe(layer), atol=1e-5)
    assert probe_losses(joint, foiled, order, state[0]).mean() == pytest.approx(
        loss(order).item(), abs=1e-5
    )


@pytest.mark.parametrize("scale", [0, 1, 1000])
def test_a_probes_loss_on_the_way_is_right_on_many_rows_and_at_any_logit(scale):
    rng = np.random.default_rng(0)
    joint, foiled = rng.normal(size=(5000, 1)).astype(np.float32), rng.random(5000) < 0.5
    state = np.array([[scale, 0], [0, 0], [0, 0]], np.float32)
    _, found = probe_epoch(joint, foiled, np.arange(5000), state, 0, 5000, 0.0)
    expected = np.logaddexp(0, np.where(foiled, -1.0, 1.0) * scale * joint[:, 0]).mean()
    assert found == pytest.approx(expected, rel=1e-6)


def test_the_best_epoch_is_restored_and_patience_ends_training():
    model, seen = torch.nn.Linear(1, 1, bias=False), []
    losses = iter([5.0, 3, 4, 2, 2, 6, 7, 0])

    def validate(rows):
        seen.append(model.weight.item())
        return torch.tensor(next(losses))

    training = (by_autograd(lambda rows: model.weight.sum()), 4)
    stopping = fit(model, training, (validate, 1), Schedule(0.1, patience=3), name="")
    assert (stopping.best_epoch, stopping.epoch) == (4, 7)
    assert model.weight.item() == seen[3] != seen[-1]


def test_a_probe_is_chosen_on_validation_loss_though_its_curve_goes_on():
    trainer = Trainer(RECIPE, TRAIN, VALIDATION, 0)
    (model,) = train_frozen([trainer], [trainer.untrained()], traced=50, name="")
    best, last, _ = model.outputs["foil_epochs"]
    curve = model.outputs["by_epoch"]
    losses = [validation_loss(replace(model, outputs={"probe": probe})) for probe in curve]
    assert (len(curve), last) == (50, best + 4)
    assert validation_loss(model) == min(losses[:last]) == losses[best - 1]


def test_frozen_weights_do_not_move_and_fully_trained_ones_do():
    trainer = Trainer(RECIPE, TRAIN, VALIDATION, 1)
    pretrained = trainer.pretrained("vqa", pointing(64, 0), pointing(32, 1), name="")
    before = weights_of(pretrained.hub)
    (model,) = train_frozen([trainer], [pretrained], traced=2, name="")
    assert same_weights(before, weights_of(model.hub))
    assert not np.array_equal(model.probe, pretrained.probe)
    start, trained = (
        weights_of(trainer.untrained().hub),
        weights_of(trainer.fully_trained(name="").hub),
    )
    assert not any(torch.equal(start[name], trained[name]) for name in start if "fusion" in name)


@pytest.mark.usefixtures("cold_cache")
def test_every_setting_of_a_seed_starts_from_the_same_weights(monkeypatch):
    starts = []

    def recording(model, *arguments, **options):
        starts.append(weights_of(next(m for m in model.modules() if isinstance(m, Hub))))
        return fit(model, *arguments, **options)

    monkeypatch.setattr(trainer_module, "fit", recording)
    monkeypatch.setattr("hubspoke.training.retrieval.fit", recording)
    trainer = Trainer(RECIPE, TRAIN, VALIDATION, 0)
    trainer.fully_trained(name="")
    for task in ("vqa", "matching"):
        trainer.pretrained(task, pointing(64, 0), pointing(32, 1), name="")
    assert [same_weights(start, weights_of(trainer.untrained().hub)) for start in starts] == [
        True
    ] * 3
    assert not same_weights(starts[0], weights_of(replace(trainer, seed=1).untrained().hub))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "loss"), [("vqa", "cosine"), ("vqa", "infonce"), ("matching", "")]
)
def test_pretraining_learns_a_task_that_can_be_learned(task, loss):
    recipe = replace(RECIPE, objective=Objective(loss, head_width=32))
    validation = pointing(100, 1)
    trained = Trainer(recipe, TRAIN, VALIDATION, 0).pretrained(
        task, pointing(200, 0), validation, name=""
    )
    assert (trained.outputs["retrieval"].argmax(axis=1) == validation.answers).mean() > 0.95
    assert trained.outputs["pretraining_gain"][1] == 0


def test_the_retrievers_ragged_cosines_agree_with_a_plain_loop():
    data, hub = pointing(10, 0), Hub(Architecture(width=8), 12, 8)
    model = Retriever(hub, Objective(head_width=8), 8)
    cosines = model(data, np.arange(10))
    guesses = model.head(hub(torch.from_numpy(data.vision[:]), torch.from_numpy(data.language[:])))
    for row, guess in enumerate(guesses):
        candidates = torch.from_numpy(data.candidates[row][data.listed[row]])
        torch.testing.assert_close(
            cosines[row, : len(candidates)], F.cosine_similarity(guess[None], candidates)
        )


def test_the_losses_ignore_what_is_past_the_end_of_a_list():
    cosines, answers = torch.tensor([[0.5, 0.8, -0.3, 0.9]]), torch.tensor([1])
    listed = torch.tensor([[True, True, True, False]])
    assert cosine_losses(cosines, listed, answers, margin=0.1).item() == pytest.approx(
        0.2 + 0.4 / 2
    )
    torch.testing.assert_close(
        infonce_losses(cosines, listed, answers)[0], F.cross_entropy(cosines[:, :3], answers)
    )


def test_a_loss_that_diverges_is_reported():
    model = torch.nn.Linear(1, 1)

    def loss(rows):
        return model.weight.sum() * torch.nan

    with pytest.raises(InputError, match="vqa diverged"):
        fit(model, (by_autograd(loss), 4), (loss, 4), Schedule(), name="vqa")


def test_blocks_keep_each_photo_whole_and_double_in_size():
    clusters = np.random.default_rng(0).permutation(np.repeat(np.arange(1000), 3))
    blocks = photo_blocks(clusters)
    photos = np.cumsum([len(set(clusters[block])) for block in blocks])
    assert photos.tolist() == [1, 2, 4, 8, 16, 32, 63, 125, 250, 500, 1000]
    assert sorted(np.concatenate(blocks)) == list(range(3000))


def test_only_labels_that_can_be_learned_are_compressed():
    rng = np.random.default_rng(0)
    joint = rng.normal(size=(2400, 40)).astype(np.float32)

    def bits(foiled):
        splits = Encoded(joint[:2000], foiled[:2000]), Encoded(joint[2000:], foiled[2000:])
        probing, blocks = (
            Probing(*splits, np.zeros(41, np.float32), 0),
            photo_blocks(np.arange(2000)),
        )
        (outputs,) = train_probes([probing], blocks, RECIPE.schedule, traced=1, name="")
        return outputs["bits"].mean()

    assert bits(joint[:, 0] > 0) < 0.4
    assert 1 < bits(rng.random(2400) < 0.5) < 1.1


def test_the_blind_model_tries_every_hubs_recipe_and_keeps_the_best_on_validation():
    assert Recipe(RECIPE.architecture, RECIPE.schedule) in blind_recipes([RECIPE])
    untrainable = replace(RECIPE, architecture=Architecture(width=2), schedule=Schedule(1e-9))
    for recipes in ([untrainable, RECIPE], [RECIPE, untrainable]):
        (chosen,) = train_blind("blind_text", recipes, random_examples(900, 2), VALIDATION, [0])
        assert chosen.hub.architecture == RECIPE.architecture


@pytest.mark.parametrize(("rows", "last"), [(8, 1 + 10), (40, 1 + 3)])
def test_patience_lasts_at_least_its_floor_in_steps(rows, last):
    model = torch.nn.Linear(1, 1)
    schedule = Schedule(batch_size=4, patience=3, min_patience_steps=20)
    splits = (by_autograd(lambda _: model.weight.sum()), rows), (lambda _: torch.tensor(1.0), 1)
    assert fit(model, *splits, schedule, name="").epoch == last


@pytest.mark.parametrize(
    ("saved", "noise", "stalled"),
    [(0.1, 0.1, False), (0.002, 0.001, True), (0.03, 1, True), (-0.1, 0.1, True)],
    ids=["clearly ahead", "a hair ahead", "ahead by luck", "behind"],
)
def test_a_seed_has_stalled_unless_it_clearly_beats_a_constant(saved, noise, stalled):
    losses = 0.7 - saved + noise * np.linspace(-1, 1, 100)
    found = against_constant(lambda same: same, losses, np.full(100, 0.7), np.arange(100))
    assert found.tolist() == pytest.approx([saved / 0.7, int(stalled)])


def truth_of(foiled):
    return shape_of(foiled, np.arange(len(foiled)), np.full(len(foiled), -1))


def test_a_few_confident_mistakes_do_not_make_a_stall():
    foiled, is_right = np.arange(400) % 2 == 1, np.arange(400) < 272
    logits = np.where(foiled == is_right, 1.2, -1.2)
    saved = np.log(2) - cross_entropy(logits, foiled)
    assert saved.mean() < 1.96 * saved.std() / 400**0.5
    assert foil_gain(logits, truth_of(foiled)).tolist() == pytest.approx([0.066, 0], abs=1e-3)


@pytest.mark.parametrize("rows", [40, 400])
@pytest.mark.parametrize("spread", [0.1, 0.5, 2])
def test_logits_that_know_nothing_seldom_pass_as_trained(rows, spread):
    truth = truth_of(np.arange(rows) % 2 == 1)
    draws = np.random.default_rng(0).normal(0, spread, (200, rows))
    assert np.mean([foil_gain(logits, truth)[1] for logits in draws]) >= 0.95


@pytest.mark.parametrize("loss", ["cosine", "infonce"])
def test_a_head_that_learns_only_the_usual_answer_has_stalled(loss):
    def usually_the_first(rows, seed):
        rng = np.random.default_rng(seed)
        answers = np.where(rng.random(rows) < 0.7, 0, rng.integers(4, size=rows))
        lists = Lookup(np.eye(8, dtype=np.float32), np.tile(np.arange(4), (rows, 1)))
        listed = np.ones((rows, 4), bool)
        return replace(pointing(rows, seed), candidates=lists, listed=listed, answers=answers)

    recipe = replace(RECIPE, objective=Objective(loss, head_width=32))
    trainer, validation = Trainer(recipe, TRAIN, VALIDATION, 0), usually_the_first(300, 11)
    outputs = trainer.pretrained("vqa", usually_the_first(400, 10), validation, name="").outputs
    assert (outputs["retrieval"].argmax(axis=1) == validation.answers).mean() > 0.7
    assert outputs["pretraining_gain"][1] == 1


def test_a_small_model_trains_on_one_thread_and_a_large_one_on_all(monkeypatch):
    counts = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    for width in (8, 1000):
        with loop._threads_for(torch.nn.Linear(width, width), 256):
            pass
    assert counts == [1, 8, 8, 8]
