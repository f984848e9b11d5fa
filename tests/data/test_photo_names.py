"""A name leads to its own photo, or to none."""

import base64
import random
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import pytest
from PIL import Image

import hubspoke
from hubspoke.data.coco import read_coco
from hubspoke.data.images import folders as photos_module
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.names import aligned, photo_key
from hubspoke.data.seen_photos import seen_photos
from hubspoke.data.sets.load import load_sets
from hubspoke.data.trained_on import read_trained_on
from hubspoke.errors import InputError

import official
import planted

FOLDERS = ["gate", "yard", "gate/day", "yard/day", "Night", "val2017"]
FILES = ["1.jpg", "2.JPG", "frame 0.png", "203106070900.jpg", "000000000139.jpg", "é.png"]
STYLES = {
    "relative to the data": lambda base, name: name,
    "with a dot": lambda base, name: f"./{name}",
    "absolute": lambda base, name: str(base / name),
    "as a URL": lambda base, name: (base / name).as_uri(),
    "from another machine": lambda base, name: f"/mnt/share/{name}",
    "Windows": lambda base, name: str(PureWindowsPath("C:/Users/me/shots", name)),
    "Windows, in capitals": lambda base, name: str(PureWindowsPath(name.upper())),
    "relative to the annotations": lambda base, name: f"../{name}",
    "Label Studio": lambda base, name: f"/data/local-files/?d={quote(name)}",
}


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def find(roots, *names):
    found = PhotoFolders(roots).find([photo_key(name) for name in names])
    return [(path := found.get(photo_key(name))) and path.read_text() for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_name_never_leads_to_another_photo(tmp_path, style):
    """Folders share their file names, some photos are missing, and only some folders are listed."""
    right = 0
    for seed in range(30):
        rng, base = random.Random(seed), tmp_path / str(seed) / "data"
        for folder in (*FOLDERS, "annotations"):
            (base / folder).mkdir(parents=True, exist_ok=True)
        everything = [f"{folder}/{file}" for folder in FOLDERS for file in FILES]
        write(base, *(stored := rng.sample(everything, 24)))
        roots = [
            base / root for root in rng.choice([[""], ["gate"], ["gate", "yard"], ["yard/day"]])
        ]
        meant = {photo_key(STYLES[style](base, name)): name for name in rng.sample(everything, 9)}
        found = PhotoFolders(roots).find(meant, [base / "annotations"])
        assert {key: path.read_text() for key, path in found.items()}.items() <= meant.items()
        listed = [n for n in stored if any((base / n).is_relative_to(root) for root in roots)]
        assert {key for key, name in meant.items() if name in listed} <= found.keys()
        right += len(found)
    assert right > 50


def test_only_cocos_own_files_are_matched_by_id(tmp_path):
    write(tmp_path, "val2017/000000000139.jpg", "a/cat_1.jpg", "b/cat_1.jpg", "b/dog_1.JPG")
    for name in ("COCO_val2014_000000000139.jpg", "val2014/COCO_val2014_000000000139.jpg", "139"):
        assert find([tmp_path], name) == ["val2017/000000000139.jpg"]
    assert (
        find([tmp_path], "VisualDialog_val2018_000000000139.jpg", "a/000000000139.jpg")
        == [None] * 2
    )
    assert find([tmp_path], "dog_1.jpg", "a\\cat_1.jpg") == ["b/dog_1.JPG", "a/cat_1.jpg"]
    with pytest.raises(InputError, match="could be"):
        find([tmp_path], "cat_1.jpg")
    write(tmp_path, "val2014/COCO_val2014_000000000139.jpg")
    assert find([tmp_path], "000000000139.jpg") != [None]
    write(tmp_path, "blurred/000000000139.jpg")
    with pytest.raises(InputError, match="could be"):
        find([tmp_path], "000000000139.jpg")


def test_one_former_place_stands_for_a_folder_and_the_user_is_told(tmp_path):
    write(tmp_path, "photos/1.jpg", "photos/2.jpg")
    folders = PhotoFolders([tmp_path / "photos"])
    assert len(folders.find(["D:/export/1.jpg", "D:/export/2.jpg"])) == 2
    assert "were taken from" in folders.warnings[0]
    assert folders.find(["D:/gate/1.jpg", "D:/yard/2.jpg"]) == {}


@pytest.mark.parametrize(
    "name",
    [
        "images/0a1b2c3d-é_1.jpg",
        "images\\7/0a1b2c3d-é_1.jpg",
        "images/7/0a1b2c3d-é_1.jpg",
        "/data/upload/7/0a1b2c3d-%C3%A9_1.jpg",
        "/data/upload/0a1b2c3d-é_1.jpg",
        "http://localhost:8080/data/upload/7/0a1b2c3d-%C3%A9_1.jpg",
        "C:\\Users\\me\\label-studio\\media\\upload\\7\\0a1b2c3d-é_1.jpg",
        "/storage-data/uploaded/?filepath=upload/7/0a1b2c3d-%C3%A9_1.jpg",
        "https://example.org/studio/data/local-files/?d=images/0a1b2c3d-%C3%A9_1.jpg",
        "s3://bucket/images/0a1b2c3d-é_1.jpg",
        "https://example.org/images/0a1b2c3d-%C3%A9_1.jpg?X-Amz-Expires=60&key=a/b",
        "/tasks/4/presign/?fileuri="
        + base64.urlsafe_b64encode("gs://bucket/images/0a1b2c3d-é_1.jpg".encode()).decode(),
    ],
)
def test_label_studios_name_leads_to_its_export_or_to_the_file_that_was_uploaded(tmp_path, name):
    write(tmp_path / "export", "images/0a1b2c3d-é_1.jpg", "images/ffffffff-é_1.jpg")
    assert find([tmp_path / "export"], name) == ["images/0a1b2c3d-é_1.jpg"]
    write(tmp_path / "mine", "é (1).jpg", "é (2).jpg")
    assert find([tmp_path / "mine"], name) == ["é (1).jpg"]


def test_a_name_that_only_looks_like_an_upload_takes_no_other_photo(tmp_path):
    write(tmp_path, "images/1/0a1b2c3d-a.jpg", "images/2/0a1b2c3d-a.jpg", "b.jpg", "c.jpg")
    names = [f"images/{number}/0a1b2c3d-a.jpg" for number in (1, 2, 3)]
    assert find([tmp_path], *names, "0a1b2c3d-b.jpg") == [*names[:2], None, None]
    assert find([tmp_path], names[2]) == [None]
    assert find([tmp_path], "20240101-b.jpg") == [None]
    uploads = "0a1b2c3d-b.jpg", "ffffffff-b.jpg", "ffffffff__c.jpg"
    assert find([tmp_path], *uploads) == [None, None, "c.jpg"]


def test_only_a_real_suffix_is_blamed_for_a_missing_photo(tmp_path):
    blamed = [bool(PhotoFolders([tmp_path]).why_missing(n)) for n in ("a.HEIC", "7.0", "a.v2")]
    assert blamed == [True, False, False]


def test_a_missing_photo_does_not_borrow_the_file_of_another_name(tmp_path):
    write(tmp_path, "2.jpg", "b/1.jpg", "a.jpg")
    assert find([tmp_path], "1.jpg", "b/1.jpg", "A.jpg", "a.jpg") == [
        None,
        "b/1.jpg",
        None,
        "a.jpg",
    ]


def test_a_table_among_its_photos_takes_none_from_the_next_folder(tmp_path):
    write(tmp_path, "a/1.jpg", "b/1.jpg", "b/2.jpg")
    found = PhotoFolders([tmp_path]).find(["1.jpg", "2.jpg"], [tmp_path / "a"])
    assert found == {"1.jpg": tmp_path / "a/1.jpg"}


def test_namesakes_take_linear_work(tmp_path, monkeypatch):
    write(tmp_path, *(names := [f"clip{n}/frame.png" for n in range(300)]))
    calls, key = [], photos_module._key
    monkeypatch.setattr(photos_module, "_key", lambda path: calls.append(path) or key(path))
    assert find([tmp_path], *names) == names
    assert len(calls) < 10 * len(names)


def test_two_files_names_are_joined_only_one_to_one():
    known = ["images/a.jpg", "b.jpg", "gate/c.jpg", "yard/c.jpg", "d.jpg"]
    names = ["a.jpg", "x/b.jpg", "c.jpg", "gate/d.jpg", "yard/d.jpg"]
    assert aligned(names, known) == {"a.jpg": "images/a.jpg", "x/b.jpg": "b.jpg"}


def boxes_file(path, category, name="frame_0.jpg"):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {
        "images": [{"id": 1, "file_name": name, "width": 9, "height": 9}],
        "categories": [{"id": 1, "name": category}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5]}],
    }
    return official.write_json(path, content)


@pytest.mark.parametrize(
    ("file", "folder"),
    [("annotations/instances_{}.json", "images/{}"), ("{}/_annotations.coco.json", "{}")],
)
def test_each_subset_keeps_its_own_boxes(tmp_path, file, folder):
    files = [
        boxes_file(tmp_path / file.format(s), c) for s, c in (("Test", "cow"), ("Train", "dog"))
    ]
    write(tmp_path, *(f"{folder.format(subset)}/frame_0.jpg" for subset in ("Test", "Train")))
    found = {photo: scene.categories for photo, scene in read_coco(files, []).scenes.items()}
    assert found == {"Test/frame_0.jpg": {"cow"}, "Train/frame_0.jpg": {"dog"}}
    assert find([tmp_path / folder.format("Train")], *read_coco(files[:1], []).scenes) == [None]


def test_one_name_with_two_sets_of_boxes_is_refused(tmp_path):
    files = [
        boxes_file(tmp_path / f"{n}.json", name) for n, name in enumerate(["cow", "cow", "dog"])
    ]
    assert len(read_coco(files[:2], []).scenes["frame_0.jpg"].boxes) == 1
    with pytest.raises(InputError, match="listed a second time, with other boxes"):
        read_coco(files, [])


def test_two_sets_may_each_have_a_photo_of_one_name(tmp_path):
    for folder, red in (("a", 10), ("b", 20)):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (2, 2), (red, 0, 0)).save(tmp_path / folder / "1.png")
        (tmp_path / folder / "foils.csv").write_text("image,caption,foil\n1.png,x,yy\n")
    for images in ([], [tmp_path]):
        loaded = load_sets([tmp_path / folder / "foils.csv" for folder in "ab"], images=images)
        shown = [loaded.items.photos[place].open() for place in loaded.items.photo_of]
        assert [image.getpixel((0, 0))[0] for image in shown] == [10, 10, 20, 20]


@pytest.mark.parametrize(
    ("listed", "seen"),
    [
        (["0.PNG", "1", "C:\\me\\photos\\2.png"], 3),
        (["train/0.png", "elsewhere/1.png"], 1),
    ],
)
def test_training_photos_are_found_by_the_same_rule(tmp_path, listed, seen):
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 4))
    write(tmp_path / "photos", "train/0.png")
    loaded = load_sets(tmp_path / "foils.csv", images=[tmp_path / "photos"])
    assert len(seen_photos(loaded.photos, read_trained_on(listed))[0]) == seen


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_an_audit_of_a_hub_counts_its_training_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    study = planted.write_study(Path(), planted.animal_rows(Path(), 20))
    hubspoke.run(study, out="study", settings={"seeds": [0], "training.max_epochs": 1})
    for stored in ("as digests", "as the names in foils.csv"):
        run = hubspoke.audit(
            {"hub": "study/hubs/random"}, foils="foils.csv", images="photos", no_inside=True
        )
        assert run.results.filter(metric="seen_photos", model="hub")["value"].item() == 12, stored
        assert "12 of the 20 photos of foils were trained on by hub." in run.warnings
        assert not any("unchecked" in warning for warning in run.warnings)
        Path("study/training_photos.csv").unlink(missing_ok=True)
