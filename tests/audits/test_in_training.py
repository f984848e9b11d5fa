"""`Suite` and the callbacks on a live model, and what checkpoints share."""

import copy
import random
import runpy
from pathlib import Path

import numpy as np
import open_clip
import peft
import pytest
import torch
import transformers

import hubspoke

import lottery
import planted
import tiny

pytestmark = pytest.mark.slow
SCORE = "pets/pairwise_accuracy"
ROWS = [
    {"image": image, "caption": text, "foil": other}
    for (image, text), (_, other) in zip(
        tiny.drawn_pairs(16), tiny.drawn_pairs(32)[16:], strict=True
    )
]


@pytest.fixture
def live(tmp_path, monkeypatch, cold_cache):
    monkeypatch.chdir(tmp_path)
    return tiny.save_checkpoint("siglip", tmp_path / "base")


@pytest.fixture
def suite():
    return hubspoke.Suite({"pets": ROWS})


def plain_accuracy(model, processor):
    model = copy.deepcopy(model).eval()
    true, foil = (
        np.array([tiny.plain_cosine(model, processor, row["image"], row[side]) for row in ROWS])
        for side in ("caption", "foil")
    )
    return np.mean((true > foil) + (true == foil) / 2)


def shake(part):
    for weight in part.parameters():
        weight.data += 0.5 * torch.randn_like(weight)


@pytest.fixture
def photos_encoded(monkeypatch):
    """How many photos each pass of a SigLIP's photo tower had, but for the passes of one."""
    tower, sizes = transformers.models.siglip.modeling_siglip.SiglipVisionEmbeddings, []
    forward = tower.forward

    def counted(self, pixels, **options):
        sizes.extend([len(pixels)] * (len(pixels) > 1))
        return forward(self, pixels, **options)

    monkeypatch.setattr(tower, "forward", counted)
    return sizes


def test_a_suite_follows_the_weights_and_runs_only_a_tower_that_changed(
    live, suite, photos_encoded
):
    model, scores = live[0], []
    for part, photos in ((None, 16), (model.text_model, 0), (model.vision_model.head, 16)):
        if part:
            shake(part)
        photos_encoded.clear()
        scores.append(suite.score(*live)[SCORE])
        assert sum(photos_encoded) == photos
        assert scores[-1] == pytest.approx(plain_accuracy(*live))
    assert len(set(scores)) > 1


def test_an_adapter_that_is_switched_off_is_another_model(live, suite):
    before = suite.score(*live)
    settings = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    model = peft.get_peft_model(live[0], settings)
    shake(torch.nn.ParameterList(weight for weight in model.parameters() if weight.requires_grad))
    assert suite.score(model, live[1]) != before
    with model.disable_adapter():
        assert suite.score(model, live[1]) == before


def test_a_suite_leaves_the_model_the_random_state_and_the_disk_as_they_were(live, suite, tmp_path):
    model, weight = live[0].train(), live[0].logit_scale
    model.vision_model.eval().requires_grad_(False)
    weight.grad = torch.ones_like(weight)
    for attention in (layer.self_attn for layer in model.text_model.encoder.layers):
        attention.dropout = 0.9

    def state():
        return (
            [module.training for module in model.modules()],
            [
                (p.requires_grad, p.dtype, p.grad is None, p.sum().item())
                for p in model.parameters()
            ],
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            random.getstate(),
            torch.is_grad_enabled(),
            torch.get_num_threads(),
            sorted(path for path in tmp_path.rglob("*") if "cache" not in path.parts),
        )

    expected, before = plain_accuracy(*live), state()
    found = suite.score(*live)
    assert state() == before
    assert found[SCORE] == pytest.approx(expected)
    assert {type(value) for value in found.values()} == {float}


def test_a_suite_gives_an_audits_scores_of_any_model(tmp_path):
    sets = {"a": ROWS[:6], "b": ROWS[6:]}
    found = hubspoke.Suite(sets).score(lottery.Lottery())
    run = lottery.audit(tmp_path, sets, no_inside=True)
    assert len({name.split("/")[0] for name in found}) > 2
    for name, value in found.items():
        dataset, metric = name.rsplit("/", 1)
        assert lottery.scores(run, dataset)[metric] == value


def random_pull(model):
    return (model.text_model.head.weight * torch.randn(32, 32)).sum()


class Moving(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **_):
        loss = random_pull(model)
        return (loss, {"loss": loss}) if return_outputs else loss


def test_a_trainer_logs_the_scores_and_keeps_the_best_checkpoint(live, suite):
    settings = transformers.TrainingArguments(
        "out",
        max_steps=4,
        learning_rate=3,
        **{"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "save_total_limit": 1},
        **{"metric_for_best_model": SCORE, "load_best_model_at_end": True, "use_cpu": True},
    )
    data = [{"input_ids": torch.zeros(12, dtype=int), "pixel_values": torch.zeros(3, 32, 32)}]
    trainer = Moving(live[0], settings, None, data, data, processing_class=live[1])
    hubspoke.callbacks.add_to_trainer(trainer, suite)
    trainer.train()
    logged = [
        entry[f"eval_{SCORE}"] for entry in trainer.state.log_history if f"eval_{SCORE}" in entry
    ]
    assert len(logged) == 4
    assert len(set(logged)) > 1
    assert trainer.state.best_metric == max(logged) == pytest.approx(plain_accuracy(*live))


@pytest.mark.parametrize("validates", [True, False])
def test_lightning_picks_a_checkpoint_by_a_score(live, suite, validates):
    import lightning

    seen = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = live[0].train()

        def training_step(self, *_):
            return random_pull(self.model)

        def validation_step(self, *_):
            pass

        def on_train_epoch_end(self):
            seen.append(plain_accuracy(*live))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 3)

    best = lightning.pytorch.callbacks.ModelCheckpoint("out", monitor=SCORE, mode="max")
    scores = hubspoke.callbacks.for_lightning(suite, lambda module: (module.model, live[1]))
    quiet = {"logger": False, "enable_progress_bar": False, "accelerator": "cpu"}
    trainer = lightning.Trainer(max_epochs=3, callbacks=[best, scores], **quiet)
    trainer.fit(Module(), [torch.zeros(1)], [torch.zeros(1)] if validates else None)
    assert len(set(seen)) > 1
    assert best.best_model_score.item() == pytest.approx(max(seen))


@pytest.mark.parametrize("is_adapter", [False, True])
def test_checkpoints_share_a_frozen_tower_and_each_has_its_own_score(
    live, tmp_path, photos_encoded, is_adapter
):
    model, expected = transformers.AutoModel.from_pretrained(tmp_path / "base"), {}
    if is_adapter:
        model = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=r"text.*\.head"))
    for step in (5, 20, 100):
        shake(model.text_model.head.lora_B if is_adapter else model.text_model.head)
        for part in (model,) if is_adapter else (model, live[1]):
            part.save_pretrained(f"out/checkpoint-{step}")
        expected[f"out/checkpoint-{step}"] = plain_accuracy(model, live[1])
    run = lottery.audit(tmp_path, {"pets": ROWS}, ["out"], twin="base", no_inside=True)
    assert sum(photos_encoded) == 16
    for name, accuracy in expected.items():
        assert lottery.scores(run, "pets", name)["pairwise_accuracy"] == pytest.approx(accuracy)
    assert len(set(expected.values())) > 1


def test_the_epochs_that_open_clip_wrote_are_a_series(clip_settings, tmp_path, suite):
    torch.manual_seed(0)
    base, _, transform = open_clip.create_model_and_transforms(clip_settings)
    helpers, tuned, expected = (
        (transform, open_clip.get_tokenizer(clip_settings)),
        copy.deepcopy(base),
        {},
    )
    (folder := tmp_path / "logs").mkdir()
    for epoch in (1, 2, 10):
        shake(tuned)
        weights = {f"module.{name}": weight for name, weight in tuned.state_dict().items()}
        torch.save({"epoch": epoch, "state_dict": weights}, folder / f"epoch_{epoch}.pt")
        expected[f"m/epoch_{epoch}"] = suite.score(tuned, *helpers)[SCORE]
    expected["twin"] = suite.score(base, *helpers)[SCORE]
    run = lottery.audit(tmp_path, {"pets": ROWS}, {"m": folder}, twin=(base.eval(), *helpers))
    found = {name: lottery.scores(run, "pets", name)["pairwise_accuracy"] for name in expected}
    assert found == expected
    assert len(set(found.values())) > 1
    with pytest.raises(hubspoke.InputError, match="twin="):
        lottery.audit(tmp_path, {"pets": ROWS}, {"m": folder})


def test_the_worked_example_trains_the_last_map_alone(live, capsys):
    runpy.run_path(Path(planted.__file__).parents[1] / "examples/tune_binding.py")["main"]("base")
    tuned = transformers.AutoModel.from_pretrained("tuned/checkpoint-150").state_dict()
    changed = {name for name, w in live[0].state_dict().items() if not torch.equal(w, tuned[name])}
    assert changed == {"text_model.head.weight", "text_model.head.bias"}
    assert capsys.readouterr().out.count("eval_held_out/pairwise_accuracy") == 3
