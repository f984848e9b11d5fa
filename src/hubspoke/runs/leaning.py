"""Finds where a model that answers yes or no prefers one answer, whatever the truth."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from hubspoke.runs.cards import Cards
from hubspoke.runs.results import Row

# A smaller gap between the accuracies on the two answers costs only a point or two of accuracy.
_LEAST_GAP = 0.25
_METRICS = "original_accuracy", "foiled_accuracy", "accuracy", "auroc"


class Lean(NamedTuple):
    model: str
    dataset: str
    answer: str
    """The answer that it prefers, "yes" or "no". To a caption, "yes" says that it is true."""
    where_yes: Row
    """Its accuracy on the items whose right answer is yes."""
    where_no: Row
    accuracy: Row
    auroc: Row


def find_leans(
    scores: Iterable[Row], cards: Cards, identities: Mapping[str, Any]
) -> Iterator[Lean]:
    """Yields each model and set on which one answer is clearly right far more often.

    `scores` are the plain summary rows, and `identities` the manifest's `models`. On a set of
    pairs no verdict uses a threshold, so only a model that was asked for a yes or a no counts.
    """
    rows = {(row.model, row.dataset, row.metric): row for row in scores if row.low is not None}
    for card in cards.judged:
        is_asked = identities.get(card.name, {}).get("scoring") == "yes_no"
        for benchmark in cards.judged_sets:
            if benchmark.is_paired and benchmark.asks == "caption" and not is_asked:
                continue
            labels = [(card.name, benchmark.name, metric) for metric in _METRICS]
            if not all(label in rows for label in labels):
                continue
            where_yes, where_no, *overall = (rows[label] for label in labels)
            for answer, more, less in (("yes", where_yes, where_no), ("no", where_no, where_yes)):
                is_clear = (more.low or 0) > (less.high or 0)
                if is_clear and (more.value or 0) - (less.value or 0) >= _LEAST_GAP:
                    yield Lean(card.name, benchmark.name, answer, where_yes, where_no, *overall)
