"""The score for each foiled word, and for each group of a user's table."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.table import Columns, Table, count, number
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.shapes.foils import Pairs, shape_of
from hubspoke.measures.shapes.shape import JUDGED_TEXTS, Shape
from hubspoke.measures.spaces import Floats
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.needs import PredictionKey

_PARTS = {"word": "foiled word", "group": "group", "subgroup": "subgroup"}
_MOST_PARTS = 100


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for benchmark, column in itertools.product(outputs.items.judged, _PARTS):
        if (cells := benchmark.rows.get_column(column, default=None)) is None:
            continue
        counts = cells.drop_nulls().value_counts(name="rows")
        for part in counts.sort("rows", column, descending=[True, False])[column][:_MOST_PARTS]:
            rows = (cells == part).fill_null(False).to_numpy()
            label = Row(f"foil_by_{column}", dataset=benchmark.name, condition=part)
            shape, items = benchmark.shape.subset(rows), benchmark.shape.item_of_rows()
            has_whole_items = not np.isin(items[rows & (items >= 0)], items[~rows]).any()
            has_whole_items &= (
                column != "word" and (items[rows & benchmark.shape.main_rows] >= 0).all()
            )
            for card in (card for card in outputs.cards.models if card.takes(benchmark.name)):
                logits = outputs.predictions[PredictionKey(card.name, benchmark.name)][:, rows]
                scores = _plain_scores(shape, logits) if shape.asks in JUDGED_TEXTS else {}
                if has_whole_items:
                    scores |= shape.official_scores(logits)
                for metric, score in scores.items():
                    if card.has_threshold_on(shape) or metric not in shape.thresholded:
                        yield from score_rows(label._replace(model=card.name, metric=metric), score)


def _plain_scores(part: Shape, logits: Floats) -> dict[str, Estimate]:
    shape = shape_of(part.foiled, part.clusters, part.pair)
    if isinstance(shape, Pairs):
        return {"pairwise_accuracy": shape.pairwise_accuracy(logits)}
    return {"accuracy": shape.accuracy(logits)}


def _table(run: RunResults, part: str) -> Table:
    columns: Columns = {"n": ({}, count)}
    for card in run.cards.models:
        if card.role != "untrained":
            columns[card.name] = {"model": card.name}, partial(number, digits=0)
    keys = ("condition", "metric") if run.is_study else ("dataset", "condition", "metric")
    header, body = run.pivot(run.results.all(f"foil_by_{part}"), keys, columns)
    header[keys.index("condition")] = part
    reading = "Up to 100, the most frequent first. Intervals are not corrected for their number."
    return Table(f"by_{part}", f"Scores by {_PARTS[part]}, %", reading, header, body, folded=True)


ANALYSIS = Analysis(
    "breakdown",
    labels=Labels(tuple(f"foil_by_{part}" for part in _PARTS)),
    measure=_measure,
    show=lambda run: [_table(run, part) for part in _PARTS],
)
