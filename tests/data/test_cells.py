"""What a cell holds is read alike from every kind of table, however a program has printed it."""

import json
import random
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest

from hubspoke.data.caption_files import read_captions
from hubspoke.data.captions import usable_captions
from hubspoke.data.coco import read_coco
from hubspoke.data.sets.requested import read_foils
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import QuestionGrid
from hubspoke.measures.shapes.questions import Questions

from lottery import write

PAIR = {"image": "a.png", "caption": "a cat", "foil": "a dog"}


def read(foils, **columns):
    (found,) = read_foils(foils, columns, has_images=True).sets
    return found


def texts(found, *, foiled):
    return found.contents.rows.filter(foiled=foiled)["caption"].to_list()


TABLES = {
    "list": lambda rows, folder: rows,
    "pandas": lambda rows, folder: pd.DataFrame(rows),
    "pandas with NA": lambda rows, folder: pd.DataFrame(rows).convert_dtypes(),
    "polars": lambda rows, folder: pl.DataFrame(rows),
    "lazy": lambda rows, folder: pl.LazyFrame(rows),
    "data set": lambda rows, folder: datasets.Dataset.from_list(rows),
    "streamed": lambda rows, folder: datasets.Dataset.from_list(rows).to_iterable_dataset(),
    **{
        suffix: lambda rows, folder, suffix=suffix: write(rows, folder / f"t.{suffix}")
        for suffix in ("csv", "json", "jsonl", "parquet")
    },
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"foil": None}, "foil is empty"),
        ({"foil": "None"}, "foil is empty"),
        ({"caption": "\u200b "}, "caption is empty"),
        ({"foil": "#N/A"}, "foil is #N/A"),
        ({"caption": "#WERT!"}, "caption is #WERT!"),
        ({"image": "#REF!"}, "image is #REF!"),
        ({"group": "Err:502"}, "group is Err:502"),
        ({"foil": "[]"}, "foil is an empty list"),
        ({"foil": "['a', None]"}, "foil is a printed list with a gap"),
        ({"foil": "['a' ... 'z']"}, "foil is a printed list with a gap"),
        ({"foil": "['a', '']"}, "list foil is empty"),
        ({"image": "['a.png', 'b.png']"}, "image holds a list"),
        ({"caption": "['a', 'b']", "foil": "['c', 'd']"}, "both hold lists"),
    ],
)
def test_a_cell_that_cannot_be_scored_is_refused_by_row(tmp_path, table, cells, cause):
    rows = [PAIR | {"group": "g"}, PAIR | {"group": "g"} | cells]
    with pytest.raises(InputError, match=f"(row 2|item 2|line [23]): .*{cause}"):
        read(TABLES[table](rows, tmp_path))


@pytest.mark.parametrize("cell", [pd.NA, pd.NaT, np.float32("nan")])
def test_what_pandas_and_numpy_put_in_an_empty_cell_is_empty(cell):
    with pytest.raises(InputError, match="foil is empty"):
        read([PAIR | {"foil": cell}])


@pytest.mark.parametrize(
    "text", ["#1 fan", "#YOLO!", "[blurry] a dog", "[1]", '("Stop")', "none", "N/A"]
)
def test_a_text_that_only_looks_odd_stays_a_text(text):
    found = read([PAIR | {"foil": text}])
    assert texts(found, foiled=True) == [text]
    assert bool(found.contents.warnings) == (text == "N/A")


@pytest.mark.parametrize("printed", ["nan", "NaN", "None", "null", " <NA> "])
def test_a_printed_empty_cell_is_empty_as_a_caption_and_a_text_as_a_group(printed):
    for cells in ({"caption": printed}, {"foil": printed}, {"foil": ["a dog", printed]}):
        with pytest.raises(InputError, match=f'row 1: .* is empty: "{printed.strip()}"'):
            read([PAIR | cells])
    found = read([PAIR | {"caption2": printed, "group": printed, "id": printed}])
    assert texts(found, foiled=False) == ["a cat"]
    assert set(found.contents.rows.select("group", "id").rows()) == {(printed.strip(),) * 2}
    with pytest.raises(InputError, match="is no label"):
        read([{"image": "a.png", "caption": "a cat", "label": printed}])
    usable, (warning,) = usable_captions({"a.png": ["a cat", printed]}, Path("captions.json"))
    assert (usable, "1 of its 2 captions" in warning) == ({"a.png": ["a cat"]}, True)


PRINTERS = [str, json.dumps, lambda texts: str(np.array(texts)), lambda texts: str(tuple(texts))]


@pytest.mark.parametrize("printer", PRINTERS)
def test_a_printed_list_gives_its_texts(tmp_path, printer):
    rng = random.Random(0)
    lists = [
        ["x" + "".join(rng.choices("ab ,'\"\\[]é😀\n", k=30)) for _ in range(rng.randint(1, 6))]
        for _ in range(40)
    ]
    everything = [text for texts in lists for text in texts]
    file = write([PAIR | {"foil": printer(foils)} for foils in lists], tmp_path / "t.csv")
    found = read(file)
    assert (texts(found, foiled=True), found.account.read) == (everything, 40)
    write([{"image": "a.png", "caption": printer(captions)} for captions in lists], file)
    assert read_captions([file]).by_photo == {"a.png": everything}


@pytest.mark.parametrize("table", [name for name in TABLES if name != "csv"])
def test_a_list_of_foils_is_a_choice(tmp_path, table):
    found = read(TABLES[table]([PAIR | {"foil": ["a dog", "a hen"]}], tmp_path))
    assert texts(found, foiled=True) == ["a dog", "a hen"]
    assert found.contents.kind.__name__ == "Choice"


@pytest.mark.parametrize(
    ("ids", "names"), [([7.0, 8.0], ["7", "8"]), (["7.0", "7.5"], ["7.0", "7.5"])]
)
def test_a_photos_id_that_pandas_made_a_float_is_whole_again(tmp_path, ids, names):
    found = read(write([PAIR | {"image": one} for one in ids], tmp_path / "t.csv"))
    assert found.contents.rows["photo"][::2].to_list() == names


def test_classes_are_read_by_their_names_or_named_in_the_refusal():
    def table(*classes):
        rows = [{"image": "a.png", "caption": "ab"[n], "label": n} for n in (0, 1)]
        label = datasets.ClassLabel(names=list(classes))
        return datasets.Dataset.from_list(rows).cast_column("label", label)

    assert texts(read(table("positive", "negative")), foiled=False) == ["a"]
    with pytest.raises(InputError, match="the classes real, made up"):
        read(table("real", "made up"))
    assert texts(read(table("false", "true")), foiled=False) == ["b"]


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(InputError, match='two columns named "foil"'):
        read([PAIR | {"Foil ": "a hen"}])


def test_files_that_were_joined_end_to_end_are_one_table(tmp_path):
    (tmp_path / "t.csv").write_text(2 * "\ufeffimage,caption,foil\na.png,a,b\n")
    assert texts(read(tmp_path / "t.csv"), foiled=True) == ["b", "b"]


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (PAIR | {"type": "x", "statement": "y"}, {}),
        (PAIR | {"negative_image": "b.png", "negative_caption": "c"}, {}),
        (
            {"image": "a.png", "statement": "a cat", "foil": "a dog", "type": "x"},
            {"caption": "statement"},
        ),
        (
            {"image": "a.png", "true_caption": "a cat", "false_caption": "a dog"},
            {"caption": "true_caption", "foil": "false_caption"},
        ),
    ],
)
def test_a_table_with_every_column_of_a_form_is_no_benchmark(row, columns):
    found = read([row], **columns)
    assert (found.has_own_groups, texts(found, foiled=True)) == (True, ["a dog"])


def test_columns_can_lead_to_a_published_layout():
    row = {"image": "a.png", "caption": "a", "negative_image": "b.png", "other": "b"}
    assert texts(read([row], negative_caption="other"), foiled=False) == ["a", "b"]


def test_questions_are_naturalbenchs_only_with_its_types_and_follow_its_answers():
    rows = [
        {"index": 0, "image": photo, "question": question, "question_type": "yes_no"}
        | {"answer": "No" if (photo, question) in (("0.png", "A?"), ("1.png", "B?")) else "Yes"}
        for question in ("A?", "B?")
        for photo in ("0.png", "1.png")
    ]
    found = read(rows)
    assert found.contents.kind is QuestionGrid
    assert found.contents.rows.filter(foiled=False).select("photo", "caption").rows() == [
        ("0.png", "B? Please answer Yes or No."),
        ("1.png", "A? Please answer Yes or No."),
    ]
    rows = [row | {"question_type": "colour"} for row in rows]
    assert read(rows).contents.kind is read(rows, label="answer").contents.kind is Questions


@pytest.mark.parametrize(
    "text",
    [
        "a.png#0 a cat, asleep\na.png#1\ta dog\nb c.png#0\ta hen\n",
        "Captions\na.png#0\ta cat, asleep\na.png#1\ta dog\nb c.png#0\ta hen\n",
        "image_name|number|text\na.png|0|a cat, asleep\na.png|1|a dog\nb c.png|0|a hen\n",
    ],
)
def test_flickrs_file_is_read_whatever_its_first_line(tmp_path, text):
    (tmp_path / "c.txt").write_text(text)
    found = read_captions([tmp_path / "c.txt"])
    assert found.by_photo == {"a.png": ["a cat, asleep", "a dog"], "b c.png": ["a hen"]}
    assert len(found.warnings) == text.startswith("Captions")


def test_a_photo_gets_each_caption_of_all_the_files_once(tmp_path):
    files = {"1.json": ["A cat.", "#N/A", None], "2.json": ["a cat", "A dog."]}
    for name, captions in files.items():
        rows = [{"image_id": 1, "caption": caption} for caption in captions]
        content = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": rows}
        (tmp_path / name).write_text(json.dumps(content))
    coco = read_coco([], [tmp_path / name for name in files])
    assert coco.scenes["a.png"].captions == ["A cat.", "A dog."]
    assert [warning[:30] for warning in coco.warnings] == ["1.json: 2 of its 3 captions, s"]


def test_a_further_column_of_captions_is_pointed_out(tmp_path):
    file = write([{"image": "a.png", "caption": "a", "caption_2": "b"}], tmp_path / "t.csv")
    assert "not of caption_2" in read_captions([file]).warnings[0]


def test_a_group_is_one_however_its_accent_is_stored():
    found = read([PAIR | {"group": name} for name in ("caf\u00e9", "cafe\u0301 ")])
    assert set(found.contents.rows["group"]) == {"caf\u00e9"}
