"""What earlier releases stored still opens. The folders beside this file are never edited."""

import shutil
from pathlib import Path

import polars as pl
import pytest
import torch

import hubspoke
from hubspoke.report.page import write_report
from hubspoke.runs.snapshot import read_run
from hubspoke.studies.study_file import read_study

import frozen_runs
import official
import planted

FIRST, SECOND = Path(__file__).parent / "1", Path(__file__).parent / "2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "rows", "verdicts", "model", "auroc"),
    [("study", 1635, 26, "random2", 0.654514), ("audit", 42, 5, "toy", 0.486111)],
)
def test_a_run_of_format_1_opens_whole(tmp_path, job, rows, verdicts, model, auroc):
    run = hubspoke.load(shutil.copytree(FIRST / job, tmp_path / job))
    assert (run.results.height, run.verdicts.height) == (rows, verdicts)
    summaries = run.results.filter(pl.col("seed").is_null(), pl.col("condition").is_null())
    found = summaries.filter(analysis="foil", model=model, metric="auroc")["value"].item()
    assert found == pytest.approx(auroc, abs=1e-6)
    with planted.real_figures():
        assert f"{100 * auroc:.1f}" in write_report(run.folder).read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_study_of_format_1_is_drawn_with_a_warning_about_its_equalised_rows(tmp_path):
    run = hubspoke.load(shutil.copytree(FIRST / "study", tmp_path / "study"))
    assert "Its equalised rows follow the old definition" in write_report(run.folder).read_text()
    for table in ("leads", "variance", "table3_equalised"):
        assert "old definition" in (run.folder / "tables" / f"{table}.md").read_text()
    assert "convergence" not in (run.folder / "methods.md").read_text()


@pytest.mark.parametrize(
    ("model", "joint"),
    [
        ("vqa", [0.3852, 0.2356, -0.1619, -0.0474]),
        ("product/fully_foil", [0.5639, -0.9806, -0.9796, 1.0]),
    ],
)
def test_a_hub_of_format_1_gives_the_vector_that_it_gave(model, joint):
    hub = hubspoke.load(FIRST / "study").hub(model)
    found = hub(torch.ones(1, 12), torch.ones(1, 24))[0].tolist()
    assert found == pytest.approx(joint, abs=1e-4)


def test_a_hub_of_format_1_gives_in_an_audit_the_logits_that_it_stored(tmp_path, plain_spokes):
    shutil.copytree(FIRST / "study", tmp_path / "study")
    official.write_paper_data(tmp_path / "data")
    foils = pl.read_csv(FIRST / "study/foils.csv").filter(split="test")
    foils.write_csv(tmp_path / "test.csv")
    options = {"foils": tmp_path / "test.csv", "images": tmp_path / "data", "out": tmp_path / "run"}
    hubs = {name: tmp_path / "study/hubs" / name for name in ("vqa", "product/random")}
    with planted.no_report():
        hubspoke.audit(hubs, **options, no_inside=True)
    found, stored = (
        pl.read_parquet(folder / "predictions.parquet")
        .filter(pl.col("condition").is_null(), pl.col("model").is_in(["vqa", "product/random"]))
        .sort("model", "photo", "caption")["logit"]
        for folder in (tmp_path / "run", FIRST / "study")
    )
    assert stored.n_unique() > 40
    assert found.to_list() == pytest.approx(stored.to_list(), abs=1e-4)


def test_a_study_file_of_format_1_keeps_its_meaning(tmp_path):
    official.write_paper_data(tmp_path / "data")
    study = read_study(Path(shutil.copy(FIRST / "study/study.toml", tmp_path)))
    assert study.data.referit.refs == tmp_path / "data/refcoco/refs(unc).p"
    assert (study.seeds, study.training.max_epochs, study.tasks) == ([0], 3, ["vqa", "referit"])
    product = study.hubs["product"]
    assert (product.fusion, product.scaling, product.twin) == ("product", "standardise", False)


@pytest.mark.parametrize(
    ("job", "rows", "verdicts", "model", "auroc", "shown"),
    [
        ("study", 1201, 13, "vqa", 0.657986, "Every seed"),
        ("audit", 258, 11, "tiny", 0.52, "What tiny looks at"),
    ],
)
def test_a_run_of_format_2_opens_whole(tmp_path, job, rows, verdicts, model, auroc, shown):
    run = hubspoke.load(shutil.copytree(SECOND / job, tmp_path / job))
    assert (run.results.height, run.verdicts.height) == (rows, verdicts)
    summaries = run.results.filter(pl.col("seed").is_null(), pl.col("condition").is_null())
    found = summaries.filter(analysis="foil", model=model, metric="auroc")["value"][-1]
    assert found == pytest.approx(auroc, abs=1e-6)
    page = write_report(run.folder).read_text(encoding="utf-8")
    assert f"{100 * auroc:.1f}" in page
    assert shown in page


def test_the_hub_and_the_study_file_of_format_2_keep_their_meaning(tmp_path):
    joint = hubspoke.load(SECOND / "study").hub("vqa")(torch.ones(1, 12), torch.ones(1, 24))
    assert joint[0].tolist() == pytest.approx([0.3854, 0.2359, -0.1623, -0.0475], abs=1e-4)
    official.write_paper_data(tmp_path / "data")
    study = read_study(Path(shutil.copy(SECOND / "study/study.toml", tmp_path)))
    assert (study.training.min_patience_steps, study.tasks) == (2, ["vqa"])


def test_a_card_of_format_2_keeps_its_description_and_its_threshold(tmp_path):
    run = hubspoke.load(shutil.copytree(SECOND / "audit_with_threshold", tmp_path / "run"))
    card = read_run(run.folder).cards.model("scorer")
    assert (card.description, card.threshold) == ("scores a photo and a text together", 0.5)
    assert card.description in write_report(run.folder).read_text(encoding="utf-8")


def test_the_ledger_of_format_2_tells_the_users_files_from_the_runs(tmp_path):
    folder = shutil.copytree(SECOND / "audit_with_threshold", tmp_path / "run")
    rows = planted.animal_rows(tmp_path, 3)
    (folder / "methods.md").write_text("mine")
    run = hubspoke.audit({"new": planted.Constant()}, foils=rows, images=tmp_path, out=folder)
    assert set(run.verdicts["model"]) == {"new"}
    assert (folder / "methods.md").read_text() == "mine"


def test_a_hub_of_format_2_knows_its_training_photos_by_their_bytes(tmp_path, plain_spokes):
    rows = planted.animal_rows(tmp_path, 30)
    frozen_runs.store_uncompressed(tmp_path / "photos")
    for path in list((tmp_path / "photos").iterdir()):
        path.rename(path.with_name(f"copy of {path.name}"))
    copies = [row | {"image": f"copy of {row['image']}"} for row in rows]
    hub = SECOND / "study_with_ledger/hubs/fully_foil"
    with planted.no_report():
        run = hubspoke.audit({"hub": hub}, foils=copies, images=tmp_path, out=tmp_path / "run")
    assert run.results.filter(metric="seen_photos").select("value", "n").rows() == [(18, 30)]
