"""Each benchmark's own metrics, as its authors define them."""

from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Cell, Columns, Number, Table, number
from hubspoke.measures.shapes.ranked import AllPositives
from hubspoke.measures.spaces import Integers
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row

_TEXT_ONLY = "text_only_accuracy"


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    for benchmark, _, rows in _triplets(items) if card.is_judged else ():
        yield Query(f"{_TEXT_ONLY}/{benchmark}", "vectors", rows.ravel(), rows.ravel())


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """Yields SugarCrepe++'s text-only score. `scores.py` has the metrics that need only logits."""
    for benchmark, shape, rows in _triplets(outputs.items):
        for card in outputs.cards.judged:
            answer = outputs.answer(card.name, f"{_TEXT_ONLY}/{benchmark}")
            if (vectors := answer.get("language")) is None:
                continue
            first, second, foil = vectors.reshape(len(rows), 3, -1).transpose(1, 0, 2)
            alike, *unlike = (
                (a * b).sum(axis=1) for a, b in ((first, second), (first, foil), (second, foil))
            )
            label = Row("foil", model=card.name, dataset=benchmark, metric=_TEXT_ONLY)
            yield from score_rows(label, shape.share_of_items(alike > np.maximum(*unlike)))


def _triplets(items: Items) -> Iterator[tuple[str, AllPositives, Integers]]:
    """Each set whose items have two true captions and a foil, with their rows in that order."""
    for benchmark in items.judged:
        if isinstance(shape := benchmark.shape, AllPositives) and shape.has_triplets:
            yield benchmark.name, shape, items.rows_of(benchmark.name)[shape.triplets]


def official_table(run: RunResults) -> Table:
    chance = {
        (benchmark.name, metric): level
        for benchmark in run.cards.judged_sets
        for metric, level in benchmark.official.items()
    }
    chance |= {
        (mean.name, mean.metric): mean.chance
        for mean in run.cards.averages
        if mean.metric in mean.sets[0].official
    }
    scores = run.results.all("foil", condition=None)
    rows = [row for row in scores if (row.dataset, row.metric) in chance]
    columns: Columns = {card.name: ({"model": card.name}, number) for card in run.cards.models}
    header, lines = run.pivot(rows, ("dataset", "metric"), columns)
    by_labels = {(line[0], line[1]): line[2:] for line in lines}
    body: list[list[Cell]] = [
        [name, METRIC_TITLES[metric], Number("" if level is None else f"{100 * level:.1f}"), *cells]
        for (name, metric), level in chance.items()
        if (cells := by_labels.get((name, metric)))
    ]
    reading = (
        "These are the figures to quote. A tie never wins in them, and a model with a taste for "
        "one caption or photo can be far below chance. A model with no threshold has no accuracy."
    )
    header.insert(2, "chance")
    return Table("official", "Each benchmark's own metrics, %", reading, header, body)


ANALYSIS = Analysis(
    "official",
    labels=Labels(("foil",), metrics=tuple(METRIC_TITLES)),
    needs=_needs,
    measure=_measure,
    show=lambda run: [official_table(run)],
)
