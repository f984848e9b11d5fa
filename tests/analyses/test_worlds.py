"""One draw of each planted world. `python -m benchmarks calibration` runs many."""

import functools

import pytest

from benchmarks.worlds import WORLDS, World, answer_to, run_world, write_photos
from hubspoke.report.page import write_report

import planted

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worlds")
    photos = write_photos(folder / "photos")
    return functools.cache(lambda name: run_world(WORLDS[name], 2, photos, folder / name))


@pytest.mark.parametrize("name", WORLDS)
def test_each_world_gets_its_planted_verdicts(run_of, name):
    for check in WORLDS[name].checks:
        assert answer_to(check, run_of(name)) in check.right, check


def test_mere_scale_fools_the_papers_probe_and_not_the_converged_one(run_of):
    results = planted.summaries(run_of("scaled but unlearned").results)
    papers, converged = (
        results.one(analysis, model="vqa", versus="random", metric="auroc")
        for analysis in ("difference", "converged_difference")
    )
    assert papers.low > 0
    assert -0.02 < converged.low < 0 < converged.high < 0.02


def test_a_stalled_hub_gets_no_finding_and_is_told_the_mend(run_of):
    run = run_of("stalled")
    assert set(run.verdicts.filter(model="fully_foil")["answer"]) == {"did not train"}
    assert "did not train" not in run.verdicts.filter(model="random")["answer"]
    assert run.warnings[0].startswith("Did not train: fully_foil (all 5 seeds).")
    assert "inputs too (all 5 seeds), so try another learning rate" in run.warnings[0]


def test_a_hub_that_only_its_inputs_scale_stalls_is_told_so(tmp_path):
    world = World(
        {"hubs.paper.scaling": "none", "hubs.paper.fusion": "product"}, (), vision_mean=300
    )
    run = run_world(world, 0, write_photos(tmp_path / "photos"), tmp_path / "world")
    assert "the cause is the scale of the spokes' vectors" in run.warnings[0]
    assert run.warnings[0].endswith('Set hubs.paper.scaling = "standardise".')


def test_the_report_has_every_seeds_score_and_best_epoch(run_of):
    run = run_of("stalled")
    write_report(run.folder)
    lines = (run.folder / "tables/seeds.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("| fully_foil |"))
    rows = run.results.filter(model="fully_foil", dataset="foil").drop_nulls("seed")
    scores = rows.filter(rows["condition"].is_null(), metric="pairwise_accuracy")["value"]
    epochs = rows.filter(metric="best_epoch")["value"]
    assert len(scores) == 5
    for cell, score, epoch in zip(line.split(" | ")[2:], scores, epochs, strict=True):
        assert cell.startswith(f"{100 * score:.1f}‡ (epoch {epoch:.0f}, ")
        assert "stalled" in cell


def test_on_pairs_relying_and_merging_are_shown_once_and_stored_alike(run_of):
    run = run_of("merging")
    relies, merges = (
        run.verdicts.filter(question=q).drop("question") for q in ("relies", "merges")
    )
    assert relies.height == 2
    assert relies.equals(merges)
    page = write_report(run.folder).read_text()
    assert "Does it merge photo and text?" in page
    assert "Does it rely on the photo?" not in page
