"""Tables in shards are read whole or not at all, and the photos inside them are not held."""

import itertools
import pickle
import random
import tracemalloc

import datasets
import polars as pl
import pytest

from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.data.sets.load import load_sets
from hubspoke.data.sets.requested import read_foils
from hubspoke.data.sets.stowed import fetch
from hubspoke.errors import InputError

from lottery import embedded, picture, write

ROWS = [{"image": embedded(n), "caption": f"{n}", "foil": "b"} for n in range(12)]


def benchmarks(foils, limit=None):
    return load_sets(foils, limit=limit).items.judged


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("present", [(0,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
def test_a_folder_needs_every_shard_and_named_shards_are_scored_as_a_part(tmp_path, present, first):
    files = [write(ROWS[n::3], tmp_path / f"t-0000{first + n}-of-00003.parquet") for n in present]
    named = load_sets(files)
    assert named.items.judged[0].account.read == 4 * len(files)
    assert bool(named.warnings) == (len(files) < 3)
    if len(files) == 3:
        assert benchmarks(tmp_path)[0].account.read == 12
    else:
        with pytest.raises(InputError, match=f"has {len(files)} of the 3 shards of t"):
            load_sets(tmp_path)


@pytest.mark.parametrize("other", ["00000-of-00001", "00001-of-00002-ab12"])
def test_shards_of_two_versions_are_refused(tmp_path, other):
    for numbers in ("00000-of-00002", "00001-of-00002", other):
        write(ROWS, tmp_path / f"t-{numbers}.parquet")
    with pytest.raises(InputError, match="two versions"):
        load_sets(tmp_path)


def test_sets_of_one_stem_are_named_for_the_folders_that_differ(tmp_path):
    rows = [{"image": embedded(0), "true_caption": "a", "false_caption": "b"}]
    folders = [tmp_path / "relation", tmp_path / "attribution"]
    for folder, n in itertools.product(folders, (0, 1)):
        write(rows, folder / f"data/test-0000{n}-of-00002.parquet")
    assert [(found.name, found.family) for found in benchmarks(folders)] == [
        ("relation/test", "ARO in relation"),
        ("attribution/test", "ARO in attribution"),
    ]


def test_a_file_that_was_cut_short_is_called_that(tmp_path):
    file = write(ROWS, tmp_path / "t.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="download it again"):
        load_sets(file)


@pytest.mark.parametrize("table", [None, pl.LazyFrame, datasets.Dataset.from_list])
def test_each_row_opens_its_own_photo_in_any_order_and_in_another_process(tmp_path, table):
    foils = table(ROWS) if table else write(ROWS, tmp_path / "t.parquet")
    (benchmark,) = benchmarks(foils, limit=8)
    rows = benchmark.rows.filter(foiled=False).select("photo", "caption").rows()
    for name, number in random.Random(0).sample(rows, 8):
        photo = benchmark.photos[name]
        copy = pickle.loads(pickle.dumps(photo))
        assert photo.open().tobytes() == copy.open().tobytes() == picture(int(number)).tobytes()
        assert photo.digest == copy.digest


def test_a_photo_is_never_taken_from_a_table_that_has_changed(tmp_path):
    file = write(ROWS[:4], tmp_path / "t.parquet")
    (early,) = read_foils(file, {}, has_images=False).sets
    (benchmark,) = benchmarks(file)
    write(ROWS[4:8], file)
    with pytest.raises(InputError, match="changed while it was read"):
        fetch(early.given.values())
    shown = {photo.open().tobytes() for photo in benchmark.photos.values()}
    assert shown == {picture(n).tobytes() for n in range(4)}


@pytest.mark.slow
def test_the_bytes_of_a_tables_photos_are_not_held(tmp_path):
    rng = random.Random(0)
    rows = [ROWS[0] | {"image": embedded(0)["bytes"] + rng.randbytes(10**5)} for _ in range(200)]
    file = write(rows, tmp_path / "t.parquet")
    benchmarks(write(ROWS, tmp_path / "imports.parquet"))
    tracemalloc.start()
    (benchmark,) = benchmarks(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(benchmark.photos) == 200
    assert peak < file.stat().st_size / 3


def test_a_study_is_told_that_its_table_is_one_shard_of_several(tmp_path):
    rows = [{"image": "a.png", "caption": "a", "foil": "b"}]
    _, warnings = read_foil_table(write(rows, tmp_path / "t-00000-of-00002.parquet"))
    assert warnings == ["Only 1 of the 2 shards of t were named and read."]
