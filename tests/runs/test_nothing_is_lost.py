"""No run takes the place of another unasked, and a `Run` is of one run alone."""

import shutil
from pathlib import Path

import pytest
import torch

import hubspoke
from hubspoke.cli.main import main
from hubspoke.report import page
from hubspoke.runs import snapshot
from hubspoke.runs.folder import lock_default_folder, lock_run_folder

import planted

STORED = Path(__file__).parents[1] / "formats"


class Revised(planted.Constant):
    def __init__(self, revision):
        self.revision = revision


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return planted.animal_rows(tmp_path, 4)


def drawn_audit(model, rows, name="m", **options):
    return hubspoke.audit({name: model}, foils=rows, images="photos", no_inside=True, **options)


def audit(*arguments, **options):
    with planted.no_report():
        return drawn_audit(*arguments, **options)


@pytest.mark.slow
def test_each_different_audit_gets_its_own_folder_and_the_same_one_finds_it_again(rows):
    audits = [
        lambda: audit(Revised("1"), rows),
        lambda: audit(Revised("2"), rows),
        lambda: audit(Revised("1"), rows[:-1]),
        lambda: audit(Revised("1"), rows, margin=0.05),
    ]
    folders = [run().folder.name for run in (*audits, audits[1], audits[0])]
    assert folders == ["audit", "audit-2", "audit-3", "audit-4", "audit-2", "audit"]


def test_a_model_with_no_revision_may_have_changed_and_so_replaces_no_run(rows):
    shutil.copytree(STORED / "2/audit", "runs/audit")
    assert [audit(planted.Constant(), rows).folder.name for _ in "ab"] == ["audit-2", "audit-3"]
    assert "tiny" in hubspoke.load("runs/audit").results["model"]


def test_a_default_folder_that_is_busy_or_foreign_is_passed_over_and_an_unfinished_one_is_not(rows):
    Path("runs/audit").mkdir(parents=True)
    Path("runs/audit/manifest.json").write_text('{"name": "a web page"}')
    options = {"job": "audit", "fingerprint": None}
    with lock_default_folder("audit", **options) as a, lock_default_folder("audit", **options) as b:
        assert (a.name, b.name) == ("audit-2", "audit-3")
    with lock_default_folder("audit", **options) as again:
        assert again.name == "audit-2"


def test_another_study_of_the_same_name_gets_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = []

    def finish_at_once(design, lock, *, fingerprint, **_):
        with lock as folder:
            hubspoke.runs.folder._write_manifest(folder, finished=True, fingerprint=fingerprint)
        folders.append(folder.name)

    monkeypatch.setattr("hubspoke.studies.study.run_study", finish_at_once)
    first, second = (planted.write_study(p, planted.animal_rows(p, 2)) for p in map(Path, "ab"))
    hubspoke.run(first)
    hubspoke.run(second)
    hubspoke.run(first, settings={"seeds": [0]})
    first.write_text(first.read_text().replace("15", "16"))
    hubspoke.run(first)
    assert folders == ["study", "study-2", "study-3", "study"]


@pytest.mark.parametrize("name", [".DS_Store", "._x", "Thumbs.db", "desktop.ini", ".gitkeep"])
def test_a_file_managers_litter_does_not_make_a_folder_foreign(tmp_path, name):
    (tmp_path / name).write_text("litter")
    with lock_run_folder(tmp_path, job="audit"):
        assert (tmp_path / name).read_text() == "litter"


def test_a_run_keeps_its_conclusions_when_another_takes_its_folder(rows, tmp_path, monkeypatch):
    first = audit(planted.Constant(), rows, "first_model", out="run")
    shown = first._repr_html_()
    audit(planted.Constant(), rows, "second_model", out="run")
    monkeypatch.chdir("photos")
    assert "first_model" in shown
    assert first._repr_html_() == shown


def test_a_run_never_gives_the_hub_of_the_run_that_replaced_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = hubspoke.load(shutil.copytree(STORED / "2/study", Path("run")))
    monkeypatch.chdir(tmp_path.parent)
    assert isinstance(run.hub("vqa"), torch.nn.Module)
    shutil.copytree(STORED / "1/study", tmp_path / "run", dirs_exist_ok=True)
    with pytest.raises(hubspoke.InputError, match="Another run has replaced"):
        run.hub("vqa")


def test_a_run_that_is_replaced_while_it_is_read_is_read_again(tmp_path, monkeypatch):
    folder, read = shutil.copytree(STORED / "1/audit", tmp_path / "run"), snapshot.read_results

    def replaced_after(path):
        results = read(path)
        shutil.copytree(STORED / "2/audit", folder, dirs_exist_ok=True)
        return results

    monkeypatch.setattr(snapshot, "read_results", replaced_after)
    run = hubspoke.load(folder)
    assert run.results.equals(read(STORED / "2/audit/results.csv"))
    assert set(run.verdicts["model"]) == {"tiny"}


@pytest.mark.slow
def test_an_error_in_drawing_loses_no_result_and_leaves_no_older_report(rows, monkeypatch, capsys):
    drawn_audit(planted.Constant(), rows, "first_model", out="run")
    with monkeypatch.context() as patch:
        patch.setattr(page, "overview_figure", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError, match="hubspoke report run"):
            drawn_audit(planted.Constant(), rows, "second_model", out="run")
    assert "second_model" in hubspoke.load("run").results["model"]
    assert not any("first_model" in path.read_text() for path in Path("run").rglob("*.[hm]*"))
    with lock_run_folder(Path("run"), job="audit"):
        assert main(["report", "run"]) == 2
    assert main(["report", "run"]) == 0
    assert "second_model" in Path("run/report.html").read_text()
