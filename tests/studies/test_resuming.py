"""No way of stopping or crowding a run changes its results."""

import itertools
import signal
from pathlib import Path
from unittest import mock

import pytest

import hubspoke
from hubspoke.cache import stages, store
from hubspoke.cli.main import main

import official
import planted
import planted_spokes
import stopping

SETTINGS = ["seeds=[0]", "training.max_epochs=2", "training.head_width=8", "hubs.paper.width=8"]
SETTINGS += ["hubs.paper.tasks=['vqa']"]
WRITES = [
    "manifest.json",
    "photos/*.parquet",
    "features/*/*",
    "pretraining/*",
    "probe/*",
    "fully_trained/*",
    "logits/*",
    "analyses/*",
    "hubs/vqa/*",
    "predictions.parquet",
    "results.csv",
    "verdicts.json",
    "figures/*",
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    official.write_paper_data(folder)
    return official.write_study(folder)


def command(study, out):
    return ["run", str(study), "--out", str(out), *(f"--set={setting}" for setting in SETTINGS)]


@pytest.fixture(scope="module")
def expected(study):
    with planted.plain_spokes(), mock.patch("hubspoke.pipeline.write_report"):
        assert main(command(study, study.parent / "run")) == 0
    return (study.parent / "run/results.csv").read_bytes()


def finished(process):
    process.join()
    return process.exitcode


@pytest.mark.slow
def test_a_run_stopped_at_each_stage_in_turn_ends_with_the_same_results(study, expected, tmp_path):
    arguments, cache = command(study, tmp_path / "run"), tmp_path / "cache"
    written = {}
    for stop in zip(itertools.cycle([signal.SIGKILL, signal.SIGINT]), WRITES):
        status = finished(stopping.started(arguments, cache, stop))
        assert status == (130 if stop[0] == signal.SIGINT else -signal.SIGKILL), stop
        for entry in cache.glob("*/*/[!.]*"):
            assert written.setdefault(entry, entry.stat().st_ino) == entry.stat().st_ino
    assert finished(stopping.started(arguments, cache)) == 0
    assert (tmp_path / "run/results.csv").read_bytes() == expected
    assert not list((tmp_path / "run").rglob("*.tmp"))


@pytest.mark.slow
def test_two_runs_share_a_cold_cache_at_once(study, expected, tmp_path):
    cache = tmp_path / "cache"
    runs = [stopping.started(command(study, tmp_path / out), cache, draws=False) for out in "ab"]
    assert list(map(finished, runs)) == [0, 0]
    assert {(tmp_path / out / "results.csv").read_bytes() for out in "ab"} == {expected}


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.usefixtures("plain_spokes", "cold_cache")
def test_a_full_disk_is_named_and_loses_nothing(study, expected, tmp_path, capsys):
    real_open, out = Path.open, tmp_path / "run"
    for is_full in (
        lambda path: path.match("features/*/*"),
        lambda path: path.match("probe/*"),
        lambda path: path.match("analyses/*"),
        lambda path: path.match("tables/*"),
    ):

        def opened(path, mode="r", *rest, is_full=is_full, **options):
            full = mode == "wb" and is_full(path)
            return real_open(Path("/dev/full") if full else path, mode, *rest, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "open", opened)
            assert main(command(study, out)) == 2
        assert "No space left on device" in capsys.readouterr().err
    assert main(command(study, out)) == 0
    assert (out / "results.csv").read_bytes() == expected


def test_a_cache_entry_of_another_version_is_made_again(cold_cache, monkeypatch):
    spoke, inputs = planted_spokes.WordSpoke(), {"00": "a cat"}
    store.FeatureStore(spoke).vectors(inputs, description="")
    assert not store.FeatureStore(spoke).missing(inputs)
    monkeypatch.setattr(store, "_VERSION", store._VERSION + 1)
    assert store.FeatureStore(spoke).missing(inputs) == ["00"]


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes", "no_report")
def test_a_stage_of_another_version_is_made_again(study, expected, tmp_path, monkeypatch):
    made = set()
    monkeypatch.setattr(stages, "write_bytes", lambda path, _: made.add(path.parent.name))
    monkeypatch.setattr("hubspoke.scoring.outputs._VERSION", 0)
    assert main(command(study, tmp_path)) == 0
    assert made == {"logits"}
    assert (tmp_path / "results.csv").read_bytes() == expected


def test_the_cache_is_measured_and_cleared_but_not_anothers_files(cold_cache, capsys):
    inputs = {f"{number:04x}": "a cat" for number in range(3100)}
    store.FeatureStore(planted_spokes.WordSpoke()).vectors(inputs, description="")
    mine = ["notes.txt", f"{'0' * 32}.npy"]
    for name in mine:
        (cold_cache / "features" / name).write_text("mine")
    assert main(["cache"]) == 0
    assert capsys.readouterr().out.startswith(f"{cold_cache}: 0.3 MB")
    assert main(["cache", "--clear"]) == 0
    assert {path.name for path in cold_cache.rglob("*")} == {"features", *mine}


@pytest.mark.slow
def test_a_finished_run_stays_whole_when_the_next_one_into_its_folder_fails(study, expected):
    assert main([*command(study, study.parent / "run"), "--set", "spokes.vision=none"]) == 2
    assert hubspoke.load(study.parent / "run").results.height
