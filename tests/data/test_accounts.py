"""Every item of a file is scored, or is counted under the reason why it is not."""

import json
import random
from collections import Counter

import datasets
import numpy as np
import pytest

import hubspoke
from hubspoke.data.sets.catalogue import FORMATS, read_files
from hubspoke.data.sets.load import load_sets
from hubspoke.data.sets.table import FORMS, OPEN_FORMS
from hubspoke.report.page import write_report
from hubspoke.runs.cards import SetCard

import planted
from lottery import assert_scores, audit, embedded, save, score, write

N = 24
TRAINING, VALIDATION = "in the training split", "in the validation split"
MISSING, BEYOND = "with a missing or damaged photo", "beyond the limit"


def name(number):
    return f"{number:012d}.jpg"


def grid(columns, **extra):
    def rows(n):
        cells = name(n), name(N + n), f"left {n}", f"right {n}"
        return [dict(zip(columns.split(), cells, strict=True)) | extra]

    return rows


def pair(columns, **extra):
    def rows(n):
        return [dict(zip(columns.split(), (name(n), f"a {n}", f"b {n}"), strict=True)) | extra]

    return rows


def question(columns):
    def rows(n):
        cells = name(n), "Is it?", ["yes", "no"][n % 2], n
        return [dict(zip(columns.split(), cells, strict=False))]

    return rows


def labelled(n):
    texts = enumerate("abc"[: 2 + n % 2])
    return [{"image": name(n), "caption": t, "label": k == 0, "pair": n} for k, t in texts]


def natural(n):
    answers = {f"image_{i}_question_{q}": i == q for i in (0, 1) for q in (0, 1)}
    kind = "yes_no" if n % 6 else "multiple_choice"
    return grid("image_0 image_1 question_0 question_1", question_type=kind, **answers)(n)


def flat_natural(n):
    shared = {"index": n, "question_type": "yes_no" if n % 6 else "multiple_choice"}
    return [shared | {"image": name(p), "question": q} for q in "ab" for p in (n, N + n)]


def svo(n):
    marks = {"subj_neg": n % 2 == 1, "verb_neg": n % 3 != 1, "obj_neg": False}
    return [{"sentence": f"a {n}", "pos_image_id": name(n), "neg_image_id": name(N + n)} | marks]


def valse(n):
    votes = [1, float("nan"), None, 2, 3, 3][n % 6]
    return pair("image_file caption foil", mturk={"caption": votes, "foil": float("nan")})(n)


def foil_coco(rows):
    images = [{"id": n, "file_name": row["image"]} for n, row in enumerate(rows)]
    annotations = [
        {"id": n, "foil_id": n, "image_id": n, "caption": row[side], "foil": side == "foil"}
        for n, row in enumerate(rows)
        for side in ("caption", "foil")
    ]
    return {"images": images, "annotations": annotations}


def by_key(rows):
    return dict(enumerate(rows))


def asked(columns, **cells):
    return lambda n: [
        dict.fromkeys(columns.split(), "x") | {"image": name(n), "question": f"{n}?"} | cells
    ]


def mme(n):
    cells = {"image": name(n), "question": "It? Please answer yes or no.", "category": "count"}
    return [cells | {"answer": said} for said in ("Yes", "No")]


def mmvp(n):
    cells = {"question": "It?", "options": "(a) x (b) y", "correct answer": "(a)"}
    return [{"index": 2 * n + k + 1, "image": name(n + k * N)} | cells for k in (0, 1)]


def with_photo_in(column, make):
    return lambda n: [{column if k == "image" else k: v for k, v in make(n)[0].items()}]


LETTERED, LISTED = {"a": "x", "b": "y", "answer": "A"}, {"choices": ["x", "y"], "answer": "(A)"}
CROP = {"x": 0, "y": 0, "width": 4, "height": 4}
# For each layout: the rows of item n, what makes a file of them, and what its reader leaves out.
LAYOUTS = {
    "pairs": (pair("image caption foil"), list, {}),
    "labels": (labelled, list, {}),
    "questions": (question("image question label"), list, {}),
    "grids": (grid("image_0 image_1 caption_0 caption_1"), list, {}),
    "FOIL-COCO": (pair("image caption foil"), foil_coco, {}),
    "VALSE": (
        valse,
        by_key,
        {"that fewer than two annotators found valid": 4, "with no count of votes": 8},
    ),
    "SugarCrepe": (pair("filename caption negative_caption"), by_key, {}),
    "SugarCrepe++": (pair("filename caption negative_caption", caption2="c"), list, {}),
    "Winoground": (grid("image_0 image_1 caption_0 caption_1", collapsed_tag="x"), list, {}),
    "ColorSwap": (grid("image_1 image_2 caption_1 caption_2", image_source="x"), list, {}),
    "EqBen": (grid("image0 image1 caption0 caption1"), list, {}),
    "BiVLC": (grid("image negative_image caption negative_caption"), list, {}),
    "MMVP-VLM": (
        lambda n: [{"id": f"{p:012d}", "type": "photos", "statement": f"{p}"} for p in (n, N + n)],
        list,
        {},
    ),
    "NaturalBench": (natural, list, {"with fewer than two options": 4}),
    "NaturalBench, flat": (flat_natural, list, {"with no answer": 4}),
    "choices": (asked("", **LETTERED), list, {}),
    "a list of choices": (asked("", **LISTED), list, {}),
    "a list of options": (asked("", options=["x", "y"], answer="y"), list, {}),
    "open questions": (asked("answer"), list, {}),
    "several answers": (asked("", answers=["x", "y"]), list, {}),
    "MMBench": (asked("index l2-category", **LETTERED), list, {}),
    "MMStar": (
        asked("index category l2_category", question="It? A: x, B: y", answer="A"),
        list,
        {},
    ),
    "MMVP": (mmvp, list, {}),
    "MME": (mme, list, {}),
    "BLINK": (with_photo_in("image_1", asked("idx sub_task", **LISTED)), list, {}),
    "CV-Bench": (asked("type task source", **LISTED), list, {}),
    "ScienceQA": (asked("hint", choices=["x", "y"], answer=0), list, {}),
    "A-OKVQA": (asked("question_id", choices=["x", "y"], correct_choice_idx=0), list, {}),
    "VLMEvalKit": (with_photo_in("image_path", asked("index", **LETTERED)), list, {}),
    "ARO": (pair("image_path true_caption false_caption"), list, {}),
    "ARO on the hub": (pair("image true_caption false_caption"), list, {}),
    "ARO order": (pair("images correct_caption hard_text_1", hard_text_2="c"), list, {}),
    "What'sUp": (
        lambda n: [{"image_path": f"{n}_on_a.jpg", "caption_options": ["a", "b", "c"]}],
        list,
        {},
    ),
    "What'sUp on COCO": (lambda n: [[n, "a", "b"]], list, {}),
    "POPE": (question("image text label question_id"), list, {}),
    "POPE on the hub": (question("image question answer question_id"), list, {}),
    "SVO-Probes": (
        svo,
        list,
        {"whose photos differ in several parts of the sentence, or in none": 12},
    ),
    "CREPE": (pair("image_id caption x0", hard_negs="['b', 'c']", **CROP), list, {}),
}


def saved(folder, layout, spoil=lambda rows: rows):
    make, as_file, _ = LAYOUTS[layout]
    rows = spoil([row for n in range(N) for row in make(n)])
    (folder / "coco_set.json").write_text(json.dumps(as_file(rows)))
    return folder / "coco_set.json"


def cards(foils, **options):
    sets = load_sets(foils, **options)
    return [SetCard.of(benchmark) for benchmark in sets.items.judged], sets.warnings


def test_every_format_that_reads_items_is_among_the_layouts(tmp_path):
    found = {read_files([saved(tmp_path, layout)])[0][0].format for layout in LAYOUTS}
    assert found == {layout for layout in (*FORMATS, *FORMS, *OPEN_FORMS) if not layout.stem}


@pytest.fixture(scope="module")
def with_photos(tmp_path_factory):
    """A folder that lacks the photos 3 and 10, whose items no reader leaves out."""
    folder = tmp_path_factory.mktemp("accounts")
    for n in set(range(2 * N)) - {3, 10}:
        save(n, folder / "photos" / name(n))
        save(n, folder / f"photos/{n}_on_a.jpg")
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_items_read_are_those_scored_and_those_left_out(with_photos, layout):
    absent = {3, 10}
    if layout == "SVO-Probes":
        absent = {3, 10} - {n for n in range(N) if sum(map(bool, (n % 2, n % 3 != 1))) != 1}
    expected = Counter(LAYOUTS[layout][2]) + Counter({MISSING: len(absent)})
    for limit in (None, 5):
        found, _ = cards(saved(with_photos, layout), limit=limit, skip_missing=True)
        left_out = sum((Counter(card.items_left_out) for card in found), Counter())
        assert sum(card.items_read for card in found) == N
        for card in found:
            assert card.items_read == card.items_scored + sum(card.items_left_out.values())
            assert card.items_scored <= (limit or N)
        assert left_out[BEYOND] if limit else left_out == expected


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((cell, "empty") for cell in (None, float("nan"), " ", "nan")),
        ("#REF!", "spreadsheet's error"),
    ],
)
def test_a_cell_with_no_text_is_refused_in_every_format(tmp_path, layout, cell, cause):
    def spoil(rows):
        last = rows[-1]
        if isinstance(last, list):
            return [*rows[:-1], [*last[:2], cell]]
        texts = ("caption", "question", "text", "statement", "sentence")
        column = next(
            c for c in last if any(t in c for t in texts) and not c.endswith(("id", "type"))
        )
        # SVO-Probes leaves its last row out, and so does not read its sentence.
        return [*rows[:-4], *(row | {column: cell} for row in rows[-4:])]

    with pytest.raises(hubspoke.InputError, match=f"(item|annotation) .*{cause}"):
        read_files([saved(tmp_path, layout, spoil)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("columns", ["image caption foil", "image true_caption false_caption"])
def test_only_the_most_held_out_split_and_the_rows_with_none_are_scored(seed, columns):
    rng = random.Random(seed)
    names = ["Train", "dev", None] + ["test"] * (seed % 2)
    splits = names + rng.choices(names, k=N)
    rows = [
        dict(zip(columns.split(), (embedded(n), "a", "b"), strict=True)) | {"split": split}
        for n, split in enumerate(splits)
    ]
    (card,), warnings = cards(rows)
    expected = {TRAINING: splits.count("Train")}
    expected |= {VALIDATION: splits.count("dev")} if seed % 2 else {}
    assert (card.items_read, card.items_left_out) == (len(rows), expected)
    assert any("remove the column split" in warning for warning in warnings)
    (card,), _ = cards([{k: v for k, v in row.items() if k != "split"} for row in rows])
    assert card.items_scored == len(rows)


PAIRS = [{"image": embedded(n), "caption": f"a {n}", "foil": f"b {n}"} for n in range(N)]


def test_a_table_with_only_training_rows_is_scored_with_a_warning():
    (card,), warnings = cards([row | {"split": "train"} for row in PAIRS])
    assert card.items_scored == N
    assert any("has the split train" in warning for warning in warnings)


@pytest.mark.parametrize("source", ["folder", "data set", "named data set"])
def test_a_training_split_beside_a_test_split_is_scored_only_by_itself(tmp_path, source):
    splits = {"train": PAIRS[:16], "test": PAIRS[16:]}
    if source == "folder":
        foils, alone = tmp_path, tmp_path / "data/train-00000-of-00001.parquet"
        for split, rows in splits.items():
            write(rows, tmp_path / f"data/{split}-00000-of-00001.parquet")
    else:
        foils = datasets.DatasetDict({s: datasets.Dataset.from_list(r) for s, r in splits.items()})
        alone = datasets.DatasetDict({"train": foils["train"]})
        foils = {"mine": foils} if source == "named data set" else foils
    (card,), warnings = cards(foils)
    assert ("test" in card.name, card.items_scored) == (True, 8)
    assert any("train" in warning and "left out" in warning for warning in warnings)
    assert cards(alone)[0][0].items_scored == 16


def test_a_benchmark_leaves_out_whole_items_under_a_further_reason():
    (benchmark,) = load_sets(PAIRS, limit=10).items.judged
    card = SetCard.of(benchmark.without(np.isin(np.arange(20), [0, 1, 5]), "for a test"))
    assert (card.items_scored, card.items_left_out) == (8, {BEYOND: 14, "for a test": 2})


@pytest.mark.slow
def test_the_manifest_and_the_report_give_the_account(tmp_path):
    rows = [row | {"split": "train" if n < 9 else "test"} for n, row in enumerate(PAIRS)]
    run = audit(tmp_path, rows, no_inside=True)
    wins = [(np.sign(score(n, f"a {n}") - score(n, f"b {n}")) + 1) / 2 for n in range(9, N)]
    assert_scores(run, "foils", pairwise_accuracy=wins)
    (card,) = json.loads((run.folder / "manifest.json").read_text())["cards"]["sets"]
    assert (card["items_read"], card["items_scored"]) == (N, 15)
    write_report(run.folder)
    assert f"9 {TRAINING}" in (run.folder / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_a_study_accounts_for_its_table_too(tmp_path):
    for n in range(1, N):
        save(n, tmp_path / f"photos/{n}.png")
    splits = ["train", "train", "validation", "test"] * (N // 4)
    rows = [row | {"image": f"{n}.png", "split": splits[n]} for n, row in enumerate(PAIRS)]
    settings = {"seeds": [0], "training.max_epochs": 1, "data.skip_missing": True}
    run = hubspoke.run(planted.write_study(tmp_path, rows), out=tmp_path / "run", settings=settings)
    (card,) = json.loads((run.folder / "manifest.json").read_text())["cards"]["sets"]
    assert (card["items_read"], card["items_scored"]) == (N, 6)
    assert card["items_left_out"] == {MISSING: 1, TRAINING: 11, VALIDATION: 6}
    assert f"11 {TRAINING}" in (run.folder / "report.html").read_text()
