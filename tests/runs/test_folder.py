import json

import pytest

import hubspoke
from hubspoke.errors import InputError
from hubspoke.runs.folder import lock_run_folder
from hubspoke.runs.results import Row, as_frame, read_results, write_csv
from hubspoke.runs.stages import cached_frame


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
