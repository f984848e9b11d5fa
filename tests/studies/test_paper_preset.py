import importlib.util
import json
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import timm
import torch
from timm.models._hub import save_for_hf

import hubspoke
from hubspoke.studies.presets import paper_preset
from hubspoke.studies.study_file import read_study

import official
import planted_spokes


def save_resnet152(folder):
    """Random weights, a block to a stage and a small input, so that the test is quick."""
    shallow = {"layers": (1, 1, 1, 1)}
    model = timm.create_model(
        "resnet152.tv_in1k", pretrained_cfg_overlay={"input_size": (3, 32, 32)}, **shallow
    )
    folder.mkdir()
    save_for_hf(model, folder, model_args=shallow, safe_serialization=True)


@pytest.fixture
def sentence_encoder(tmp_path, monkeypatch):
    """A stand-in for TensorFlow and USE. tests/spokes/test_use.py loads a real SavedModel."""

    def encode(texts):
        return np.tile(planted_spokes.WordSpoke().encode(texts), 22)[:, :512]

    for name in ("tensorflow", "kagglehub"):
        module = importlib.util.module_from_spec(ModuleSpec(name, None))
        module.saved_model = SimpleNamespace(load=lambda folder: encode)
        monkeypatch.setitem(sys.modules, name, module)
    (tmp_path / "use").mkdir()
    (tmp_path / "use/saved_model.pb").touch()


@pytest.mark.slow
@pytest.mark.usefixtures("no_export", "sentence_encoder")
def test_the_paper_preset_runs_from_the_official_layouts_to_a_report(tmp_path):
    save_resnet152(tmp_path / "resnet")
    official.write_paper_data(tmp_path / "data")
    study = tmp_path / "paper.toml"
    study.write_text(paper_preset(tmp_path / "data"))
    spokes = read_study(study).spokes
    assert spokes.vision == "resnet152.tv_in1k"
    assert spokes.language.startswith("use:google/universal-sentence-encoder")

    settings = {
        "spokes.vision": "resnet",
        "spokes.language": "use:use",
        "training.max_epochs": 2,
        "training.head_width": 8,
        "data.validation_share": 0.25,
        "seeds": [0, 1],
    }
    run = hubspoke.run(study, out=tmp_path / "run", settings=settings)

    summary = run.results.filter(pl.col("seed").is_null())
    paper = [
        "datasets",
        "density",
        "retrieval",
        "foil",
        "learning_curve",
        "data_size",
        "confidence",
    ]
    assert {*paper, "rsa", "overlap"} <= set(summary["analysis"])
    for task in ("vqa", "referit", "guesswhat"):
        assert summary.filter(analysis="datasets", dataset=task)["value"].to_list() == [9, 18, 3, 6]
    table_2 = summary.filter(analysis="foil", metric="accuracy").drop_nulls("paper")
    assert table_2["model"].to_list() == [
        "random2",
        "random",
        "vqa",
        "referit",
        "guesswhat",
        "fully_foil",
    ]
    assert run.hub("vqa", seed=1)(torch.ones(2, 2048), torch.ones(2, 512)).shape == (2, 1024)
    manifest = json.loads((run.folder / "manifest.json").read_text())
    assert (manifest["derived"], manifest["spokes"]["vision"]["model"]) == ([], "resnet152.tv_in1k")
    assert "(paper 67.6)" in (run.folder / "report.html").read_text()
