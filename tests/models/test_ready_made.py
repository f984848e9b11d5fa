import numpy as np
import polars as pl
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import hubspoke
from hubspoke.spokes import towers

import planted
import tiny

KINDS = ["clip", "siglip", "vilt", "blip", "bridgetower"]
PLAIN_SCORE = {
    "clip": lambda model, out: out.logits_per_image[0, 0] / model.logit_scale.exp(),
    "siglip": lambda model, out: out.logits_per_image[0, 0] / model.logit_scale.exp(),
    "vilt": lambda model, out: out.logits[0, 0],
    "blip": lambda model, out: out.itm_score[0, 1] - out.itm_score[0, 0],
    "bridgetower": lambda model, out: out.logits[0, 1] - out.logits[0, 0],
}


pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_export")]


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)


@pytest.fixture
def world(tmp_path):
    rows = planted.animal_rows(tmp_path, 12)
    for number, path in enumerate(sorted((tmp_path / "photos").iterdir())):
        Image.open(path).resize((40 + 4 * number, 44)).save(path)
    rows[0]["foil"] += " by a wall" * 5
    planted.write_study(tmp_path, rows)
    return tmp_path


def audited(world, *models):
    options = {"foils": world / "foils.csv", "images": world, "out": world / "run"}
    run = hubspoke.audit(models, **options, controls=10, no_inside=True)
    rows = pl.read_parquet(run.folder / "predictions.parquet").filter(pl.col("condition").is_null())
    return run, rows.filter(model="m")


@pytest.mark.parametrize("kind", KINDS)
def test_each_score_is_the_models_own_for_that_pair_alone(world, kind):
    model, processor = tiny.save_checkpoint(kind, world / "model")
    run, rows = audited(world, f"m={world / 'model'}")
    expected = []
    for photo, caption in rows.select("photo", "caption").rows():
        inputs = processor(
            images=Image.open(world / "photos" / photo),
            text=caption,
            padding="max_length" if kind == "siglip" else False,
            truncation=True,
            max_length=11 if kind == "bridgetower" else 12,
            return_tensors="pt",
        )
        with torch.no_grad():
            expected.append(-PLAIN_SCORE[kind](model, model(**inputs)).item())
    assert np.std(expected) > 1e-4
    np.testing.assert_allclose(rows["logit"], expected, atol=1e-5, rtol=1e-5)
    assert ("accuracy" in run.results.filter(model="m")["metric"]) == (kind not in ("clip", "vilt"))
    assert "m cuts 1 of 48 captions short in foils." in run.warnings


@pytest.mark.parametrize("kind", ["clip", "blip"])
def test_the_cache_serves_the_same_scores_and_never_those_of_changed_inputs(
    world, kind, monkeypatch
):
    def logits():
        return audited(world, f"m={world / 'model'}")[1]["logit"].to_numpy()

    tiny.save_checkpoint(kind, world / "model", seed=1)
    first = logits()
    with monkeypatch.context() as patch:
        patch.setattr("hubspoke.spokes.ready_made.ReadyMade.model", property(pytest.fail))
        np.testing.assert_array_equal(logits(), first)

    Image.new("RGB", (40, 40), "white").save(world / "photos" / "0.png")
    lines = (world / "foils.csv").read_text().splitlines()
    (world / "foils.csv").write_text("\n".join([*lines[:-1], lines[-1] + " at night"]))
    edited = logits()
    assert np.flatnonzero(edited != first).tolist() == [0, 1, 2, 3, 47]
    with monkeypatch.context() as patch:
        patch.setenv("HUBSPOKE_CACHE", str(world / "cold"))
        np.testing.assert_allclose(logits(), edited, atol=1e-5)

    tiny.save_checkpoint(kind, world / "model", seed=2)
    assert (logits() != edited).all()


def test_spaces_are_the_joint_vector_or_else_each_tower(world):
    for kind in ("clip", "vilt"):
        tiny.save_checkpoint(kind, world / kind)
    run, _ = audited(world, f"m={world / 'clip'}", f"copy={world / 'clip'}", f"v={world / 'vilt'}")
    rsa = run.results.filter(analysis="rsa", model="m")
    found = {
        (versus, spaces): value
        for versus, spaces, value in rsa.select("versus", "condition", "value").rows()
    }
    assert found["copy", "vision/vision"] == pytest.approx(1)
    assert {("v", "vision/joint"), ("v", "language/joint"), ("m", "vision/language")} <= set(found)
    same = run.results.filter(analysis="difference", model="m", versus="copy")
    assert same.select("value", "p").rows() == [(0, 1)]


def test_a_checkpoint_without_its_head_is_an_error(world):
    tiny.save_checkpoint("blip", world / "model")
    weights = load_file(world / "model/model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "itm_head" not in k}, world / "model/model.safetensors"
    )
    with pytest.raises(hubspoke.InputError, match=r"lacks 2 weights.*itm_head"):
        audited(world, world / "model")


def test_an_unsupported_model_is_told_what_is_and_how_to_plug_in(world):
    transformers.BertConfig().save_pretrained(world / "model")
    with pytest.raises(
        hubspoke.InputError, match=r"bert model.*CLIP, SigLIP.*score\(images, texts\)"
    ):
        audited(world, world / "model")


def test_a_checkpoints_own_code_does_not_run_unasked(world):
    (world / "model").mkdir()
    (world / "model/config.json").write_text(
        '{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}'
    )
    (world / "model/mine.py").write_text(f"open({str(world / 'ran')!r}, 'w').close()")
    with pytest.raises(hubspoke.InputError, match="--trust-remote-code"):
        audited(world, world / "model")
    assert not (world / "ran").exists()


def test_a_dual_encoders_towers_are_a_studys_spokes(world):
    model, processor = tiny.save_checkpoint("clip", world / "model")
    settings = {"spokes.vision": "tower:model", "spokes.language": "tower:model", "seeds": [0]}
    settings["data.validation_share"] = 0.4
    run = hubspoke.run(world / "study.toml", out=world / "run", settings=settings)
    assert run.hub("random")(torch.ones(1, 8), torch.ones(1, 8)).shape == (1, 16)
    expected = model.get_text_features(**processor(text="a cat", return_tensors="pt")).pooler_output
    tower = towers.TextTower(towers.dual_encoder(str(world / "model")))
    np.testing.assert_allclose(
        tower.encode(["a cat", "a dog by a wall"])[:1], expected.detach(), atol=1e-5
    )
