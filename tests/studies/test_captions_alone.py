"""A study of photos that have captions and no boxes."""

import json
from collections import Counter

import polars as pl
import pytest

import hubspoke
from hubspoke.cli.main import main
from hubspoke.data.derived.other_photos import foils_from_other_photos
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

import lottery
import planted

N = 40
CAPTIONS = {n: [f"a dog, number {n}", f'the "{n}" is a cat'] for n in range(N)}
FLAT = [(n, k, caption) for n, texts in CAPTIONS.items() for k, caption in enumerate(texts)]


def side(number):
    return "test" if number < 10 else "train"


def write_text(path, text):
    path.write_text(text)
    return path


def karpathy(folder):
    images = [
        {"filename": f"{n}.png", "split": "restval" if n > 30 else side(n)}
        | {"sentences": [{"raw": caption} for caption in texts]}
        for n, texts in CAPTIONS.items()
    ]
    return write_text(folder / "dataset_coco.json", json.dumps({"images": images}))


def coco(folder):
    images = [{"id": n, "file_name": f"{n}.png"} for n in CAPTIONS]
    rows = [{"image_id": n, "caption": caption} for n, _, caption in FLAT]
    return write_text(folder / "captions.json", json.dumps({"images": images, "annotations": rows}))


def image_folders(folder):
    """Both folders use the same names."""
    rows = {"test": [], "train": []}
    for n, texts in CAPTIONS.items():
        name = f"{len(rows[side(n)])}.png"
        lottery.save(n, folder / side(n) / name)
        rows[side(n)].append({"file_name": name, "text": texts})
    return [lottery.write(part, folder / name / "metadata.jsonl") for name, part in rows.items()]


LAYOUTS = {
    "csv": lambda folder: lottery.write(
        [{"Image": f"{n}.png", "Caption": caption} for n, _, caption in FLAT], folder / "mine.csv"
    ),
    "coco": coco,
    "karpathy": karpathy,
    "token": lambda folder: write_text(
        folder / "Flickr8k.token.txt", "".join(f"{n}.png#{k}\t{c}\n" for n, k, c in FLAT)
    ),
    "kaggle": lambda folder: write_text(
        folder / "results.csv",
        "image_name| comment_number| comment\n3.png| 4   A broken row .\n"
        + "".join(f"{n}.png| {k}| {c}\n" for n, k, c in FLAT),
    ),
    "image folder": image_folders,
    "parquet": lambda folder: lottery.write(
        [{"image": lottery.embedded(n), "caption": texts} for n, texts in CAPTIONS.items()],
        folder / "all.parquet",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_caption_is_true_of_its_photo_and_once_a_foil_on_the_same_side(tmp_path, layout):
    for n in CAPTIONS if layout not in ("parquet", "image folder") else ():
        lottery.save(n, tmp_path / f"photos/{n}.png")
    data = prepare(read_study({"data": {"captions": LAYOUTS[layout](tmp_path)}}))
    rows = data.foils["foil"]
    numbers = {lottery.picture(n).tobytes(): n for n in CAPTIONS}
    shown = {name: numbers[photo.open().tobytes()] for name, photo in data.photos.items()}
    for photo, caption, foiled in rows.select("photo", "caption", "foiled").rows():
        assert (caption in CAPTIONS[shown[photo]]) != foiled
    uses = Counter(rows.select("caption", "foiled").rows())
    assert uses == {(caption, foiled): 1 for *_, caption in FLAT for foiled in (False, True)}
    assert rows.group_by("caption").agg(pl.n_unique("cluster"))["cluster"].max() == 1
    assert list(data.tasks) == ["matching"]
    if layout in ("karpathy", "image folder"):
        assert {shown[photo] for photo in rows.filter(split="test")["photo"]} == set(range(10))
    assert any("such as line 2" in warning for warning in data.warnings) == (layout == "kaggle")


@pytest.mark.parametrize(
    "words", [["horse on grass", "train at night"], ["草地上的马", "夜里的火车"]]
)
def test_a_foil_is_a_similar_caption_but_never_of_a_copy_or_the_same_words(words):
    captions = {f"{n}": [f"{words[n % 2]} {n}"] for n in range(8)}
    captions["same words"], captions["copy"] = [captions["0"][0].upper()], [f"{words[1]} 11"]
    clusters = {photo: photo for photo in captions} | {"copy": "1"}
    rows = foils_from_other_photos(captions, {}, clusters, seed=0)
    pairs = rows.group_by("pair").agg("caption")["caption"].to_list()
    assert len(pairs) >= 8
    assert sum(a[:3].lower() == b[:3].lower() for a, b in pairs) >= 8
    assert not [pair for pair in pairs if pair[0].lower() == pair[1].lower()]
    assert sorted([f"{words[1]} 1", f"{words[1]} 11"]) not in map(sorted, pairs)


def test_a_table_of_foils_is_not_taken_for_true_captions(tmp_path):
    table = lottery.write([{"image": "a.png", "caption": "a", "label": 0}], tmp_path / "t.csv")
    with pytest.raises(hubspoke.InputError, match="not all its captions may be true"):
        prepare(read_study({"data": {"captions": table}}))


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_the_preset_runs_with_the_text_alone_at_chance_and_a_hub_above_it(tmp_path, capsysbinary):
    rows = planted.animal_rows(tmp_path, 300)
    # Long words of their own make the likest captions those of other animals too.
    captions = [
        {
            "image": row["image"],
            "caption": f"{row['caption']} {'abcdefghijklmnopqrstuvw'[n % 23] * 30}",
        }
        for n, row in enumerate(rows[::2])
    ]
    lottery.write(captions, tmp_path / "captions.csv")
    assert main(["init", "captions", "--data", str(tmp_path)]) == 0
    (tmp_path / "study.toml").write_bytes(capsysbinary.readouterr().out)
    quick = {"seeds": [0], "training.max_epochs": 15, "training.batch_size": 32}
    for hub in ("concat", "product"):
        quick |= {
            f"hubs.{hub}.{key}": value for key, value in (("width", 16), ("learning_rate", 0.02))
        }
        quick[f"hubs.{hub}.dropout"] = 0.0
    run = hubspoke.run(tmp_path / "study.toml", out=tmp_path / "run", settings=quick)
    assert lottery.scores(run, "foil", "blind_text")["pairwise_accuracy"] == 0.5
    assert lottery.scores(run, "foil", "product/fully_foil")["pairwise_accuracy"] > 0.65
    assert "so some may be true" in (run.folder / "report.html").read_text()
    assert "similar caption of another photo" in (run.folder / "methods.md").read_text()
