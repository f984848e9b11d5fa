"""Rows whose cells have moved, what hubspoke wrote itself, and refusals that name the cause."""

import gzip
import random

import polars as pl
import pytest

from hubspoke.data.coco import Coco, Scene, read_coco
from hubspoke.data.derived.foils import possible_swaps
from hubspoke.data.records import Box
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.data.sets.catalogue import read_files
from hubspoke.data.tables import load_table
from hubspoke.errors import InputError
from hubspoke.runs.results import read_results, write_csv
from hubspoke.studies.saving import _readable
from hubspoke.studies.settings import DataSettings
from hubspoke.studies.sources import _derive
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

import official

HEADER = "image,caption,foil,group\n"


def cells(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return [list(row.values()) for _, row in load_table(tmp_path / "t.csv", ["image"])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "0.png,a big, brown dog,a cat,\n", "line 2: more cells"),
        (HEADER + "0.png,a,b,\n1.png,1,000 dogs,a cat,\n2.png,a,b,\n", "line 3: more cells"),
        (HEADER + "0.png,a, b,c,\n1.png,a, b,c,\n", "line 2: more cells"),
        (HEADER + "0.png,a,b\n1.png,a big, brown dog,a cat\n2.png,a,b\n", "line 3: more cells"),
        ('image\tcaption\tfoil\n0.png\t"Stop\tgo\n1.png\t12"\tcake\n', "line 2: a quote opens"),
        (HEADER + '0.png,"Stop,go,\n1.png,a pizza of 12",a cake,\n', "line 2: a quote opens"),
    ],
)
def test_a_row_whose_cells_have_moved_is_refused_by_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cells(tmp_path, text)


@pytest.mark.parametrize(
    "rows",
    [
        "0.png,a,b,,\n1.png,c,d,,\n",
        "0.png,a,b\n1.png,c,d\n",
        "0.png,a,b,\n1.png,c,d\n",
    ],
)
def test_a_separator_more_or_fewer_at_each_lines_end_moves_nothing(tmp_path, rows):
    assert cells(tmp_path, HEADER + rows) == [["0.png", "a", "b", ""], ["1.png", "c", "d", ""]]


def test_what_a_run_writes_reads_back_the_same(tmp_path):
    rng = random.Random(0)
    texts = ["".join(rng.choices("=+-@' ,\"\n;a", k=3)) + "z" for _ in range(200)]
    write_csv(pl.DataFrame({"image": "a.png", "caption": texts}), tmp_path / "t.csv")
    assert [row["caption"] for _, row in load_table(tmp_path / "t.csv", ["image"])] == texts


def test_a_runs_foils_read_back_with_the_captions_that_have_no_partner(tmp_path):
    rows = "a.png,a dog,1,1", "a.png,a cat,0,1", "b.png,-a cow,1,", "c.png,a hen,0,"
    (tmp_path / "mine.csv").write_text("\n".join(["image,caption,label,pair", *rows]))
    rows_read, _ = read_foil_table(tmp_path / "mine.csv")
    write_csv(_readable(rows_read), tmp_path / "foils.csv")
    found, _ = read_foil_table(tmp_path / "foils.csv")
    assert found.drop("id", "word").rows() == rows_read.drop("id", "word").rows()


def test_results_that_a_spreadsheet_has_saved_are_refused(tmp_path):
    (tmp_path / "results.csv").write_text("analysis;model;value\nfoil;m;0,5\n")
    with pytest.raises(InputError, match="spreadsheet"):
        read_results(tmp_path / "results.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": []}\n{"images": []}\n', "is JSON Lines"),
        ('{"images": [], "images": [1]}', "key images is given to both"),
        ('{"categories": [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]}', "category id 1"),
        ('{"categories": [{"id": 1, "name": " "}]}', "a category has no name"),
    ],
)
def test_a_coco_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "boxes.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_coco([tmp_path / "boxes.json"], [])


def test_each_set_that_a_folder_passes_over_is_mentioned(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.csv", "b.txt", "more/c.csv", "README.txt"):
        (tmp_path / name).write_text(HEADER + "0.png,a,b,\n")
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(b""))
    found, warnings = read_files([tmp_path])
    assert [one.stem for one in found] == ["a"]
    assert [
        name in warning for name, warning in zip(("b.txt", "d.csv", "more"), warnings, strict=True)
    ] == [True] * 3


def test_nothing_that_is_derived_denies_a_mug_where_a_red_mug_is_boxed():
    names = ["red-mug", "blue-mug", "mug", "mugs", "fork"]
    scenes = {
        f"{n}.jpg": Scene([Box(f"{n}.jpg", 0, 0, 1, 1, name) for name in ("red-mug", "fork")])
        for n in range(30)
    }
    scenes |= {name: Scene([Box(name, 0, 0, 1, 1, name)]) for name in names}
    scenes["0.jpg"].captions = ["a fork"]
    coco = Coco(scenes, dict.fromkeys(names, ""))
    assert possible_swaps(scenes, coco.supercategories, seed=0)["foil"].to_list() == ["a blue-mug"]
    asked = _derive(coco, DataSettings.model_construct(), "vqa")
    denied = {item.text for item in asked if item.target == "no" and item.photo.endswith(".jpg")}
    assert denied == {"Is there a blue-mug?"}


def test_a_filter_that_leaves_nothing_is_named(tmp_path, monkeypatch):
    official.write_paper_data(tmp_path)
    monkeypatch.setattr("hubspoke.training.foil_filter.filter_swaps", lambda swaps, seed: swaps[:0])
    data = {"images": tmp_path, "instances": list(tmp_path.glob("annotations/instances*"))}
    with pytest.raises(InputError, match=r"set data\.foil\.filter = false"):
        prepare(read_study({"data": data, "hubs": {"paper": {"tasks": []}}}))
