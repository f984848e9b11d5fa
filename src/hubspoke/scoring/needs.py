"""What an analysis can ask for, and the keys that it reads the answers by."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hubspoke.data.benchmark import Items
from hubspoke.measures.interventions import Pairings
from hubspoke.measures.spaces import Floats
from hubspoke.queries.query import Answer, Query
from hubspoke.runs.cards import ModelCard


@dataclass(frozen=True)
class Prediction:
    """A logit for each row of a benchmark, which is made from the logits of some pairings.

    The pairings are made only when they are scored: a dual encoder's controls have millions.
    """

    dataset: str
    condition: str | None
    pairings: Callable[[], Iterable[Pairings]]
    combine: Callable[[Iterator[Floats]], Floats] = next
    """From the (read-outs, pairings) logits of each of those, to (read-outs, rows)."""


class SideTest(NamedTuple):
    """A query on a small benchmark of an analysis's own, which only this model is given."""

    items: Items
    query: Query


Need = Prediction | Query | SideTest
Needs = Callable[[Items, ModelCard, int], Iterable[Need]]
"""What is needed of a model on some items. The number is its seed, for random draws."""


class PredictionKey(NamedTuple):
    model: str
    dataset: str
    condition: str | None = None


Predictions = Mapping[PredictionKey, Floats]
"""(seeds, rows) logits, where higher says "foil" and 0 is the threshold if there is one.

A model with no seeds has one line. NaN is a row outside a control's sample, and nothing else.
"""
Answers = Mapping[tuple[str, str], Sequence[Callable[[], Answer]]]
"""By model and query, and for each seed. Each is read from the store when it is called."""


def plain_prediction(items: Items, dataset: str, condition: str | None = None) -> Prediction:
    """Each row's own photo with its own text."""
    rows = items.rows_of(dataset)
    return Prediction(dataset, condition, lambda: [(rows, rows)])
