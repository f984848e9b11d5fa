"""What is drawn of a run names no folder of its author's."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import hubspoke
from hubspoke.report.page import write_report

import planted

SECRET = "secret client"


def drawn_texts(folder):
    paths = [folder / "report.html", folder / "methods.md", *folder.glob("tables/*")]
    return "".join(path.read_text(encoding="utf-8") for path in paths)


@pytest.mark.slow
def test_models_photos_and_warnings_lose_their_folders_and_captions_stay(tmp_path, monkeypatch):
    home = tmp_path / SECRET
    rows = planted.animal_rows(home, 12)
    monkeypatch.chdir(home)
    caption = f"a sign that says {home}/x"
    named = [row | {"image": str(home / "photos" / row["image"]), "note": "x"} for row in rows]
    pl.DataFrame([*named, named[0] | {"image": str(home / "gone.png")}]).write_csv("foils.csv")
    models = {str(home / step / "last"): planted.Constant() for step in ("one", "two")}
    signs = [{"image": "photos/0.png", "caption": caption, "foil": "a dog"}]
    foils = {"mine": home / "foils.csv", "signs": signs}
    run = hubspoke.audit(models, foils=foils, images=home, out="run", skip_missing=True)

    assert set(models) < set(run.results["model"])
    assert any(SECRET in warning for warning in run.warnings)
    drawn = drawn_texts(run.folder)
    assert caption in drawn
    assert SECRET not in drawn.replace(caption, "")
    assert all(name in drawn for name in ("one/last", "two/last", "gone.png"))


@pytest.mark.slow
@pytest.mark.parametrize("root", [f"/home/{SECRET}/", f"C:\\Users\\{SECRET}\\"])
def test_a_stored_study_of_any_system_is_drawn_without_its_folders(tmp_path, root):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/2/study", tmp_path / "run")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["spokes"]["vision"]["model"] = f"vectors:{root}mine.npy"
    manifest["warnings"] += [f"{root}other.csv has a column of notes, and/or {root}mine.npy."]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    write_report(folder)
    drawn = drawn_texts(folder)
    assert SECRET not in drawn
    assert "vectors:mine.npy" in drawn
    assert ">other.csv has a column of notes, and/or mine.npy.<" in drawn
