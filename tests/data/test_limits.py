import gzip

import numpy as np
import polars as pl
import pytest

from hubspoke.data.coco import read_coco
from hubspoke.data.guesswhat import read_guesswhat
from hubspoke.data.reading import MOST_BYTES
from hubspoke.data.sets import source
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.errors import InputError
from hubspoke.spokes.precomputed import load_vectors


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="the limit for a COCO instances file is 4 GB"):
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


def test_a_parquet_file_of_too_many_rows_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_MOST_ROWS", 2)
    pl.DataFrame({"image": ["a"] * 3}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="3 rows, over the limit of 2"):
        read_foil_table(tmp_path / "a.parquet")


def test_an_array_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.save(tmp_path / "a.npy", np.array([[Payload()]]))
    with pytest.raises(InputError, match=r"a\.npy"):
        load_vectors(tmp_path / "a.npy")
    assert not (tmp_path / "ran").exists()
