import pickle

import pytest

from hubspoke.data.coco import read_coco
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.names import coco_key
from hubspoke.data.sets.foil_coco import read_foil_coco
from hubspoke.data.tasks.guesswhat import read_guesswhat
from hubspoke.data.tasks.refcoco import read_refcoco
from hubspoke.data.tasks.vqa import read_vqa, with_candidates
from hubspoke.errors import InputError

import official


def test_boxes_are_clipped_and_crowds_and_empty_boxes_are_no_candidates(tmp_path):
    content = official.instances([1])
    clipped, crowd, flat = content["annotations"]
    clipped["bbox"], crowd["iscrowd"], flat["bbox"] = [-8, 24, 40, 99], 1, [3, 3, 9, 0]
    scene = read_coco([official.write_json(tmp_path / "i.json", content)], []).scenes[coco_key(1)]
    assert [(b.left, b.top, b.right, b.bottom) for b in scene.boxes] == [(0, 0.5, 0.5, 1)]
    assert scene.categories == set(official.names(1))


def test_a_photo_in_both_years_is_read_once(tmp_path):
    files = [
        official.write_json(tmp_path / f"{year}.json", official.instances([1], year))
        for year in ("train2014", "val2014")
    ]
    assert [len(scene.boxes) for scene in read_coco(files, []).scenes.values()] == [3]


@pytest.mark.parametrize("choices", [True, False])
def test_a_question_has_its_own_candidates_or_drawn_ones(tmp_path, choices):
    questions, answers = official.vqa(range(1, 30), choices=choices)
    for number, row in enumerate(answers["annotations"] if not choices else []):
        row["multiple_choice_answer"] = f"answer {number % 40}"
    files = ([official.write_json(tmp_path / n, c)] for n, c in (("q", questions), ("a", answers)))
    items = with_candidates(read_vqa(*files, coco_key), seed=0)
    assert [i.target for i in items] == [
        a["multiple_choice_answer"] for a in answers["annotations"]
    ]
    assert {len(set(item.candidates)) for item in items} == {18}
    if choices:
        assert list(items[0].candidates) == questions["questions"][0]["multiple_choices"]
    else:
        assert len({item.answer for item in items}) > 12


def test_both_guesswhat_schemas_give_the_same_successful_games(tmp_path):
    def read(schema):
        games = [official.game(5, 1, schema=schema, status=s) for s in ("success", "failure")]
        return read_guesswhat([official.write_games(tmp_path / f"{schema}.jsonl.gz", games)])

    (item,) = read("old")
    assert read("new") == [item]
    assert item.text == f"is it red? No is it a {item.target.category}? Yes"
    assert item.answer == 1


def test_a_refs_file_cannot_run_code(tmp_path):
    (tmp_path / "refs.p").write_bytes(pickle.dumps(print))
    instances = official.write_json(tmp_path / "instances.json", official.instances([1]))
    with pytest.raises(InputError, match=r"asks for the code builtins\.print"):
        read_refcoco(tmp_path / "refs.p", instances)


def test_the_later_foil_release_is_labelled_by_its_flag_and_paired_by_id(tmp_path):
    train = official.foil([1, 2])
    for row in train["annotations"]:
        row["foil_word"] = ""
    files = {"train": train, "test": official.foil([3])}
    foil, warnings = read_foil_coco(
        *(official.write_json(tmp_path / n, c) for n, c in files.items())
    )
    assert warnings == []
    assert foil["foiled"].to_list() == [False, True] * 6
    assert foil["pair"].n_unique() == 6
    assert foil["split"].to_list() == [None] * 8 + ["test"] * 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<!DOCTYPE html>", "web page"), ('{"images": [', "not valid JSON"), ("{}", "no 'images'")],
)
def test_a_wrong_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "foil.json").write_text(content)
    with pytest.raises(InputError, match=f"foil.json.*{cause}"):
        read_foil_coco(tmp_path / "foil.json", tmp_path / "foil.json")


@pytest.mark.slow
def test_the_samples_coco_and_vqa_files(sample):
    annotations = sample / "annotations"
    coco = read_coco([annotations / "instances.json"], [annotations / "captions.json"])
    assert len(coco.scenes) == 4026
    assert sum(len(scene.captions) for scene in coco.scenes.values()) == 15531
    files = (list((sample / "vqa").glob(f"*{kind}.json")) for kind in ("questions", "annotations"))
    questions = read_vqa(*files, coco.photo)
    assert len(questions) == 12078
    assert {question.photo for question in questions} == set(coco.scenes)


@pytest.mark.slow
def test_the_samples_refcoco_files(sample):
    items = read_refcoco(sample / "refcoco/refs(unc).p", sample / "refcoco/instances.json")
    assert (len(items), len({item.target for item in items})) == (1389, 486)
    assert len(PhotoFolders([sample]).find({item.photo for item in items})) == 193
    assert (items[1].text, items[1].target.category) == ("pink shirt", "person")


@pytest.mark.slow
def test_the_samples_guesswhat_file(sample):
    first = read_guesswhat([sample / "guesswhat/guesswhat.valid.jsonl.gz"])[0]
    assert first.text == "is it an bear? Yes is it the upper one? Yes"
    assert first.target.category == "bear"
    assert first.target.y == min(box.y for box in first.candidates if box.category == "bear")


@pytest.mark.slow
def test_the_samples_foil_files_are_the_biased_release(sample):
    files = (sample / f"foil/sample_foil_{split}2017.json" for split in ("train", "test"))
    foil, warnings = read_foil_coco(*files)
    assert len(foil) == 37
    assert all("July 2017" in warning for warning in warnings)
    assert len(warnings) == 2
    foils = foil.filter("foiled").select("word", "caption").rows()
    assert foils
    assert all(word in caption for word, caption in foils)
