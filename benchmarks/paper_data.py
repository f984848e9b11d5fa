"""Made-up data with the paper's counts, in the official layouts, with stored vectors.

A photo shows a few of 80 things, and a text names one. A vector is its things' codes under much
noise, at the scale of the paper's spoke. So every task can be learned in part, and then overfits.
The things' names have one length, so that a caption's length says nothing.

`python -m benchmarks.paper_data FOLDER` writes it, with the `paper` preset for one seed.
"""

import gzip
import json
import pickle
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from PIL import Image

from hubspoke.data.images.photo import uncropped
from hubspoke.data.records import Box
from hubspoke.spokes.precomputed import box_suffix, names_file
from hubspoke.studies.presets import paper_preset
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

# The paper's Table 1, with its training and validation splits together.
PHOTOS, CAPTIONS = (76_725, 20_105), (395_576, 126_232)
TASK_PHOTOS, TASK_ITEMS = 14_458, 30_316
_THINGS, _SHOWN, _CANDIDATES = 80, 3, 18
_YEARS = "train2014", "val2014"
_PHOTO_NORM, _PART = 28, 4096


def write_paper_data(folder: Path, share: float = 1) -> Path:
    """Returns the study file. `share` scales every count."""
    rng = np.random.default_rng(0)
    train, test = (round(share * count) for count in PHOTOS)
    things = np.stack([rng.permutation(_THINGS)[:_CANDIDATES] for _ in range(train + test)])
    common = range(round(share * TASK_PHOTOS))
    sides = range(train), range(train, train + test)
    for year, photos, captions, name in zip(
        _YEARS, sides, CAPTIONS, ("train", "test"), strict=True
    ):
        (folder / year).mkdir(parents=True)
        for photo in photos:
            pixels = rng.integers(0, 256, (2, 2, 3), np.uint8)
            Image.fromarray(pixels).save(folder / year / _image(photo, year)["file_name"], "BMP")
        foils = list(_foils(things, photos, round(share * captions / 2), rng))
        images = [_image(photo, year) for photo in photos]
        _write(folder / f"foil/foilv1.0_{name}_2017.json", images=images, annotations=foils)
        boxed = common if name == "train" else photos[:100]
        _write(folder / f"annotations/instances_{year}.json", **_instances(things, boxed, year))
    _write(folder / "refcoco/instances.json", **_instances(things, common, _YEARS[0]))
    targets = [divmod(item, len(common))[::-1] for item in range(round(share * TASK_ITEMS))]
    _write_tasks(folder, things, targets, rng)

    study = tomllib.loads(paper_preset(folder.resolve()))
    study["seeds"] = [0]
    study["spokes"] = {"vision": "vectors:images.npy", "language": "vectors:texts.npy"}
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    _write_vectors(folder, things, rng)
    return folder / "study.toml"


def _image(photo: int, year: str = _YEARS[0]) -> dict[str, Any]:
    return {"id": photo, "file_name": f"COCO_{year}_{photo:012d}.jpg", "width": 600, "height": 300}


def _objects(things: np.ndarray, photo: int) -> list[dict[str, Any]]:
    return [
        {"id": _CANDIDATES * photo + place, "image_id": photo, "category_id": thing}
        | {"category": f"thing{thing:02d}", "bbox": [place % 6 * 100, place // 6 * 100, 90, 90]}
        for place, thing in enumerate(things[photo].tolist())
    ]


def _instances(things: np.ndarray, photos: range, year: str) -> dict[str, Any]:
    return {
        "images": [_image(photo, year) for photo in photos],
        "annotations": [box for photo in photos for box in _objects(things, photo)],
        "categories": [{"id": thing, "name": f"thing{thing:02d}"} for thing in range(_THINGS)],
    }


def _foils(
    things: np.ndarray, photos: range, pairs: int, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """Things of low number are the likelier foils, so the text alone does well, as on FOIL."""
    for pair in range(pairs):
        photo = photos[pair % len(photos)]
        true = wrong = things[photo, rng.integers(_SHOWN)]
        while wrong in things[photo, :_SHOWN]:
            wrong = int(_THINGS * rng.random() ** 3)
        for thing in (true, wrong):
            yield {
                "id": pair,
                "image_id": photo,
                "caption": f"thing{thing:02d} in caption {pair} of photo {photo}",
                "foil_word": f"thing{thing:02d}" if thing == wrong else "ORIG",
                "foil": bool(thing == wrong),
            }


def _write_tasks(
    folder: Path, things: np.ndarray, targets: Sequence[tuple[int, int]], rng: np.random.Generator
) -> None:
    """An item of each task for each photo and place of a box."""
    questions, answers, refs, games = [], [], [], []
    for number, (photo, place) in enumerate(targets):
        objects = _objects(things, photo)
        box, name = objects[place]["id"], objects[place]["category"]
        ids = {"question_id": number, "image_id": photo}
        choices = rng.permutation([each["category"] for each in objects]).tolist()
        questions.append(ids | {"question": f"question {number}", "multiple_choices": choices})
        answers.append(ids | {"multiple_choice_answer": name})
        refs.append({"ann_id": box, "sentences": [{"sent": f"{name} in expression {number}"}]})
        turns = [{"question": f"{name} in game {number}?", "answer": "Yes"}]
        game = {"image": _image(photo), "qas": turns, "objects": objects, "object_id": box}
        games.append(json.dumps(game | {"status": "success"}) + "\n")
    for half, year in enumerate(_YEARS):
        asked = folder / f"vqa/MultipleChoice_mscoco_{year}_questions.json"
        _write(asked, questions=questions[half::2])
        _write(folder / f"vqa/mscoco_{year}_annotations.json", annotations=answers[half::2])
    (folder / "refcoco/refs(unc).p").write_bytes(pickle.dumps(refs))
    (folder / "guesswhat").mkdir()
    for third, part in enumerate(("train", "valid", "test")):
        content = gzip.compress("".join(games[third::3]).encode(), 1)
        (folder / f"guesswhat/guesswhat.{part}.jsonl.gz").write_bytes(content)


def _write_vectors(folder: Path, things: np.ndarray, rng: np.random.Generator) -> None:
    def named(text: str) -> list[int]:
        first = text.partition(" ")[0]
        return [int(first.removeprefix("thing"))] if first.startswith("thing") else []

    def shown(image: str | Box) -> list[int]:
        if isinstance(image, Box):
            return named(image.category)
        return things[int(Path(image).stem[-12:]), :_SHOWN].tolist()

    for name in ("images.npy", "texts.npy"):
        (folder / name).touch()
    data = prepare(read_study(folder / "study.toml"))
    images = {
        uncropped(photo).path.name + box_suffix(photo): shown(image)
        for image, photo in data.photos_and_crops().items()
    }
    texts = {text: named(text) for text in sorted(data.texts())}
    _save(folder / "images.npy", images, 2048, _PHOTO_NORM, lambda raw: np.maximum(raw, 0), rng)
    _save(folder / "texts.npy", texts, 512, 1, lambda raw: raw, rng)


def _save(
    path: Path,
    things: dict[str, list[int]],
    dims: int,
    norm: float,
    activation: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Each thing is there by a drawn amount, as a small one in a photo hardly is."""
    codes, listed = rng.standard_normal((_THINGS, dims), np.float32), list(things.values())
    vectors = np.lib.format.open_memmap(path, "w+", np.float32, (len(listed), dims))
    for start in range(0, len(listed), _PART):
        part = listed[start : start + _PART]
        amounts = rng.normal(0, 0.15, (len(part), _THINGS)).astype(np.float32)
        for row, these in enumerate(part):
            amounts[row, these] += rng.random(len(these))
        made = activation(amounts @ codes + rng.standard_normal((len(part), dims), np.float32))
        vectors[start : start + _PART] = norm * made / np.linalg.norm(made, axis=1, keepdims=True)
    vectors.flush()
    names_file(path).write_text("".join(f"{name}\n" for name in things))


def _write(path: Path, **content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


if __name__ == "__main__":
    print(write_paper_data(Path(sys.argv[1])))
