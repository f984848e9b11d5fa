"""No result depends on the folder that the data is in, nor on the litter in that folder."""

import json
import random
import shutil
from pathlib import Path

import pytest

from hubspoke.data.coco import Scene
from hubspoke.data.derived.foils import captions_from_boxes, possible_swaps
from hubspoke.data.images.coco_folders import subset_prefix
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.records import Box, RetrievalItem
from hubspoke.data.sets.load import load_sets
from hubspoke.data.tasks.common_images import match
from hubspoke.errors import InputError
from hubspoke.files import stream

from lottery import save, write

PAIR = {"caption": "a", "foil": "b"}


def planted_rows(rng, root):
    """Pairs on photos of which some are namesakes, copies, or Roboflow's variants of another."""
    files = [f"{n}.png" for n in range(8)] + [f"x{n // 2}.rf.{n}f.png" for n in range(4)]
    names = rng.sample([f"{at}{file}" for at in ("", "a/", "b/", "b/c/") for file in files], 30)
    for name in names:
        save(rng.randrange(25), root / name)
    return [
        {"image": name, "caption": f"a {n}", "foil": f"b {n}", "group": f"g{n // 2}"}
        for n, name in enumerate(names + rng.choices(names, k=20))
    ]


def outcome(loaded):
    """All that a result can depend on: everything but the photos' names."""
    sets = [(b.name, b.family, b.rows.drop("photo", "file").rows()) for b in loaded.items.judged]
    return sets, loaded.items.photo_of.tolist(), [photo.digest for photo in loaded.items.photos]


@pytest.mark.parametrize("seed", range(3))
def test_the_items_and_clusters_are_the_same_wherever_the_data_lies(tmp_path, monkeypatch, seed):
    rng, root = random.Random(seed), tmp_path / "first"
    rows, limit = planted_rows(rng, root), rng.randint(8, 45)
    outcomes = []
    for place in ("second", f"deep/{seed}/a"):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        root = shutil.move(root, tmp_path / place)
        absolute = [row | {"image": str(root / row["image"])} for row in rows]
        from_above = [row | {"image": f"{root.name}/{row['image']}"} for row in rows]
        file = write(absolute, root / "foils.csv")
        for current, foils in (
            (tmp_path, file),
            (root, "foils.csv"),
            (tmp_path, absolute),
            (root, rows),
            (root.parent, from_above),
        ):
            monkeypatch.chdir(current)
            outcomes.append(outcome(load_sets(foils, limit=limit)))
    assert len(outcomes[0][1]) == 2 * limit
    assert all(found == outcomes[0] for found in outcomes)


def test_relative_names_are_drawn_by_the_whole_name(tmp_path):
    names = [f"photos/{n}.png" for n in range(20)]
    for number, name in enumerate(names):
        save(number, tmp_path / name)
    rows = [PAIR | {"image": name} for name in names]
    drawn = sorted(names, key=lambda name: stream("limit", name))[:5]
    for foils in (write(rows, tmp_path / "t.csv"), rows):
        (benchmark,) = load_sets(foils, images=[tmp_path], limit=5).items.judged
        assert set(benchmark.rows["photo"]) == set(drawn)


def test_absolute_namesakes_are_drawn_one_by_one(tmp_path):
    paths = [tmp_path / f"{scene}/{frame}.png" for scene in range(10) for frame in range(4)]
    for number, path in enumerate(paths):
        save(number, path)
    (benchmark,) = load_sets([PAIR | {"image": path} for path in paths], limit=10).items.judged
    assert len({Path(name).name for name in benchmark.rows["photo"]}) > 1


def test_the_current_folder_does_not_join_a_table_in_memory_to_a_files_benchmark(
    tmp_path, monkeypatch
):
    save(0, tmp_path / "sets/0.png")
    rows = [{"image": str(tmp_path / "sets/0.png"), "true_caption": "a", "false_caption": "b"}]
    foils, found = [write(rows, tmp_path / "sets/t.csv"), rows], []
    for current in (tmp_path, tmp_path / "sets"):
        monkeypatch.chdir(current)
        found.append(outcome(load_sets(foils)))
    assert found[0] == found[1]


def test_a_studys_draws_for_a_photo_do_not_depend_on_its_absolute_path():
    families = dict.fromkeys(["cat", "dog", "cow", "hen", "owl", "fox", "bee", "ant"], "animal")

    def draws(photo):
        scene = Scene([Box(photo, 0, 0, 1, 1, name) for name in list(families)[:4]])
        scene.captions = captions_from_boxes(photo, scene, seed=0)
        rest = Scene([Box("z", 0, 0, 1, 1, name) for name in families])
        swaps = possible_swaps({photo: scene, "z": rest}, families, seed=0).drop("photo")
        items = [RetrievalItem(photo, f"{n}", ("a", "b"), 0) for n in range(9)]
        matched = match({"many": items, "few": items[:3]}, seed=0)
        return scene.captions, swaps.rows(), [item.text for item in matched["many"]]

    assert draws("/here/1.jpg") == draws("/over/there/1.jpg") == draws("C:/data/1.jpg")
    assert draws("/here/1.jpg") != draws("/here/2.jpg")


def strew(folder):
    """Litter in the folder and in each folder below it, with other photos under the same names."""
    for place in [folder, *folder.rglob("*/")]:
        for file in [path for path in place.iterdir() if path.is_file()]:
            (place / f"._{file.name}").write_bytes(b"\0\5\26\7")
            for inner in ("__MACOSX", ".ipynb_checkpoints", "@eaDir"):
                save(99, place / inner / file.name)
                save(98, place / inner / "lost.png")
        for name in (".DS_Store", "Thumbs.db", "desktop.ini"):
            (place / name).write_bytes(b"\0")


def test_litter_among_sets_and_photos_changes_nothing(tmp_path):
    for number in range(4):
        save(number, tmp_path / f"photos/{number}.png")
    names = [*(f"{number}.png" for number in range(4)), "lost.png"]
    write([PAIR | {"image": name} for name in names], tmp_path / "t.json")

    def found():
        loaded, folders = load_sets(tmp_path, skip_missing=True), PhotoFolders([tmp_path])
        return (
            outcome(loaded),
            loaded.warnings,
            loaded.checksums,
            list(folders),
            folders.passed_over,
        )

    clean = found()
    strew(tmp_path)
    assert found() == clean


def test_a_copy_of_a_coco_file_in_litter_is_no_other_subset(tmp_path):
    for number, folder in enumerate(["train", ".ipynb_checkpoints"]):
        save(number, tmp_path / folder / "0.png")
        (tmp_path / folder / "boxes.json").write_text(json.dumps({}))
    assert subset_prefix(tmp_path / "train/boxes.json", ["0.png"], []) == ""
    (tmp_path / ".ipynb_checkpoints").rename(tmp_path / "test")
    assert subset_prefix(tmp_path / "train/boxes.json", ["0.png"], []) == "train/"


def test_a_hidden_folder_is_searched_where_it_is_named(tmp_path):
    save(0, tmp_path / ".cache/0.png")
    assert load_sets([PAIR | {"image": ".cache/0.png"}], images=[tmp_path]).items.photos
    with pytest.raises(InputError, match="is not under"):
        load_sets([PAIR | {"image": "0.png"}], images=[tmp_path])
    assert load_sets([PAIR | {"image": "0.png"}], images=[tmp_path / ".cache"]).items.photos
