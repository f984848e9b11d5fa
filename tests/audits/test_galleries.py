"""Retrieval and zero-shot classes, against plain loops."""

import json
import zlib

import numpy as np
import polars as pl
import pytest

import hubspoke
from hubspoke.data.sets.load import load_sets
from hubspoke.measures import gallery

import lottery
import planted

PHOTOS = 24
CLASSES = "tabby_cat", "dog", "red fox"
CAPTIONS = {f"{n}.png": [f"photo {n} as {k}" for k in range(1 + n % 4)] for n in range(PHOTOS)}


def vector(data):
    """One of few, of uneven lengths, so that ties are common."""
    return np.random.default_rng(zlib.crc32(data) % 9).normal(size=4)


class Coarse:
    def encode_images(self, images):
        return np.array([vector(image.tobytes()) for image in images])

    def encode_texts(self, texts):
        return np.array([vector(text.encode()) for text in texts])


class Flat:
    def encode_images(self, inputs):
        return np.ones((len(inputs), 3))

    encode_texts = encode_images


def unit(of):
    of = vector(of.encode() if isinstance(of, str) else lottery.picture(of).tobytes())
    return (of := of.astype(np.float32).astype(float)) / np.linalg.norm(of)


def plain_recalls():
    owners = [(n, text) for n in range(PHOTOS) for text in CAPTIONS[f"{n}.png"]]
    scores = np.array([[unit(n) @ unit(text) for n in range(PHOTOS)] for _, text in owners])
    is_own = np.array([n for n, _ in owners])[:, None] == np.arange(PHOTOS)
    recalls = {}
    for side, table, own in (("image", scores, is_own), ("text", scores.T, is_own.T)):
        ahead = [(row[~o] >= row[o].max()).sum() for row, o in zip(table, own, strict=True)]
        recalls |= {f"{side}_recall@{k}": np.mean(np.array(ahead) < k) for k in (1, 5, 10)}
    return recalls


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(PHOTOS):
        (place := tmp_path / "pets" / CLASSES[number % 3]).mkdir(parents=True, exist_ok=True)
        lottery.save(number, place / f"{number}.png")
    rows = [{"image": name, "caption": text} for name in CAPTIONS for text in CAPTIONS[name]]
    pl.DataFrame(rows).write_csv("captions.csv")
    return tmp_path


def audit(folder, model=None, **options):
    return lottery.audit(folder, None, {"m": model or Coarse()}, images="pets", **options)


@pytest.mark.parametrize("cells", [50, 2**23])
def test_recall_is_a_plain_loops_in_blocks_of_any_size(folder, cells, monkeypatch):
    monkeypatch.setattr(gallery, "_CELLS", cells)
    run, expected = audit(folder, retrieval="captions.csv"), plain_recalls()
    assert len(set(expected.values())) > 3
    expected["mean_recall"] = np.mean(list(expected.values()))
    assert lottery.scores(run, "captions") == pytest.approx(expected)
    assert run.results.filter(analysis="foil")["low"].is_not_null().all()


def test_a_coco_file_gives_the_tables_recall(folder):
    photos = [{"id": n, "file_name": f"{n}.png", "width": 8, "height": 8} for n in range(PHOTOS)]
    notes = [{"image_id": n, "caption": t} for n in range(PHOTOS) for t in CAPTIONS[f"{n}.png"]]
    notes = [note | {"id": number} for number, note in enumerate(notes)]
    (folder / "coco.json").write_text(json.dumps({"images": photos, "annotations": notes[::-1]}))
    run = audit(folder, retrieval=["coco.json", "captions.csv"])
    assert lottery.scores(run, "coco") == pytest.approx(lottery.scores(run, "captions"))


def test_a_tie_is_never_a_win(folder):
    run = audit(folder, Flat(), retrieval="captions.csv", classes="pets")
    assert set(run.results.filter(analysis="foil", model="m")["value"]) == {0}


@pytest.mark.parametrize("form", ["folders", "table", "rows"])
def test_a_class_is_the_mean_of_its_templates(folder, form, monkeypatch):
    monkeypatch.setattr(gallery, "_CELLS", 10)
    templates = ["a {}", "the {} again"]
    rows = [{"image": f"{n}.png", "label": CLASSES[n % 3]} for n in range(PHOTOS)]
    pl.DataFrame(rows).write_csv("pets.csv")
    source = {"folders": "pets", "table": "pets.csv", "rows": {"pets": rows}}[form]
    run = audit(folder, classes=source, templates=templates)
    means = [sum(unit(t.format(name.replace("_", " "))) for t in templates) for name in CLASSES]
    scores = np.array([[unit(n) @ m / np.linalg.norm(m) for m in means] for n in range(PHOTOS)])
    wins = [(row >= row[n % 3]).sum() == 1 for n, row in enumerate(scores)]
    assert 0 < sum(wins) < PHOTOS
    assert lottery.scores(run, "pets")["top1_accuracy"] == pytest.approx(np.mean(wins))


def test_spellings_of_one_class_are_one_class(folder):
    labels = ["café", "cafe\u0301", "Café.", "dog", "\uff44\uff4f\uff47", " DOG"]
    rows = [{"image": f"{n}.png", "label": label} for n, label in enumerate(labels)]
    (benchmark,) = load_sets(None, classes=rows, images=[folder]).items.judged
    assert benchmark.class_texts == (("a photo of a café.",), ("a photo of a dog.",))
    assert benchmark.rows["label"].to_list() == [0, 0, 0, 1, 1, 1]


def test_other_templates_are_not_taken_from_the_cache(folder):
    class Known(Coarse):
        revision = "1"

    runs = [audit(folder, Known(), classes="pets", templates=["a {}", t]) for t in ("{}!", "{}?")]
    fresh = audit(folder, classes="pets", templates=["a {}", "{}?"])
    assert lottery.scores(runs[1], "pets") == lottery.scores(fresh, "pets")


def test_a_gallery_gets_a_change_from_the_base(folder):
    class Knows:
        def encode_images(self, images):
            numbers = {lottery.picture(n).tobytes(): n for n in range(PHOTOS)}
            return np.eye(PHOTOS)[[numbers[image.tobytes()] for image in images]]

        def encode_texts(self, texts):
            return np.eye(PHOTOS)[[int(text.split()[1]) for text in texts]]

    run = audit(folder, retrieval="captions.csv", twin=Knows())
    assert run.verdicts.filter(question="change")["answer"].to_list() == ["worse"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": "pets", "templates": "a photo"}, "has no {}"),
        ({"classes": "pets/dog"}, "has 0 classes"),
        ({"classes": "captions.csv"}, "needs image, and label"),
        ({"classes": [{"image": f"{n}.png", "label": n} for n in range(3)]}, "are codes"),
        ({"retrieval": "nothing.json"}, "nothing.json"),
        ({"retrieval": ["a=captions.csv"], "classes": "a=pets"}, "already use the name"),
        ({"retrieval": "captions.csv", "templates": "a {}"}, "--classes"),
    ],
)
def test_a_slip_is_named(folder, options, cause):
    with pytest.raises(hubspoke.InputError, match=cause):
        audit(folder, **options)


def test_a_model_without_towers_is_refused_with_the_cause(folder):
    with pytest.raises(hubspoke.InputError, match="dual encoder"):
        audit(folder, planted.Constant(), retrieval="captions.csv")
