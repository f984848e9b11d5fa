"""A study and an audit of each kind of model give again the numbers stored beside this file."""

import json
import re

import polars as pl
import pytest

from frozen_runs import FROZEN, RUNS, numbers_of

LABELS = ["analysis", "model", "versus", "dataset", "condition", "metric", "step", "seed"]
NUMBERS = ["value", "low", "high", "n", "p", "paper"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=RUNS)
def recomputed(request, tmp_path_factory):
    return request.param, RUNS[request.param](tmp_path_factory.mktemp(request.param))


def moved(name, tolerance):
    now, then = pl.col(name), pl.col(f"{name}_frozen")
    is_near = (now - then).abs() <= tolerance * (1 + then.abs())
    return ~is_near.fill_null(now.is_null() & then.is_null())


def test_the_results_are_the_frozen_ones_row_for_row(recomputed):
    """On another CPU, float32 may tip a near tie. A few rows may then move, by one item."""
    job, run = recomputed
    found, frozen = numbers_of(run), pl.read_parquet(FROZEN / f"{job}.parquet")
    assert frozen.height > 150
    assert set(found.select(LABELS).rows()) == set(frozen.select(LABELS).rows())
    both = found.join(frozen, LABELS, suffix="_frozen", nulls_equal=True, validate="1:1")
    tipped = both.filter(pl.any_horizontal(moved(name, 1e-4) for name in NUMBERS))
    assert tipped.height <= frozen.height // 200, tipped.rows()
    bounds = (moved(name, 0.02) for name in ("low", "high", "p"))
    assert tipped.filter(pl.any_horizontal(moved("value", 1e-3), moved("n", 0), *bounds)).is_empty()


def test_the_verdicts_and_warnings_are_the_frozen_ones(recomputed):
    """A number in a sentence may be rounded the other way, and the other test holds it."""
    job, run = recomputed
    frozen = json.loads((FROZEN / f"{job}.json").read_text())

    def texts(verdicts, warnings):
        return [*(" | ".join(map(str, row)) for row in verdicts), *warnings]

    number = re.compile(r"[+-]?\d[\d,]*(?:\.\d+)?")
    for now, then in zip(texts(run.verdicts.rows(), run.warnings), texts(**frozen), strict=True):
        assert number.split(now) == number.split(then)
        for ours, stored in zip(number.findall(now), number.findall(then), strict=True):
            last_digit = 10 ** -len(stored.partition(".")[2])
            values = [float(text.replace(",", "")) for text in (ours, stored)]
            assert abs(values[0] - values[1]) < 1.5 * last_digit, now
