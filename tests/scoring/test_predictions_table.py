import polars as pl
from pyarrow import parquet

import hubspoke
from hubspoke.scoring import predictions_table

import planted
from frozen_runs import NoisyScorer


def test_a_table_that_is_written_in_many_parts_is_the_same_table(tmp_path, monkeypatch):
    rows = planted.animal_rows(tmp_path, 12)
    options = {"foils": {"a": rows, "b": rows[4:]}, "images": tmp_path, "no_inside": True}

    def stored(name):
        with planted.no_report():
            run = hubspoke.audit({"m": NoisyScorer()}, **options, controls=10, out=tmp_path / name)
        file = run.folder / "predictions.parquet"
        return pl.read_parquet(file), parquet.read_metadata(file).num_row_groups

    whole, one = stored("whole")
    monkeypatch.setattr(predictions_table, "_ROWS_IN_A_PART", 50)
    pieced, many = stored("pieced")
    assert one == 1 < many
    assert pieced.equals(whole)
    plain = whole.filter(model="m", dataset="b").filter(pl.col("condition").is_null())
    assert plain["row"].to_list() == list(range(2 * len(rows[4:])))
    assert set(plain.filter(foiled=True)["caption"]) == {row["foil"] for row in rows[4:]}
