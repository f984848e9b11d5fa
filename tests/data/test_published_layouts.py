"""Each published layout is recognised, and its metrics equal a loop over its authors' rule."""

import json
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

import hubspoke
from hubspoke.data.sets.load import load_sets
from hubspoke.runs.cards import SetCard

from lottery import (
    Lottery,
    assert_metrics,
    assert_scores,
    audit,
    embedded,
    picture,
    save,
    score,
    scores,
    write,
)

N = 60


def grid_rule(items):
    """`items` has (photo 0, photo 1, caption 0, caption 1)."""
    text = [score(a, c) > score(a, d) and score(b, d) > score(b, c) for a, b, c, d in items]
    image = [score(a, c) > score(b, c) and score(b, d) > score(a, d) for a, b, c, d in items]
    return {"text_score": text, "image_score": image, "group_score": np.logical_and(text, image)}


GRIDS = [(2 * n, 2 * n + 1, f"left {n}", f"right {n}") for n in range(N)]


@pytest.mark.parametrize(
    ("file", "columns", "extra"),
    [
        ("examples.jsonl", "image_0 image_1 caption_0 caption_1", {"collapsed_tag": "Object"}),
        ("test.parquet", "image_0 image_1 caption_0 caption_1", {"collapsed_tag": "Object"}),
        ("test.json", "image_1 image_2 caption_1 caption_2", {"image_source": "dalle3"}),
        ("test.parquet", "image negative_image caption negative_caption", {"type": "swap"}),
    ],
    ids=["Winoground", "Winoground on the hub", "ColorSwap", "BiVLC"],
)
def test_two_by_two_sets(tmp_path, file, columns, extra):
    def cell(number):
        if file.endswith("parquet"):
            return embedded(number)
        save(number, tmp_path / f"images/ex_{number}.png")
        return f"ex_{number}" if file.endswith("jsonl") else f"images/ex_{number}.png"

    rows = [
        dict(zip(columns.split(), (cell(a), cell(b), c, d), strict=True)) | extra
        for a, b, c, d in GRIDS
    ]
    loaded = load_sets(write(rows, tmp_path / file))
    assert_metrics(loaded, file.partition(".")[0], **grid_rule(GRIDS))
    assert set(loaded.items.judged[0].rows["group"]) == set(extra.values())


def eqben(tmp_path):
    def name(number):
        if number < 40:
            (tmp_path / "eqbenyoucook2").mkdir(exist_ok=True)
            np.save(
                tmp_path / f"eqbenyoucook2/{number}.npy", np.asarray(picture(number))[..., ::-1]
            )
            return f"eqbenyoucook2/{number}.npy"
        folder = "eqbenkubric_cnt" if number < 80 else "eqbenkubric_loc"
        save(number, tmp_path / f"{folder}/{number}.jpg")
        return f"{folder}/{number}.png"

    rows = [
        {"image0": name(a), "image1": name(b), "caption0": c, "caption1": d} for a, b, c, d in GRIDS
    ]
    return write(rows, tmp_path / "all_select.json")


@pytest.mark.parametrize("folder", ["", "eqben/eqbensd"])
def test_eqben_has_a_set_for_each_source_and_reads_frames_and_its_light_release(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    file = eqben(tmp_path / folder)
    if folder:
        file.write_text(file.read_text().replace('"eqben', f'"{file.parent}/eqben'))
    loaded, parts = load_sets(file), (grid_rule(GRIDS[:20]), grid_rule(GRIDS[20:]))
    assert_metrics(loaded, "all_select/youcook2", **parts[0])
    assert_metrics(loaded, "all_select/kubric", **parts[1])


def test_mmvp_vlm(tmp_path):
    rows = []
    for number in range(1, 2 * N + 1):
        kind = "Color" if number <= N else "Camera Perspective"
        save(number, tmp_path / f"MLLM_VLM Images/{kind}/{number}.jpg")
        rows.append({"Question ID": number, "Type": kind, "Statement": f"thing {number}"})
    loaded = load_sets(write(rows, tmp_path / "Questions.csv"))
    items = [(n, n + 1, *(f"a photo of thing {k}" for k in (n, n + 1))) for n in range(1, 2 * N, 2)]
    assert_metrics(loaded, "Questions", **grid_rule(items))
    assert next(iter(SetCard.of(loaded.items.judged[0]).official.items())) == ("image_score", 0.25)


def instructed(question):
    return f"{question} Please answer Yes or No."


@pytest.mark.parametrize("is_flat", [False, True])
def test_naturalbench(tmp_path, is_flat):
    rows, expected = [], defaultdict(list)
    for number, (a, b, c, d) in enumerate(GRIDS):
        kind = "yes_no" if number else "multiple_choice"
        asked = (a, c), (b, c), (a, d), (b, d)
        if is_flat:
            rows += [
                {
                    "Index": 4 * number + k,
                    "Image": embedded(i),
                    "Question": q,
                    "Question_Type": kind,
                }
                for k, (i, q) in enumerate(asked)
            ]
        else:
            yes, no = ("Yes", "No") if number else ("A", "B")
            rows.append(
                {"Index": number, "Image_0": embedded(a), "Image_1": embedded(b)}
                | {"Question_0": c, "Question_1": d, "Question_Type": kind}
                | {"Image_0_Question_0": yes, "Image_1_Question_0": no}
                | {"Image_0_Question_1": no, "Image_1_Question_1": yes}
            )
        if number:
            said = [score(photo, instructed(question)) for photo, question in asked]
            right = list(np.multiply(said, (1, -1, -1, 1)) > 0)
            expected["accuracy"] += right
            expected["question_accuracy"] += [all(right[:2]), all(right[2:])]
            expected["image_accuracy"] += [all(right[::2]), all(right[1::2])]
            expected["group_accuracy"].append(all(right))
    loaded = load_sets(write(rows, tmp_path / "train.parquet"))
    grids = [(a, b, instructed(c), instructed(d)) for a, b, c, d in GRIDS[1:]]
    assert_metrics(loaded, "train", **expected, **grid_rule(grids))
    assert any("left out are 1 with" in warning for warning in loaded.warnings)


@pytest.mark.parametrize("layout", ["relations", "attributes", "on the hub"])
def test_aro_crops_and_takes_the_mean_over_the_groups_that_its_authors_count(tmp_path, layout):
    rows, by_group = [], defaultdict(list)
    for n in range(N + 10):
        # The last group is left out: as a relation by its name, and as attributes for its size.
        group = "on" if n < 25 else "to the left of" if n < N else "chewing"
        box = {"x": n % 5, "y": n % 3, "w": 8, "h": 6}
        row = {"true_caption": f"a {n} b", "false_caption": f"b {n} a"}
        row |= (
            {"attributes": [group, "red"]} if layout == "attributes" else {"relation_name": group}
        )
        if layout == "on the hub":
            row |= {"image": embedded(n // 2), "bbox": box}
        else:
            save(n // 2, tmp_path / f"images/{n // 2}.jpg")
            row |= {"image_path": f"{n // 2}.jpg", **{f"bbox_{k}": v for k, v in box.items()}}
        rows.append(row)
        crop = picture(n // 2).crop((box["x"], box["y"], box["x"] + 8, box["y"] + 6))
        by_group[group].append(score(crop, row["true_caption"]) > score(crop, row["false_caption"]))
    file = tmp_path / ("aro.parquet" if layout == "on the hub" else "aro.json")
    assert_metrics(
        load_sets(write(rows, file)),
        "aro",
        macro_accuracy=[np.mean(by_group[group]) for group in ("on", "to the left of")],
        top1_accuracy=np.concatenate(list(by_group.values())),
    )


def first_wins(photo, captions):
    return all(score(photo, captions[0]) > score(photo, foil) for foil in captions[1:])


def test_aro_order_in_shards(tmp_path):
    options = [[f"caption {n}", *(f"{k} {n}" for k in range(4))] for n in range(N)]
    options[0][2] = options[0][0]
    rows = [
        {"images": embedded(n), "correct_caption": texts[0]}
        | {f"hard_text_{k}": texts[k] for k in range(1, 5)}
        for n, texts in enumerate(options)
    ]
    for shard in (0, 1):
        write(rows[shard::2], tmp_path / f"data/test-0000{shard}-of-00002.parquet")
    loaded = load_sets(tmp_path / "data")
    assert_metrics(loaded, "test", top1_accuracy=list(map(first_wins, range(N), options)))
    assert any("in 1 rows a shuffle equals the caption" in warning for warning in loaded.warnings)


def test_crepe(tmp_path):
    rows, right = [], []
    for n in range(N):
        save(n, tmp_path / f"VG_100K/{n}.jpg")
        options = [f"caption {n}", *(f"a man's {k}, {n}" for k in range(5))]
        box = {"x": 2, "y": n % 4, "width": 9, "height": 7}
        rows.append({"image_id": n, "caption": options[0], "hard_negs": str(options[1:])} | box)
        right.append(first_wins(picture(n).crop((2, n % 4, 11, n % 4 + 7)), options))
    assert_metrics(load_sets(write(rows, tmp_path / "atom.csv")), "atom", top1_accuracy=right)


class Leaning:
    """Takes the true caption for three photos in four, so that whole sets come out right too."""

    def __init__(self, true):
        self._true = true

    def score(self, images, texts):
        pairs = zip(images, texts, strict=True)
        return [score(i, t) + 9 * (self._true[i.tobytes()] == t) for i, t in pairs]


def whatsup(tmp_path):
    """Its file, its rows, and each photo's true caption."""
    relations, rows, true = ["left_of", "right_of", "on", "under"], [], {}
    for n in range(4 * 30):
        captions = [f"mug{n // 4} {relation} table" for relation in relations]
        name = f"controlled_images/mug{n // 4}_{relations[n % 4]}_table.jpeg"
        save(n, tmp_path / name)
        true[picture(n).tobytes()] = captions[n % 4]
        rows.append(
            {"image_path": f"data/{name}", "caption_options": np.roll(captions, -n).tolist()}
        )
    return write(rows, tmp_path / "a.json"), rows, true


def test_whatsup_scores_photos_pairs_and_sets(tmp_path):
    file, rows, true = whatsup(tmp_path)
    model = Leaning(true)
    found = [model.score([picture(n)] * 4, row["caption_options"]) for n, row in enumerate(rows)]
    right = np.array([said[0] > max(said[1:]) for said in found])
    loaded = load_sets(file)
    pairs, sets = (right.reshape(-1, size).all(axis=1) for size in (2, 4))
    assert 0 < sets.mean() < pairs.mean() < right.mean()
    assert_metrics(
        loaded, "a", model, top1_accuracy=right, opposites_accuracy=pairs, set_accuracy=sets
    )


def test_whatsup_on_coco_and_visual_genome_needs_its_name(tmp_path):
    triples = [[n, f"a left of {n}", f"a right of {n}"] for n in range(N)]
    for n in range(N):
        save(n, tmp_path / f"val2017/{n:012d}.jpg")
        save(N + n, tmp_path / f"vg_images/{n}.jpg")
    for name in ("coco_qa", "vg_qa", "mine"):
        (tmp_path / f"{name}.json").write_text(json.dumps(triples))
    loaded = load_sets([tmp_path / "coco_qa.json", tmp_path / "vg_qa.json"])
    assert_metrics(loaded, "coco_qa", top1_accuracy=[first_wins(n, texts) for n, *texts in triples])
    assert_metrics(
        loaded, "vg_qa", top1_accuracy=[first_wins(N + n, texts) for n, *texts in triples]
    )
    with pytest.raises(hubspoke.InputError, match="coco_ or vg_"):
        load_sets(tmp_path / "mine.json")


def vector(content):
    return np.random.default_rng(list(content)).normal(size=4)


class Towers:
    def encode_images(self, images):
        return [vector(image.tobytes()) for image in images]

    def encode_texts(self, texts):
        return [vector(text.encode()) for text in texts]


def sugarcrepe_plus_plus(tmp_path):
    """Its file, and which items `Lottery` gets right, and which the text tower of `Towers`."""
    rows, both, text_only = [], [], []
    for n in range(N):
        save(n, tmp_path / f"{n:012d}.jpg")
        one, two, foil = texts = [f"{word} {n}" for word in ("one", "two", "foil")]
        rows.append(
            {"id": n, "filename": f"{n:012d}.jpg", "caption": one, "caption2": two}
            | {"negative_caption": foil}
        )
        both.append(min(score(n, one), score(n, two)) > score(n, foil))
        p, q, r = (v / np.linalg.norm(v) for v in Towers().encode_texts(texts))
        text_only.append(p @ q > p @ r and p @ q > q @ r)
    return write(rows, tmp_path / "swap_obj.json"), both, text_only


def test_sugarcrepe_plus_plus_needs_both_true_captions_to_win(tmp_path):
    file, both, _ = sugarcrepe_plus_plus(tmp_path)
    assert_metrics(load_sets(file), "swap_obj", all_positives_accuracy=both)


def pope_rule(asked):
    said = [score(photo, question) for photo, question, _ in asked]
    truth, yes = [label == "yes" for *_, label in asked], [s > 0 for s in said]
    return {
        "accuracy": [s > 0 if t else s < 0 for s, t in zip(said, truth, strict=True)],
        "precision": precision_score(truth, yes),
        "recall": recall_score(truth, yes),
        "f1": f1_score(truth, yes),
        "yes_rate": yes,
        "ties": [s == 0 for s in said],
    }


ASKED = [
    (n // 2, f"Is there a {'person' if n % 2 else 'car'} in the image?", label)
    for n in range(4 * N)
    for label in ["yes" if (n % 2 == 1) != (n % 20 < 2) else "no"]
]


def pope(tmp_path):
    lines = []
    for number, (photo, text, label) in enumerate(ASKED):
        save(photo, tmp_path / f"{photo:012d}.jpg")
        name = f"COCO_val2014_{photo:012d}.jpg"
        lines.append(
            json.dumps({"question_id": number, "image": name, "text": text, "label": label})
        )
    (tmp_path / "popular.json").write_text("\n".join(lines))
    return tmp_path / "popular.json"


def test_pope_in_json_lines(tmp_path):
    assert_metrics(load_sets(pope(tmp_path)), "popular", **pope_rule(ASKED))


def pope_on_the_hub(tmp_path):
    rows = [
        {"question_id": n, "image": embedded(photo), "question": text, "answer": label}
        | {"category": "random" if n < 100 else "popular"}
        for n, (photo, text, label) in enumerate(ASKED)
    ]
    return write(rows, tmp_path / "test.parquet")


def test_pope_on_the_hub_has_a_set_for_each_category(tmp_path):
    loaded = load_sets(pope_on_the_hub(tmp_path))
    assert_metrics(loaded, "test/random", **pope_rule(ASKED[:100]))
    assert_metrics(loaded, "test/popular", **pope_rule(ASKED[100:]))


def svo_probes(tmp_path):
    rows = []
    for n in range(N + 1):
        save(n, tmp_path / f"{n}.jpg")
        rows.append(
            {"sentence": f"a girl sits {n // 3}", "pos_image_id": n // 3 * 3, "neg_image_id": n + 1}
            | {"subj_neg": n == N, "verb_neg": True, "obj_neg": False}
        )
    return write(rows, tmp_path / "svo.csv"), rows


def test_svo_probes_counts_distinct_pairs_and_warns_of_its_chain_of_photos(tmp_path):
    file, rows = svo_probes(tmp_path)
    loaded = load_sets(file)
    kept = [(row["pos_image_id"], row["neg_image_id"], row["sentence"]) for row in rows[:N]]
    hits = [score(*pair) > 0 for pair in {(true, text) for true, _, text in kept}]
    rejections = [score(*pair) < 0 for pair in {(false, text) for _, false, text in kept}]
    assert_metrics(
        loaded,
        "svo/verb",
        top1_accuracy=[score(true, text) > score(false, text) for true, false, text in kept],
        balanced_accuracy=[np.mean(hits), np.mean(rejections)],
    )
    assert any("one long chain" in warning for warning in loaded.warnings)


@pytest.mark.slow
def test_a_whole_audit_adds_means_groups_blind_rules_and_the_text_towers_score(tmp_path):
    plus, both, text_only = sugarcrepe_plus_plus(tmp_path / "plus")
    (tmp_path / "eqben").mkdir()
    foils = {
        "eqben": eqben(tmp_path / "eqben"),
        "whatsup": whatsup(tmp_path / "whatsup")[0],
        "pope": pope(tmp_path / "pope"),
        "hub": pope_on_the_hub(tmp_path / "hub"),
        "svo": svo_probes(tmp_path / "svo")[0],
        "plus": plus,
    }
    run = audit(tmp_path, foils, {"m": Lottery(), "towers": Towers()}, no_inside=True)

    sources = grid_rule(GRIDS[:20]), grid_rule(GRIDS[20:])
    assert_scores(run, "eqben/all_select/youcook2", **sources[0])
    means = [np.mean(source["text_score"]) for source in sources]
    assert_scores(run, "eqben/mean_over_sets", text_score=means)
    by_group = run.results.filter(
        analysis="foil_by_group", model="m", metric="text_score", dataset="eqben/all_select/kubric"
    )
    assert sorted(by_group["condition"]) == ["cnt", "loc"]

    # Fitted on a set's other photos, a blind rule would be wrong every time.
    assert scores(run, "whatsup/a", "blind_words")["pairwise_accuracy"] == 0.5

    assert_scores(run, "pope/popular", **pope_rule(ASKED))
    assert scores(run, "pope/popular", "blind_words")["accuracy"] == 0.9
    assert any("question alone, with no photo, gets an accuracy of 90.0" in w for w in run.warnings)
    categories = pope_rule(ASKED[:100]), pope_rule(ASKED[100:])
    assert_scores(run, "hub/mean_over_sets", f1=[category["f1"] for category in categories])

    chained = run.results.filter(dataset="svo/svo/verb", model="m", metric="top1_accuracy")
    assert set(chained.filter(pl.col("condition").is_null())["low"].is_not_null()) == {True}

    assert_scores(run, "plus/swap_obj", all_positives_accuracy=both)
    assert "text_only_accuracy" not in scores(run, "plus/swap_obj")
    found = scores(run, "plus/swap_obj", "towers")["text_only_accuracy"]
    assert found == pytest.approx(np.mean(text_only))


@pytest.mark.slow
def test_the_samples_new_benchmarks_are_read_and_their_wording_is_found_out(sample, tmp_path):
    class Blind:
        def encode_images(self, images):
            return np.ones((len(images), 2))

        def encode_texts(self, texts):
            return [[1, len(text)] for text in texts]

    folders = [sample / name for name in ("pope", "whatsup")]
    plus = sample / "sugarcrepe_pp/swap_obj.json"
    run = audit(
        tmp_path,
        [*folders, plus, sample / "sugarcrepe/swap_obj.json"],
        Blind(),
        images=sample,
        no_inside=True,
    )
    sizes = dict(run.results.filter(metric="scored_items").select("dataset", "value").rows())
    assert sizes["coco_pope_popular"] == 390
    assert sizes["coco_qa_two_obj"] == 215
    assert sizes["sugarcrepe_pp/swap_obj"] == len(json.loads(plus.read_text()))
    assert scores(run, "coco_pope_popular", "blind_words")["accuracy"] > 0.8
    means = run.results.filter(pl.col("dataset").str.contains("mean_over"))
    assert set(means["dataset"]) == {"POPE/mean_over_sets"}
