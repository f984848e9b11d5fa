import re
import subprocess
import sys
from pathlib import Path

import pytest

from hubspoke.cache.store import FeatureStore
from hubspoke.cli.main import main
from hubspoke.studies import demo
from hubspoke.studies.presets import paper_preset

import official
import planted


@pytest.fixture
def refused(tmp_path, monkeypatch, capsys):
    """Runs the paper preset with small real spokes, and gives the message that stops it."""
    official.write_paper_data(tmp_path)
    (tmp_path / "study.toml").write_text(paper_preset(tmp_path))
    monkeypatch.setattr(FeatureStore, "vectors", lambda *_, **__: pytest.fail("long work began"))

    def run(*settings):
        spokes = "spokes.vision=resnet18.a1_in1k", "spokes.language=all-MiniLM-L6-v2"
        flags = [part for setting in (*spokes, *settings) for part in ("--set", setting)]
        assert (
            main(["run", str(tmp_path / "study.toml"), "--out", str(tmp_path / "run"), *flags]) == 2
        )
        printed = capsys.readouterr()
        assert printed.out == ""
        return printed.err

    return run


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("spokes.vison=x", "spokes.vison is not a setting. Did you mean spokes.vision?"),
        ("hubs.paper.widht=8", "Did you mean hubs.paper.width?"),
        ("hubs.papre.width=8", "Did you mean hubs.paper?"),
        ("data.vqa.question=x", "Did you mean data.vqa.questions?"),
        ("hubs.paper.fusion=prodcut", "Did you mean product?"),
        ("training.patience=0", "training.patience cannot be 0. It should be greater than 0."),
        ("seeds=[1, 1]", "seeds lists 1 twice"),
        ("format=2", "Upgrade hubspoke"),
        ("data.foil.test=gone.json", "gone.json, which does not exist. Correct it."),
        pytest.param(
            "spokes.vision=resnet5O.a1_in1k",
            "Did you mean resnet50.a1_in1k?",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "spokes.language=all-MiniLM-L0-v0",
            "Name a sentence-transformers model",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_mistake_stops_the_run_before_long_work_and_names_the_mend(refused, setting, message):
    assert message in refused(setting)


@pytest.mark.usefixtures("plain_spokes")
def test_a_missing_photo_stops_the_run(refused, tmp_path):
    for number in (3, 4):
        (tmp_path / "train2014" / official.image(number)["file_name"]).unlink()
    message = refused()
    assert "or pass --skip-missing" in message
    listing = Path(re.search(r"1 more are missing: see (.*?\.txt)", message)[1])
    assert re.findall(r'"0+(\d)\.jpg"', listing.read_text()) == ["3", "4"]


@pytest.mark.usefixtures("plain_spokes")
def test_an_empty_intersection_of_photos_stops_the_run(refused, tmp_path):
    official.write_games(tmp_path / "other.jsonl.gz", [official.game(16, 0)])
    assert "set data.common_images = false" in refused("data.guesswhat.games=other.jsonl.gz")


@pytest.mark.slow
def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "hubspoke", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hubspoke.cli.main" in imported
    assert not imported & {"torch", "numpy", "polars"}


@pytest.mark.usefixtures("plain_spokes")
def test_check_sets_its_counts_beside_the_papers_and_trains_nothing(tmp_path, capsys, cold_cache):
    official.write_paper_data(tmp_path / "data")
    assert main(["init", "paper", "--data", str(tmp_path / "data")]) == 0
    (tmp_path / "study.toml").write_text(capsys.readouterr().out)
    assert main(["check", str(tmp_path / "study.toml"), "--set", "data.validation_share=0.25"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["referit", "on", "common", "images", "12", "14,458", "48", "104,227"] in lines
    assert [path.name for path in cold_cache.glob("*/*")] == ["photos"]


@pytest.mark.slow
def test_the_demo_ends_with_scores_and_verdicts(tmp_path, capsys, monkeypatch):
    # `hubspoke report` draws it, below.
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    monkeypatch.setattr(demo, "_SCENES", 60)
    monkeypatch.setattr(demo, "_SMALLER", demo._SMALLER | {"training.max_epochs": 1, "seeds": [0]})
    with planted.plain_spokes():
        assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert printed.count("\n") <= 40
    for expected in (
        "after matching",
        "Does it merge",
        "Which modality shapes it?",
        "report.html",
        "photos are drawn scenes",
    ):
        assert expected in printed
    assert main(["report", str(tmp_path)]) == 0
    assert "photos are drawn scenes" in (tmp_path / "report.html").read_text()
