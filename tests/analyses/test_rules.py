import numpy as np
import pytest

from hubspoke.analyses.core.decision_rule import judge
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.study.learning import Curve, curves
from hubspoke.analyses.study.retrieval import retrieval
from hubspoke.data.records import Box, RetrievalItem, RetrievalSet
from hubspoke.measures.estimates import over_seeds
from hubspoke.measures.intervals import Margins
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.runs.results import Row, as_frame

import planted


@pytest.mark.parametrize(
    ("low", "high", "answer"),
    [
        (0.001, 0.08, "yes"),
        (-0.02, 0.02, "no"),
        (0.002, 0.006, "no"),
        (-0.08, -0.001, "no, worse"),
        (-0.001, 0.021, "cannot tell"),
        (-0.05, 0.01, "cannot tell"),
        (None, None, "cannot tell"),
    ],
)
def test_no_needs_an_interval_inside_the_margin(low, high, answer):
    assert judge(Row("difference", low=low, high=high), Margins(0.02)) == answer


def test_chance_is_the_mean_of_one_over_the_candidates_and_the_largest_box_is_a_baseline():
    boxes = tuple(Box("p", 0, 0, side, side, "dog") for side in (0.2, 0.9, 0.5, 0.1))
    items = [RetrievalItem("p", "", boxes[:2], 1), RetrievalItem("p", "", boxes, 2)]
    results = planted.summaries(
        as_frame(retrieval(RetrievalSet("referit", items, items), {}, {"p": "p"}, []))
    )
    assert [(row.model, row.metric, row.value) for row in results.all("retrieval")] == [
        ("chance", "p@1", 0.375),
        ("chance", "mean_rank", 2),
        ("candidates_only", "p@1", 0.5),
        ("candidates_only", "mean_rank", 1.5),
    ]


def test_the_epoch_needed_is_the_first_within_a_point_of_the_best():
    rows = np.arange(1000)
    truth = shape_of(rows % 2 == 1, rows, np.full(1000, -1))
    sign = np.where(truth.foiled, 1.0, -1.0)
    logits = np.stack(
        [[np.where(rows < right, sign, -sign)] for right in (600, 785, 795, 800, 700)]
    )
    curve = Curve(np.arange(1, 6), logits)
    results = planted.summaries(as_frame(curves("vqa", curve, curve, truth, [0])))
    assert results.one("transfer", metric="epochs_needed").value == 3


def test_a_correlations_interval_ends_at_one_however_far_apart_the_seeds_are():
    (row,) = score_rows(Row("rsa"), over_seeds(np.array([0.3, 0.6, 0.9]), 100))
    assert (row.low, row.high) == (pytest.approx(0.6 - 4.3027 * 0.3 / 3**0.5, abs=1e-4), 1)
