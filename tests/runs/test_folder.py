import json
import shutil
from pathlib import Path

import pytest

import hubspoke
from hubspoke.cache.stages import cached_frame
from hubspoke.errors import InputError
from hubspoke.runs.folder import lock_run_folder
from hubspoke.runs.results import Row, as_frame, read_results, write_csv

import planted


def test_a_folder_that_is_not_ours_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not a run's"), lock_run_folder(tmp_path, job="study"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_second_run_into_a_folder_is_refused(tmp_path):
    with (
        lock_run_folder(tmp_path, job="study"),
        pytest.raises(InputError, match="Another run"),
        lock_run_folder(tmp_path, job="study"),
    ):
        pass


def test_an_unfinished_run_and_a_newer_format_do_not_open(tmp_path):
    with lock_run_folder(tmp_path, job="study"), pytest.raises(InputError, match="did not finish"):
        hubspoke.load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"kind": "hubspoke run", "format": 99}))
    with pytest.raises(InputError, match="Upgrade hubspoke"):
        hubspoke.load(tmp_path)


def test_text_is_no_formula_in_a_spreadsheet_and_comes_back_unchanged(tmp_path):
    texts = ["=1+1", "'=quoted", "-x", "it's", "NA", "007", "a,b\nc"]
    frame = as_frame(Row("foil", condition=text, value=-0.1) for text in texts)
    write_csv(frame, tmp_path / "results.csv")
    assert ",'=1+1," in (tmp_path / "results.csv").read_text()
    assert read_results(tmp_path / "results.csv").equals(frame)


@pytest.mark.parametrize(
    "rows", [[Row("rsa", value=1), Row("rsa", value=0)], [Row("rsa", value=float("nan"))]]
)
def test_a_repeated_or_undefined_result_is_never_written(rows):
    with pytest.raises(RuntimeError, match="repeated or not finite"):
        as_frame(rows)


def test_a_damaged_stage_is_computed_again(cold_cache):
    frame = as_frame([Row("rsa", value=1)])
    cached_frame("stage", 1, lambda: frame)
    assert cached_frame("stage", 1, pytest.fail).equals(frame)
    (entry,) = cold_cache.rglob("*.parquet")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert cached_frame("stage", 1, lambda: frame).equals(frame)


@pytest.fixture
def audited(tmp_path):
    rows = planted.animal_rows(tmp_path, 3)

    def audit(name, out="run"):
        models = {name: planted.Constant()}
        options = {"foils": rows, "images": tmp_path, "out": tmp_path / out, "no_inside": True}
        return hubspoke.audit(models, **options)

    return audit


def models_in(folder):
    """The model that each of a run's files has."""
    run = hubspoke.load(folder)
    names = "manifest.json", "examples.json", "report.html", "tables/summary.md"
    texts = [folder / name for name in names if (folder / name).exists()]
    found = {"first" if "first_model" in path.read_text() else "second" for path in texts}
    return found | {run.verdicts["model"][0][:-6], run.results["model"].drop_nulls()[0][:-6]}


@pytest.mark.slow
def test_a_second_run_keeps_what_the_user_added_or_changed(audited):
    folder = audited("first_model").folder
    mine = ["foils.csv", "figures/mine.pdf", "tables/details.tex", "hubs/seed0.safetensors"]
    for name in mine:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    for _ in range(2):
        audited("second_model")
        assert {(folder / name).read_text() for name in mine} == {"mine"}
        assert models_in(folder) == {"second"}
    (folder / "results.csv").write_text("edited")
    with pytest.raises(InputError, match=r"results\.csv is not as hubspoke wrote it"):
        audited("third_model")
    assert (folder / "results.csv").read_text() == "edited"


def test_a_run_of_format_1_is_replaced_but_for_the_users_files(audited, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/1/audit", tmp_path / "run")
    (folder / "foils.csv").write_text("mine")
    audited("second_model")
    assert (models_in(folder), (folder / "foils.csv").read_text()) == ({"second"}, "mine")


@pytest.mark.parametrize(("stop", "whole"), [(".tmp", "first"), (".ready", "second")])
def test_a_run_that_is_stopped_while_it_writes_leaves_the_old_or_the_new_one_whole(
    audited, monkeypatch, stop, whole
):
    folder, replace, moved = audited("first_model").folder, Path.replace, []

    def stopping(source, target):
        if source.is_relative_to(folder) and source.relative_to(folder).parts[0].endswith(stop):
            moved.append(target)
            if len(moved) == 4:
                raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", stopping)
    with pytest.raises(KeyboardInterrupt):
        audited("second_model")
    assert models_in(folder) == {whole}
    assert (folder / "report.html").exists() == (whole == "first")


@pytest.mark.slow
def test_a_path_is_never_a_pattern(audited, monkeypatch, tmp_path):
    for name, place in (("first_model", "seed0"), ("second_model", "seed[0]")):
        monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / f"cache {place}"))
        assert models_in(audited(name, place).folder) == {name[:-6]}
