"""A study and an audit are computed again, and give the numbers stored beside this file."""

import json
import re

import polars as pl
import pytest

from frozen_runs import FROZEN, RUNS

LABELS = ["analysis", "model", "versus", "dataset", "condition", "metric", "step", "seed"]
NUMBERS = ["value", "low", "high", "n", "p", "paper"]


@pytest.fixture(scope="module", params=RUNS)
def recomputed(request, tmp_path_factory):
    return request.param, RUNS[request.param](tmp_path_factory.mktemp(request.param))


def moved(name):
    now, then = pl.col(name), pl.col(f"{name}_frozen")
    is_near = (now - then).abs() <= 1e-4 * (1 + then.abs())
    return ~is_near.fill_null(now.is_null() & then.is_null())


def test_the_results_are_the_frozen_ones(recomputed):
    """On another CPU float32 sums differ, and may tip a near tie. So a few rows may move."""
    job, run = recomputed
    frozen = pl.read_parquet(FROZEN / f"{job}.parquet")
    both = run.results.join(
        frozen, LABELS, "full", suffix="_frozen", nulls_equal=True, coalesce=True
    )
    both = both.with_columns(moved=pl.any_horizontal(map(moved, NUMBERS)))
    shares = both.group_by("analysis").agg(pl.mean("moved"))
    assert frozen.height > 250
    assert shares["moved"].max() <= (0.1 if job == "study" else 0), both.filter("moved")


def test_the_verdicts_and_warnings_are_the_frozen_ones(recomputed):
    job, run = recomputed
    frozen = json.loads((FROZEN / f"{job}.json").read_text())

    def texts(verdicts, warnings):
        found = sorted([*(" | ".join(map(str, row)) for row in verdicts), *warnings])
        return sorted(re.sub(r"[+-]?\d[\d.,]*", "N", t) for t in found) if job == "study" else found

    assert texts(run.verdicts.rows(), run.warnings) == texts(**frozen)
