"""Whole studies on worlds whose answers are known."""

import polars as pl
import pytest

import hubspoke
from hubspoke.report.page import write_report
from hubspoke.runs.snapshot import read_run

import planted

pytestmark = pytest.mark.slow
TEXT_ONLY = """
import torch
class TextOnly(torch.nn.Module):
    def __init__(self, vision_dim, language_dim, width):
        super().__init__()
        self.read = torch.nn.Linear(language_dim, width)
    def forward(self, vision, language):
        return torch.tanh(self.read(language))
"""
HUBS = """
[hubs.product]
fusion = "product"
scaling = "standardise"
width = 16
tasks = ["matching"]
[hubs.additive]
fusion = "additive"
width = 16
tasks = ["matching"]
twin = false
[hubs.text]
fusion = "fusions.py:TextOnly"
width = 16
tasks = []
twin = false
"""
COPY = """
from hubspoke.hubs.fusions import Concat
class Copy(Concat):
    pass
"""


@pytest.fixture(autouse=True)
def _no_report():
    with planted.no_report():
        yield


def answers(run, model):
    return dict(run.verdicts.filter(model=model).select("question", "answer").rows())


def score(run, model, metric="pairwise_accuracy", condition=None):
    labels = {"dataset": "foil", "condition": condition, "metric": metric}
    return planted.summaries(run.results).one("foil", model=model, **labels).value


@pytest.fixture(scope="module")
def needs_both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("animals")
    (folder / "fusions.py").write_text(TEXT_ONLY)
    study = planted.write_study(folder, planted.animal_rows(folder, 900), HUBS)
    with planted.plain_spokes(), planted.no_report():
        return hubspoke.run(study, out=folder / "run")


def test_a_product_hub_on_a_task_that_needs_both_relies_benefits_and_merges(needs_both):
    found = answers(needs_both, "product/fully_foil")
    assert [found[question] for question in ("relies", "benefits", "merges")] == ["yes"] * 3
    assert score(needs_both, "product/fully_foil") > 0.98
    assert score(needs_both, "product/fully_foil", condition="shuffled_text") == pytest.approx(
        0.5, abs=0.05
    )
    assert not [warning for warning in needs_both.warnings if "gives foils away" in warning]


def test_matching_transfers_in_a_product_hub_and_not_in_an_additive_one(needs_both):
    assert answers(needs_both, "product/matching")["transfers"] == "yes"
    assert answers(needs_both, "additive/matching")["transfers"] == "did not train"
    (verdict,) = (each for each in read_run(needs_both.folder).verdicts if each.name == "transfers")
    assert "in-domain" in dict(verdict.summary)["yes"]


@pytest.mark.parametrize("hub", ["additive", "text"])
def test_a_frozen_probe_that_finds_nothing_is_a_no_and_a_hub_that_learns_nothing_is_not(
    needs_both, hub
):
    frozen = answers(needs_both, f"{hub}/random")
    assert [frozen[question] for question in ("relies", "benefits", "merges")] == ["no"] * 3
    assert set(answers(needs_both, f"{hub}/fully_foil").values()) == {"did not train"}


def test_language_shapes_a_text_only_hub(needs_both):
    assert answers(needs_both, "text/random")["modality"] == "language"


def test_no_hub_beats_another_that_did_not_train(needs_both):
    found = needs_both.verdicts.filter(question="hubs", model="concat/fully_foil")
    assert found["answer"].to_list() == ["did not train"] * 2
    assert found["evidence"][0].startswith("additive/fully_foil never")


def test_the_photo_alone_ties_on_every_pair(needs_both):
    assert (score(needs_both, "blind_image"), score(needs_both, "blind_image", "ties")) == (0.5, 1)


def test_the_concat_baseline_has_its_hubs_settings(needs_both):
    baseline = needs_both.hub("concat/matching", seed=2).architecture
    assert (baseline.fusion, baseline.scaling, baseline.width) == ("concat", "standardise", 16)


@pytest.mark.usefixtures("plain_spokes")
def test_two_copies_of_one_model_do_not_differ(tmp_path):
    (tmp_path / "fusions.py").write_text(COPY)
    hubs = (
        '[hubs.copy]\nfusion = "fusions.py:Copy"\nscaling = "standardise"\nwidth = 32\ntasks = []\n'
    )
    # Half of the foils have a cue, so that the hubs train on few photos.
    rows = planted.animal_rows(tmp_path, 400)
    rows[::2] = [row | {"foil": row["foil"] + " today"} for row in rows[::2]]
    study = planted.write_study(tmp_path, rows, hubs)
    run = hubspoke.run(study, out=tmp_path / "run", settings={"data.test_share": 0.7})
    assert run.verdicts.filter(question="architecture")["answer"].to_list() == ["no", "no"]
    assert answers(run, "copy/fully_foil") | {"architecture": 0} == answers(
        run, "concat/fully_foil"
    ) | {"architecture": 0}
    assert "no hub was pre-trained" in write_report(run.folder).read_text()


@pytest.mark.usefixtures("plain_spokes")
@pytest.mark.parametrize("normalised", [False, True])
def test_foils_given_away_by_letter_case_are_caught(tmp_path, normalised):
    rows = [
        row | {"caption": row["caption"].capitalize()} for row in planted.animal_rows(tmp_path, 700)
    ]
    hubs = '[hubs.paper]\nscaling = "standardise"\nwidth = 32\ntasks = []\n'
    study = planted.write_study(tmp_path, rows, hubs)
    settings = {"data.foil.normalise_captions": normalised}
    run = hubspoke.run(study, out=tmp_path / "run", settings=settings)
    assert score(run, "surface_form", "accuracy") == 1
    assert score(run, "fully_foil") > 0.95
    assert any(warning.startswith("Letter case") for warning in run.warnings)
    assert answers(run, "fully_foil")["benefits"] == ("yes" if normalised else "no")
    assert (score(run, "blind_text") > 0.95) != normalised


@pytest.mark.usefixtures("plain_spokes")
def test_a_blind_model_below_chance_is_flagged(tmp_path):
    rows = planted.animal_rows(tmp_path, 120)
    for number, row in enumerate(rows):
        row["split"] = "test" if number < 100 else "train"
        row["foil" if row["split"] == "train" else "caption"] += " today"
    run = hubspoke.run(planted.write_study(tmp_path, rows), out=tmp_path / "run")
    assert any("blind_text" in w and "below chance" in w for w in run.warnings)
    assert run.results.filter(pl.col("analysis") == "datasets", condition="test")[
        "value"
    ].to_list() == [50, 200]
