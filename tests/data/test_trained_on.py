"""A copy of a training photo counts as seen, however both are given."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from hubspoke.data.seen_photos import seen_photos
from hubspoke.data.sets.load import load_sets
from hubspoke.data.trained_on import read_trained_on
from hubspoke.errors import InputError
from hubspoke.files import file_digest

# The first two are copies of 0.png and 1.png. The last has only the name of one of the audit's.
TRAINED = ["a b.png", "c,d.png", "2.png"]
PATHS = [f"train/{name}" for name in TRAINED]


def written(name, text):
    Path("train", name).write_text(text)
    return f"train/{name}"


def parquet():
    cells = [{"bytes": Path(path).read_bytes(), "path": path} for path in PATHS]
    pl.DataFrame({"image": cells}).write_parquet("train.parquet")
    return "train.parquet"


def csv(separator, **columns):
    return written("t.csv", pl.DataFrame(columns).write_csv(separator=separator))


TRAINING_SETS = {
    "absolute paths": lambda: [Path(path).absolute() for path in PATHS],
    "relative paths": lambda: iter(PATHS),
    "a folder": lambda: "train",
    "a list of folders": lambda: [Path("train")],
    "a list beside them": lambda: written("list.txt", "\ufeff" + "\r\n".join(TRAINED)),
    "a list of paths": lambda: written("list.txt", "\n".join(PATHS)),
    "a list in JSON": lambda: written("list.json", json.dumps(TRAINED)),
    "a COCO file": lambda: written(
        "coco.json", json.dumps({"images": [{"id": 0, "file_name": name} for name in TRAINED]})
    ),
    "one column": lambda: csv(",", image=TRAINED),
    "one column under a title": lambda: written(
        "t.csv", 'My photos\nimage,\n"a b.png",\n"c,d.png",\n2.png,\n'
    ),
    "a table": lambda: csv(";", caption=["a"] * 3, Image=TRAINED),
    "a table with test rows": lambda: csv(
        ",", image=[*TRAINED, "../photos/3.png"], split=["train"] * 3 + ["test"]
    ),
    "a frame": lambda: pl.DataFrame({"file_name": PATHS}),
    "Parquet": parquet,
    "images in memory": lambda: [Image.open(path) for path in PATHS],
}
AUDITED = {"files": str, "bytes": Path.read_bytes, "images": Image.open}


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Path("train").mkdir()
    for seed, path in enumerate([*(f"photos/{n}.png" for n in range(4)), PATHS[2]]):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 4), np.uint8)).save(path)
    for number, path in enumerate(PATHS[:2]):
        shutil.copy(f"photos/{number}.png", path)


def seen(trained_on, given=str):
    """The numbers of the photos that count as seen, and of those that only share a name."""
    paths = sorted(Path("photos").iterdir())
    rows = [{"image": given(path), "caption": "a", "foil": "b"} for path in paths]
    loaded = load_sets(rows, images=[Path("photos")])
    names = loaded.items.judged[0].rows["file"].unique(maintain_order=True).to_list()
    found = seen_photos(loaded.photos, read_trained_on(trained_on))
    return [sorted(map(names.index, part)) for part in found]


@pytest.mark.parametrize("audited", AUDITED)
@pytest.mark.parametrize("trained", TRAINING_SETS)
def test_a_copy_counts_as_seen_and_a_namesake_does_not(trained, audited):
    copies, namesakes = seen(TRAINING_SETS[trained](), AUDITED[audited])
    assert (copies, namesakes) == ([0, 1], [] if audited == "bytes" else [2])


def test_a_photo_that_is_known_by_its_name_takes_its_copies_with_it():
    shutil.copy("photos/3.png", "photos/4.png")
    assert seen(["3.png"]) == seen(["/another/machine/3.jpg"]) == [[3, 4], []]


def test_a_runs_table_of_checksums_needs_no_photos():
    table = csv(",", image=TRAINED, sha256=[file_digest(Path(path)) for path in PATHS])
    for path in PATHS:
        Path(path).unlink()
    assert seen(table) == [[0, 1], [2]]


def test_a_coco_photo_is_seen_in_an_edition_with_other_bytes():
    shutil.move("photos/0.png", "photos/000000000139.jpg")
    shutil.move(PATHS[2], "train/COCO_train2014_000000000139.jpg")
    assert seen("train") == [[0, 1], []]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("list.txt", "\n", "names no photo"),
        ("list.txt", "0.png\na dog\n", 'line 2: "a dog" is not a photo'),
        ("list.txt", "0.png,1.png\n", "line 1.*is not a photo"),
        ("t.csv", "caption,foil\na,b\n", "a table with the column image"),
        ("t.jsonl", '{"caption": "a"}', "no column of photos"),
        ("t.json", '{"a": 1}', "found no 'images'"),
    ],
)
def test_a_list_that_is_not_understood_is_not_taken_for_no_overlap(name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_trained_on(written(name, text))
