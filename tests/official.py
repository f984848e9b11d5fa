"""Small files in the layouts of the official data sets."""

import gzip
import json
import pickle

import numpy as np
from PIL import Image

from hubspoke.studies.presets import paper_preset

CATEGORIES = {1: "person", 17: "cat", 18: "dog", 19: "horse", 22: "elephant", 90: "toothbrush"}
FAMILIES = {1: "person", 90: "indoor"}
BOXES = [[2, 2, 28, 40], [34, 4, 26, 20], [34, 26, 26, 20]]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def image(number, year="train2014"):
    return {"id": number, "file_name": f"COCO_{year}_{number:012d}.jpg", "width": 64, "height": 48}


def objects(number):
    kinds = np.random.default_rng(number).choice(list(CATEGORIES), 3, replace=False)
    return [
        {"id": 10 * number + i, "image_id": number, "category_id": int(kind), "bbox": bbox}
        | {"area": bbox[2] * bbox[3], "iscrowd": 0, "segmentation": [[0, 0, 1, 1, 2, 0]]}
        for i, (kind, bbox) in enumerate(zip(kinds, BOXES, strict=True))
    ]


def names(number):
    return [CATEGORIES[o["category_id"]] for o in objects(number)]


def instances(numbers, year="train2014"):
    return {
        "images": [image(number, year) for number in numbers],
        "annotations": [o for number in numbers for o in objects(number)],
        "categories": [
            {"id": key, "name": name, "supercategory": FAMILIES.get(key, "animal")}
            for key, name in CATEGORIES.items()
        ],
    }


def vqa(numbers, *, choices=True):
    questions, annotations = [], []
    for number in numbers:
        for i, name in enumerate(names(number)):
            ids = {"question_id": 10 * number + i, "image_id": number}
            listed = {"multiple_choices": [*CATEGORIES.values(), *map(str, range(12))]}
            questions.append(
                ids | {"question": f"What is thing {i}?"} | (listed if choices else {})
            )
            annotations.append(ids | {"multiple_choice_answer": name, "question_type": "what is"})
    return {"questions": questions}, {"annotations": annotations}


def refs(numbers):
    return [
        {
            "ann_id": o["id"],
            "image_id": number,
            "file_name": f"COCO_train2014_{number:012d}_{o['id']}.jpg",
            "split": "train",
            "sentences": [{"sent": f"the {name}"}, {"sent": f"{name} there"}],
        }
        for number in numbers
        for o, name in zip(objects(number)[:2], names(number), strict=False)
    ]


def game(number, target, *, schema="old", status="success"):
    listed = [o | {"category": CATEGORIES[o["category_id"]]} for o in objects(number)]
    turns = [("is it red?", "No"), (f"is it a {names(number)[target]}?", "Yes")]
    shared = {"status": status, "object_id": listed[target]["id"]}
    if schema == "old":
        qas = [{"question": q, "answer": a} for q, a in turns]
        return shared | {"id": 1, "image": image(number), "qas": qas, "objects": listed}
    picture = {key: value for key, value in image(number).items() if key != "id"}
    keyed = {str(o["id"]): o | {"object_id": o["id"]} for o in listed}
    qas = [{"q": q, "a": a} for q, a in turns]
    return shared | {"picture_id": number, "picture": picture, "qas": qas, "objects": keyed}


def write_games(path, games):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wt") as file:
        file.writelines(json.dumps(game) + "\n" for game in games)
    return path


def foil(numbers, year="train2014"):
    rows = []
    for number in numbers:
        absent = [name for name in CATEGORIES.values() if name not in names(number)]
        for i, (true, wrong) in enumerate(zip(names(number)[:2], absent, strict=False)):
            shared = {"id": 10 * number + i, "image_id": number}
            for caption, word in ((f"A {true} here.", "ORIG"), (f"a {wrong} here", wrong)):
                texts = {"caption": caption, "foil_word": word, "foil": word != "ORIG"}
                rows.append(shared | texts | {"foil_id": len(rows)})
    return {"images": [image(number, year) for number in numbers], "annotations": rows}


def write_paper_data(folder, train=range(1, 17), val=range(101, 113)):
    """Everything that the paper preset names. The first 12 training photos are in every task."""
    for year, numbers in (("train2014", train), ("val2014", val)):
        (folder / year).mkdir(parents=True)
        for number in numbers:
            pixels = np.random.default_rng(number).integers(0, 256, (6, 8, 3), dtype=np.uint8)
            Image.fromarray(pixels).resize((64, 48)).save(
                folder / year / image(number, year)["file_name"]
            )
        write_json(folder / "annotations" / f"instances_{year}.json", instances(numbers, year))
        questions, annotations = vqa(numbers)
        write_json(folder / "vqa" / f"MultipleChoice_mscoco_{year}_questions.json", questions)
        write_json(folder / "vqa" / f"mscoco_{year}_annotations.json", annotations)
    write_json(folder / "refcoco" / "instances.json", instances(train[:14]))
    (folder / "refcoco" / "refs(unc).p").write_bytes(pickle.dumps(refs(train[:14]), protocol=0))
    for part, numbers in (("train", train[:8]), ("valid", train[8:10]), ("test", train[10:12])):
        games = [game(number, target) for number in numbers for target in (0, 2)]
        write_games(folder / "guesswhat" / f"guesswhat.{part}.jsonl.gz", games)
    write_json(folder / "foil" / "foilv1.0_train_2017.json", foil(train))
    write_json(folder / "foil" / "foilv1.0_test_2017.json", foil(val, "val2014"))


def write_study(folder):
    (folder / "study.toml").write_text(paper_preset(folder))
    return folder / "study.toml"
