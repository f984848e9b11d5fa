"""A user's own table in each shape, from a file or from memory."""

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import hubspoke
from hubspoke.cli.main import main
from hubspoke.data.sets.load import load_sets
from hubspoke.runs.cards import SetCard
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

import planted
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

N = 40


@pytest.fixture
def folder(tmp_path):
    for number in range(3 * N):
        save(number, tmp_path / f"photos/{number}.png")
    return tmp_path


def labelled(photos, texts, labels, pair):
    rows = zip(photos, texts, labels, strict=True)
    return [{"image": f"{p}.png", "caption": t, "label": k, "pair": pair} for p, t, k in rows]


def chance(loaded, metric):
    return SetCard.of(*loaded.items.judged).official[metric]


def choices(folder):
    """Its file, whether each item is right, and the two scores of each pair."""
    rows, top, pairs = [], [], []
    for n in range(N):
        true, *foils = texts = [f"{k} {n}" for k in range(2 + n % 2 * 2)]
        rows += labelled([n] * len(texts), texts[::-1], [0] * len(foils) + [1], pair=n % 7)
        top.append(all(score(n, true) > score(n, foil) for foil in foils))
        pairs += [(score(n, true), score(n, foil)) for foil in foils]
    return write(rows, folder / "t.csv"), top, pairs


def test_a_choice_of_captions_keeps_the_rows_of_its_pairs(folder):
    file, top, pairs = choices(folder)
    loaded = load_sets(file)
    assert_metrics(
        loaded,
        "t",
        top1_accuracy=top,
        pairwise_accuracy=[(np.sign(true - foil) + 1) / 2 for true, foil in pairs],
        ties=[true == foil for true, foil in pairs],
        auroc=roc_auc_score([1, 0] * len(pairs), np.ravel(pairs)),
    )
    assert chance(loaded, "top1_accuracy") == (1 / 2 + 1 / 4) / 2


@pytest.mark.parametrize("as_columns", [False, True])
def test_every_true_caption_must_win(folder, as_columns):
    rows = []
    for n in range(N):
        if as_columns:
            rows.append({"image": f"{n}.png", "caption": "a", "caption2": "b", "foil": "c"})
        else:
            rows += labelled([n] * 3, "abc", [1, 1, 0], pair=n)
    loaded = load_sets(write(rows, folder / "t.csv"))
    wins = np.array([[np.sign(score(n, t) - score(n, "c")) for t in "ab"] for n in range(N)])
    assert_metrics(
        loaded,
        "t",
        all_positives_accuracy=(wins > 0).all(axis=1),
        all_pairs_accuracy=(wins + 1) / 2,
        pairwise_accuracy=(wins[:, 0] + 1) / 2,
    )
    assert chance(loaded, "all_positives_accuracy") == pytest.approx(1 / 3)


def test_a_choice_of_photos(folder):
    items = [([3 * n, 3 * n + 1, 3 * n + 2], f"text {n}") for n in range(N)]
    rows = [r for photos, text in items for r in labelled(photos, [text] * 3, [0, 1, 0], text)]
    top = [score(b, t) > max(score(a, t), score(c, t)) for (a, b, c), t in items]
    assert_metrics(load_sets(write(rows, folder / "t.csv")), "t", top1_accuracy=top)
    (folder / "photos/0.png").unlink()
    loaded = load_sets(folder / "t.csv", skip_missing=True)
    assert_metrics(loaded, "t", top1_accuracy=top[1:])


def test_questions_on_crops(folder):
    rows = [
        {"image": f"{n}.png", "question": "Is it?", "label": ["no", "yes"][n % 2]}
        | {"left": n % 4, "top": 1, "width": 6.0, "height": 5}
        for n in range(N)
    ]
    said = [score(picture(n).crop((n % 4, 1, n % 4 + 6, 6)), "Is it?") for n in range(N)]
    loaded = load_sets(write(rows, folder / "t.csv"))
    assert_metrics(loaded, "t", accuracy=[s * (n % 2 - 0.5) > 0 for n, s in enumerate(said)])
    assert not [warning for warning in loaded.warnings if "crop" in warning or "column" in warning]


PAIRS = [{"image": f"{n}.png", "caption": f"a {n}", "foil": f"b {n}"} for n in range(N)]
WINS = [(np.sign(score(n, f"a {n}") - score(n, f"b {n}")) + 1) / 2 for n in range(N)]
BOX = {"left": 0, "top": 0, "width": 8, "height": 8}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (BOX | {"left": 16}, r'outside "0\.png", which is 16 by 12'),
        (BOX | {"width": 0.5, "height": 0.5}, "line 2: .*look like fractions"),
        (BOX | {"width": 0}, "line 2: .*0 by 8 pixels"),
        (BOX | {"top": None}, "line 2: .*a cell is empty"),
    ],
)
def test_a_crop_that_shows_nothing_is_refused(folder, cells, cause):
    with pytest.raises(hubspoke.InputError, match=cause):
        load_sets(write([row | cells for row in PAIRS], folder / "t.csv"))


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ({"foil2": "c", "width": 16}, "these columns play no part in any score: foil2, width."),
        (BOX | {"width": 30}, "40 crops of t reach outside their photos"),
    ],
)
def test_a_column_that_could_change_the_meaning_is_never_passed_over(folder, cells, warning):
    loaded = load_sets(write([row | cells for row in PAIRS], folder / "t.csv"))
    assert any(warning in given for given in loaded.warnings)


def test_a_study_says_what_it_does_not_take_of_a_table(folder):
    study = planted.write_study(folder, [row | BOX | {"caption2": "c"} for row in PAIRS])
    warnings = " ".join(prepare(read_study(study)).warnings)
    assert "first true caption" in warnings
    assert "no crops" in warnings


@pytest.mark.parametrize(
    ("file", "row", "nearest"),
    [
        ("t.csv", {"img": "a", "caption": "b", "foil": "c"}, "a table with image, caption, foil"),
        (
            "t.json",
            {"image_path": "a", "caption_option": ["b"]},
            "What'sUp with .* caption_options",
        ),
        ("t.jsonl", {"image0": "a", "image1": "b", "caption0": "c"}, "EqBen .* lacks caption1"),
    ],
)
def test_an_unknown_layout_is_refused_with_the_known_ones_and_the_nearest(
    tmp_path, file, row, nearest
):
    with pytest.raises(hubspoke.InputError, match=f"nearest is {nearest}.*Winoground.*POPE"):
        load_sets(write([row, row], tmp_path / file))


@pytest.mark.slow
def test_columns_are_mapped_and_items_limited_from_the_command(folder, capsys, monkeypatch):
    monkeypatch.setattr("hubspoke.audits.audit.named_models", lambda _: {"m": Lottery()})
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    rows = [
        {"Photo": r["image"], "caption": "x", "pos": r["caption"], "neg": r["foil"]} for r in PAIRS
    ]
    command = ["audit", "m", "--foils", f"mine={write(rows, folder / 't.csv')}"]
    command += ["--out", str(folder / "run"), "--columns", "image=Photo", "caption=pos", "foil=neg"]
    assert main([*command, "--limit", "15", "--no-inside"]) == 0
    stored = pl.read_parquet(folder / "run/predictions.parquet")
    kept = [int(id_) - 1 for id_ in stored["id"].unique()]
    assert len(kept) == 15
    assert max(kept) > 15
    assert_scores(hubspoke.load(folder / "run"), "mine/t", pairwise_accuracy=np.take(WINS, kept))
    assert main([*command, "group=kind"]) == 2
    assert "--columns group=kind: no table" in capsys.readouterr().err


def as_data_set(rows):
    stored = datasets.Dataset.from_list(rows + rows).cast_column("image", datasets.Image())
    return stored.select(range(len(rows))[::-1])


@pytest.mark.parametrize(
    ("table", "photo"),
    [
        (list, picture),
        (iter, lambda n: embedded(n)["bytes"]),
        (pl.DataFrame, lambda n: f"photos/{n}.png"),
        (pl.LazyFrame, embedded),
        (pd.DataFrame, picture),
        (as_data_set, embedded),
    ],
)
def test_a_table_in_memory_gives_the_files_scores(folder, monkeypatch, table, photo):
    monkeypatch.chdir(folder)
    rows = [row | {"image": photo(n)} for n, row in enumerate(PAIRS)]
    loaded = load_sets({"all": table(rows), "some": table(rows[:15])})
    assert_metrics(loaded, "all", pairwise_accuracy=WINS)
    assert_metrics(loaded, "some", pairwise_accuracy=WINS[:15])


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_class_is_read_by_its_name_and_not_its_number(folder, is_saved):
    rows = [{"image": embedded(n), "question": "Is it?", "label": n % 2} for n in range(N)]
    table = datasets.Dataset.from_list(rows)
    table = table.cast_column("label", datasets.ClassLabel(names=["yes", "no"]))
    table.to_parquet(folder / "foils.parquet")
    loaded = load_sets(folder / "foils.parquet" if is_saved else table)
    assert_metrics(loaded, "foils", recall=[score(n, "Is it?") > 0 for n in range(0, N, 2)])


@pytest.mark.parametrize(
    ("foils", "cause"),
    [
        (pd.DataFrame([PAIRS[0], PAIRS[1] | {"foil": np.nan}]), '"foils", row 2: foil is empty'),
        ([PAIRS[0] | {"image": b"no photo"}], r"photo in image of .*row 1 is not a readable"),
        ([pl.DataFrame(PAIRS), pl.DataFrame(PAIRS)], "several tables with no name"),
        (np.zeros(3), "foils has a float64"),
        ([], "foils is empty"),
    ],
)
def test_a_table_in_memory_is_refused_with_the_cause(folder, foils, cause):
    with pytest.raises(hubspoke.InputError, match=cause):
        load_sets(foils, images=[folder])


def parts(folder):
    for name, part in (("a/x", PAIRS[:10]), ("a/y", PAIRS[10:]), ("b/x", PAIRS[20:])):
        write(part, folder / f"{name}.csv")
    return folder / "a", folder / "b"


def test_only_sets_of_one_stem_take_their_folders_name(folder):
    assert list(load_sets(parts(folder), images=[folder]).items.benchmarks) == ["a/x", "y", "b/x"]


@pytest.mark.slow
def test_a_whole_audit_averages_within_a_benchmark_and_controls_whole_items(folder):
    foils = dict(zip("AB", parts(folder), strict=True)) | {"C": choices(folder)[0]}
    run = audit(folder, foils, images=folder)
    assert_scores(
        run, "A/mean_over_sets", pairwise_accuracy=[np.mean(WINS[:10]), np.mean(WINS[10:])]
    )
    assert_scores(run, "A/mean_over_pairs", pairwise_accuracy=WINS)
    singles = [scores(run, name)["pairwise_accuracy"] for name in ("B/x", "C/t")]
    assert_scores(run, "mean_over_sets", pairwise_accuracy=singles)
    assert set(run.verdicts["dataset"].drop_nulls()) == {"A/x", "A/y", "B/x", "C/t"}
    stored = pl.read_parquet(run.folder / "predictions.parquet").filter(model="m", dataset="C/t")
    assert stored.filter(pl.col("condition").is_null())["item"].n_unique() == N
    assert set(stored["id"]) == set("0123456")
    # A control gives all the rows of an item one photo, and its true caption one stand-in.
    for control in ("shuffled_image", "shuffled_text"):
        trues = stored.filter(condition=control, foiled=False)
        assert trues.group_by("item").agg(pl.n_unique("logit"))["logit"].max() == 1
