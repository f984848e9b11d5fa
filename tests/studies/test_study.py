import json
import os
import pickle
import shutil
from unittest import mock

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import hubspoke
from hubspoke.cache import on_disk
from hubspoke.data.derived.scenes import draw_scenes
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.report.page import write_report
from hubspoke.spokes.pair import open_spokes
from hubspoke.studies import workers
from hubspoke.studies.extraction import extract_all
from hubspoke.studies.inputs import gather
from hubspoke.studies.presets import coco_preset, paper_preset
from hubspoke.studies.recipes import plan_hubs
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study
from hubspoke.studies.training import pretrain, train_baselines, train_on_foils
from hubspoke.training import trainer

import official
import planted

SMALL = {
    "seeds": [0, 1],
    "training.max_epochs": 2,
    "training.head_width": 8,
    "hubs.paper.width": 8,
    "hubs.concat.width": 8,
    "hubs.product.width": 8,
    "analysis.emap_references": 8,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    draw_scenes(folder, 70)
    (folder / "study.toml").write_text(coco_preset(folder))
    return folder / "study.toml"


@pytest.fixture(scope="module")
def first(study):
    with planted.plain_spokes():
        return hubspoke.run(study, out=study.parent / "run", settings=SMALL)


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes", "cold_cache", "no_report")
def test_the_stored_study_gives_the_same_numbers_from_a_cold_cache_and_on_disk(first, tmp_path):
    torch.manual_seed(123)
    state = torch.get_rng_state()
    with (
        mock.patch.object(on_disk, "MOST_BYTES_IN_MEMORY", 0),
        mock.patch.object(on_disk, "_write", wraps=on_disk._write) as write,
        mock.patch("hubspoke.cache.store._PART", 100),
    ):
        again = hubspoke.run(first.folder / "study.toml", out=tmp_path / "run")
    assert [call.args[0].exists() for call in write.call_args_list] == [False, False]
    assert (again.folder / "results.csv").read_bytes() == (
        first.folder / "results.csv"
    ).read_bytes()
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes", "no_report")
def test_a_changed_hub_trains_only_that_hub_and_moves_no_other_number(
    study, first, tmp_path, monkeypatch
):
    trained, fit = set(), trainer.fit

    def recording(*arguments, name):
        trained.add(name.partition(",")[0])
        return fit(*arguments, name=name)

    monkeypatch.setattr(trainer, "fit", recording)
    monkeypatch.setattr("hubspoke.training.retrieval.fit", recording)
    changed = hubspoke.run(study, out=tmp_path, settings=SMALL | {"hubs.product.dropout": 0.1})
    assert trained == {
        f"{hub}/{s}" for hub in ("product", "concat.product") for s in ("matching", "fully_foil")
    }
    assert changed.results.filter(model="vqa").equals(first.results.filter(model="vqa"))


@pytest.mark.slow
def test_the_report_is_redrawn_from_the_run_folder_alone(first, tmp_path, cold_cache):
    copy = shutil.copytree(
        first.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.html", "*.svg")
    )
    assert write_report(copy).read_text() == (first.folder / "report.html").read_text()
    assert {"figure3_paper.svg", "figure4_product.svg"} <= {
        p.name for p in (copy / "figures").iterdir()
    }
    assert "| referit | train |" in (copy / "tables/table1.md").read_text()
    assert (
        "foils, questions, referring expressions and dialogues were derived"
        in (copy / "methods.md").read_text()
    )


@pytest.mark.slow
def test_the_stored_predictions_give_the_reported_accuracy(first):
    labels = {"model": "product/fully_foil", "dataset": "foil_unfiltered", "seed": 1}
    labels["condition"] = "retrained"
    rows = pl.read_parquet(first.folder / "predictions.parquet").filter(**labels)
    reported = first.results.filter(analysis="foil", metric="accuracy", **labels)
    assert ((rows["logit"] > 0) == rows["foiled"]).mean() == pytest.approx(reported["value"].item())


@pytest.mark.slow
def test_the_saved_foils_are_a_table_that_a_study_can_read(first):
    foils = read_foil_table(first.folder / "foils.csv")[0]
    sizes = first.results.filter(analysis="datasets", dataset="foil", metric="items")
    assert dict(foils["split"].value_counts().rows()) == dict(
        sizes.select("condition", "value").rows()
    )
    assert first.results.filter(analysis="foil_filter")["value"].sum() == len(foils) / 2


@pytest.mark.slow
def test_an_unknown_hub_or_seed_is_named(first):
    with pytest.raises(hubspoke.InputError, match="Did you mean guesswhat"):
        first.hub("guesswho")
    with pytest.raises(hubspoke.InputError, match=r"seeds are \[0, 1\]"):
        first.hub("vqa", seed=2)


def test_a_folder_without_captions_or_supercategories_is_enough(tmp_path):
    draw_scenes(tmp_path, 40)
    (tmp_path / "annotations/captions.json").unlink()
    instances = json.loads((tmp_path / "annotations/instances.json").read_text())
    for category in instances["categories"]:
        del category["supercategory"]
    official.write_json(tmp_path / "annotations/instances.json", instances)
    (tmp_path / "study.toml").write_text(coco_preset(tmp_path))
    data = prepare(read_study(tmp_path / "study.toml"))
    assert data.derived == ["captions", "foil", "vqa", "referit", "guesswhat"]
    assert len({len(data.tasks[task].train) for task in ("vqa", "referit", "guesswhat")}) == 1


def test_the_coco_preset_takes_human_annotations_where_they_fit(tmp_path):
    official.write_paper_data(tmp_path, train=range(1, 31))
    (tmp_path / "study.toml").write_text(coco_preset(tmp_path))
    data = read_study(tmp_path / "study.toml").data
    assert [files is not None for files in (data.vqa, data.foil.train, data.referit)] == [
        True,
        True,
        False,
    ]
    assert "share 14 photos" in (tmp_path / "study.toml").read_text()


def test_matching_can_be_switched_off_and_test_photos_still_stay_out(tmp_path):
    official.write_paper_data(tmp_path)
    (tmp_path / "study.toml").write_text(paper_preset(tmp_path))
    data = prepare(read_study(tmp_path / "study.toml", {"data.common_images": False}))
    assert [len(task.items) for task in data.tasks.values()] == [16 * 3, 14 * 4, 12 * 2]


def sides(tmp_path, rows):
    data = prepare(read_study(planted.write_study(tmp_path, rows)))
    return dict(data.foils["foil"].select("photo", "split").rows()), data.warnings


@pytest.mark.parametrize("named", [False, True])
def test_identical_photos_under_two_names_stay_on_one_side(tmp_path, named):
    rows = planted.animal_rows(tmp_path, 60)
    for row in list(rows):
        shutil.copy(
            tmp_path / "photos" / row["image"], tmp_path / "photos" / f"copy {row['image']}"
        )
        rows.append(row | {"image": f"copy {row['image']}"})
    if named:
        rows = [row | {"split": "test" if i < 40 else "train"} for i, row in enumerate(rows)]
    side, warnings = sides(tmp_path, rows)
    assert all(side[f"{n}.png"] == side[f"copy {n}.png"] for n in range(60))
    assert set(side.values()) == {"train", "validation", "test"}
    assert any("20 photos have the same bytes" in warning for warning in warnings) == named


@pytest.mark.parametrize("groups", [30, 3])
def test_groups_stay_on_one_side_if_there_are_enough_to_split(tmp_path, groups):
    rows = [
        row | {"group": i // 2 % groups} for i, row in enumerate(planted.animal_rows(tmp_path, 90))
    ]
    side, warnings = sides(tmp_path, rows)
    whole = all(side[f"{n}.png"] == side[f"{n % groups}.png"] for n in range(90))
    assert (whole, bool(warnings)) == ((True, False) if groups == 30 else (False, True))


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_a_tiny_study_with_one_seed_gives_no_verdict_and_keeps_its_text(tmp_path):
    rows = [row | {"group": "<b>$x$</b>"} for row in planted.animal_rows(tmp_path, 20)]
    settings = {"seeds": [0], "data.validation_share": 0.3}
    run = hubspoke.run(planted.write_study(tmp_path, rows), out=tmp_path / "run", settings=settings)
    assert set(run.verdicts["answer"]) <= {"cannot tell", "not measured", "did not train"}
    assert set(run.verdicts.filter(model="random")["answer"]) == {"cannot tell", "not measured"}
    assert any("one seed" in warning for warning in run.warnings)
    page = (run.folder / "report.html").read_text()
    assert "&lt;b&gt;$x$&lt;/b&gt;" in page.replace("<wbr>", "")


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_foils_with_no_pairs_are_judged_on_auroc(tmp_path):
    official.write_paper_data(tmp_path)
    for path in (tmp_path / "foil").iterdir():
        content = json.loads(path.read_text())
        for row in content["annotations"]:
            row["id"] = row["foil_id"]
            del row["foil"]
        official.write_json(path, content)
    (tmp_path / "study.toml").write_text(paper_preset(tmp_path))
    settings = {"hubs.paper.width": 8, "hubs.paper.tasks": [], "training.max_epochs": 1}
    settings["seeds"] = [0, 1]
    run = hubspoke.run(tmp_path / "study.toml", out=tmp_path / "run", settings=settings)
    assert "pairwise_accuracy" not in run.results["metric"]
    assert "Its AUROC must fall" in (run.folder / "report.html").read_text()
    assert any("July 2017" in warning for warning in run.warnings)


@pytest.mark.parametrize("named", [False, True])
def test_mirrored_photos_stay_on_one_side_unless_the_users_split_parts_them(tmp_path, named):
    rows = planted.animal_rows(tmp_path, 60)[::2]
    rows = [row | {"caption": f"text {n}", "foil": f"text {n ^ 1}"} for n, row in enumerate(rows)]
    if named:
        rows = [row | {"split": "test" if n < 21 else "train"} for n, row in enumerate(rows)]
    side, warnings = sides(tmp_path, rows)
    parted = [n for n in range(60) if side[f"{n}.png"] != side[f"{n ^ 1}.png"]]
    assert parted == ([20, 21] if named else [])
    assert any("parts 2 photos" in warning for warning in warnings) == named


@pytest.mark.slow
def test_every_two_hubs_are_compared_in_each_setting_that_they_share(first):
    rows = first.results.filter(analysis="difference", metric="pairwise_accuracy")
    compared = set(rows.select("model", "versus").rows())
    assert {
        ("product/fully_foil", "fully_foil"),
        ("product/matching", "concat/matching"),
        ("concat/fully_foil", "fully_foil"),
        ("concat/vqa", "vqa"),
    } <= compared
    assert first.verdicts.filter(question="hubs")["model"].to_list() == [
        *(
            f"concat/{setting}"
            for setting in ("random", "vqa", "referit", "guesswhat", "fully_foil")
        ),
        *("product/random", "product/fully_foil"),
    ]


@pytest.mark.slow
def test_no_interval_on_a_share_or_a_difference_has_zero_width(first):
    rows = first.results.filter(pl.col("analysis").str.contains("foil|difference|overlap"))
    rows = rows.drop_nulls("low")
    assert rows.height > 1000
    assert (rows["low"] < rows["high"]).all()


@pytest.mark.slow
def test_the_coco_preset_has_a_positive_control_and_only_the_papers_has_no_floor(study, tmp_path):
    design = read_study(study)
    control = design.hubs["concat"]
    assert (len(design.seeds), control.fusion, control.scaling) == (5, "concat", "standardise")
    assert set(design.hubs["paper"].tasks) < set(control.tasks)
    assert plan_hubs(design).concat_baselines == {"product": "concat"}
    official.write_paper_data(tmp_path)
    (tmp_path / "study.toml").write_text(paper_preset(tmp_path))
    assert read_study(tmp_path / "study.toml").training.min_patience_steps == 0
    assert design.training.min_patience_steps > 0


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setattr("hubspoke.studies.study.worker_count", lambda _: 2)


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes", "cold_cache", "two_workers", "no_report")
def test_workers_train_every_model_as_one_process_does(study, first, tmp_path, monkeypatch):
    for name in ("fit", "pretrain", "train_probes", "fit_converged_probe"):
        monkeypatch.setattr(trainer, name, None)
    shared = hubspoke.run(study, out=tmp_path, settings=SMALL)
    assert_frame_equal(shared.results, first.results, abs_tol=1e-4)
    monkeypatch.setattr(workers, "_run_jobs", lambda *_: pytest.fail("Workers started again."))
    hubspoke.run(study, out=tmp_path, settings=SMALL)


@pytest.mark.slow
@pytest.mark.usefixtures("cold_cache")
def test_workers_train_every_hub_and_no_probe_if_joint_vectors_are_large(training, monkeypatch):
    monkeypatch.setattr(workers, "MOST_BYTES_IN_MEMORY", 0)
    with mock.patch.object(trainer, "_encoded", None):
        for job in workers._jobs(training):
            job(training)
    for name in ("fit", "pretrain"):
        monkeypatch.setattr(trainer, name, None)
    trained = train_on_foils(training, pretrain(training))
    assert "converged_probe" in trained["random"][0].outputs
    assert "foil_gain" in train_baselines(training)["blind_text"][0].outputs


class Fatal:
    """Ends the worker that unpickles it, which then need not import torch first."""

    def __call__(self, *_):
        pytest.fail("The job ran in this process.")

    def __reduce__(self):
        return os._exit, (1,)


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes", "two_workers", "no_report")
def test_the_run_goes_on_alone_when_a_worker_dies(study, first, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "_work", Fatal())
    assert hubspoke.run(study, out=tmp_path, settings=SMALL).results.equals(first.results)
    assert "A worker died" in capsys.readouterr().err


@pytest.fixture(scope="module")
def training(study):
    design, spills = read_study(study, SMALL), (study.parent / "photos", study.parent / "texts")
    with planted.plain_spokes():
        data, spokes = prepare(design), open_spokes(design.spokes.vision, design.spokes.language)
        vectors = extract_all(spokes, data, spills)
        return gather(design, plan_hubs(design), data, *vectors).training


@pytest.mark.slow
@pytest.mark.parametrize(
    ("least_work", "gigabytes", "expected"), [(1e12, 64, 1), (0, 64, 8), (0, 10, 3), (0, 2, 1)]
)
def test_workers_are_as_many_as_threads_and_memory_allow_and_only_for_long_work(
    training, least_work, gigabytes, expected, monkeypatch
):
    monkeypatch.setattr(workers, "_LEAST_WORK", least_work)
    monkeypatch.setattr(workers.devices, "memory", lambda: gigabytes << 30)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    assert workers.worker_count(training) == expected


@pytest.mark.slow
def test_a_worker_gets_no_names_of_photos(training, study):
    sent = pickle.dumps(training)
    names = [path.name for path in study.parent.rglob("*.png")]
    assert len(names) >= 70
    assert not [name for name in names if name.encode() in sent]
