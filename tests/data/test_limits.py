import gzip

import numpy as np
import pytest

from hubspoke.data import limits
from hubspoke.data.coco import read_coco
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.data.sets.load import load_sets
from hubspoke.data.tasks.guesswhat import read_guesswhat
from hubspoke.errors import InputError
from hubspoke.spokes.precomputed import load_vectors

from lottery import picture, write


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(InputError, match=r"the limit for a COCO instances file is 1\.2 GB"):
        read_coco([tmp_path / "a.json"], [])
    (tmp_path / "a.json").unlink()


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "a.json").write_text("[" * 10**6)
    with pytest.raises(InputError, match="nested too deeply"):
        read_coco([tmp_path / "a.json"], [])


def test_a_small_gzip_of_an_endless_line_is_refused(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b" " * 2 * 10**7, 1))
    with pytest.raises(InputError, match="line 1: past the limit"):
        read_guesswhat([tmp_path / "a.jsonl.gz"])


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "parquet"])
def test_a_table_of_too_many_rows_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MOST_ROWS", 2)
    rows = [{"image": "a.png", "caption": "a", "foil": "b"}] * 3
    assert len(read_foil_table(write(rows[:2], tmp_path / f"a.{suffix}"))[0]) == 4
    with pytest.raises(InputError, match="more than 2 rows"):
        read_foil_table(write(rows, tmp_path / f"a.{suffix}"))


def test_too_many_captions_are_refused_until_they_are_limited(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CAPTIONS", 5)
    rows = [{"image": picture(n), "caption": "a", "foil": "b"} for n in range(3)]
    with pytest.raises(InputError, match=r"6 captions to score, and the limit is 5\. Pass --limit"):
        load_sets(rows)
    assert len(load_sets(rows, limit=2).items.text_of) == 4


def test_a_cell_past_the_limit_of_csv_is_named_and_is_read_from_json_lines(tmp_path):
    rows = [{"image": "a.png", "caption": "a " * 70_000, "foil": "b"}]
    with pytest.raises(InputError, match=r"line 2: a cell has more than 131,072 .* JSON Lines"):
        read_foil_table(write(rows, tmp_path / "a.csv"))
    assert len(read_foil_table(write(rows, tmp_path / "a.jsonl"))[0]["caption"][0]) == 140_000


def test_an_array_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(tmp_path / "a.npy", np.array([[Payload()]]))
    with pytest.raises(InputError, match=r"a\.npy"):
        load_vectors(tmp_path / "a.npy")
    assert not (tmp_path / "ran").exists()
