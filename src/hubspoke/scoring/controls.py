"""A model's logits on a benchmark under each control, within a budget."""

from dataclasses import dataclass

import numpy as np

from hubspoke.files import stream
from hubspoke.measures.interventions import (
    Logits,
    additive_projection,
    one_of_each,
    rows_of_other_photos,
)
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.runs.names import ADDITIVE, SHUFFLED_IMAGE, SHUFFLED_TEXT

_FEWEST_CLUSTERS = 3


@dataclass(frozen=True)
class Budget:
    references: int
    """The photos that the additive projection averages over."""
    items: int | None = None
    """The most items of a benchmark that get the controls."""


def controlled_logits(
    logits: Logits, shape: Shape, rows: Integers, budget: Budget, *, seed: int
) -> dict[str, Floats]:
    """(read-outs, rows) for each control, with NaN on the rows that the budget leaves out.

    `rows` are the benchmark's, as `logits` numbers them. A seed gives all models the same draws.
    """
    chosen = np.ones(len(rows), bool)
    if budget.items:
        chosen = shape.sample(budget.items, np.random.default_rng(stream("sample")))
    own = rows[chosen]

    def within_sample(photos: Integers, texts: Integers) -> Floats:
        return logits(own[photos], own[texts])

    found = {}
    controls = _controls(within_sample, shape.subset(chosen), budget.references, seed)
    for control, values in controls.items():
        found[control] = np.full((len(values), len(rows)), np.nan)
        found[control][:, chosen] = values
    return found


def _controls(logits: Logits, shape: Shape, references: int, seed: int) -> dict[str, Floats]:
    clusters = shape.clusters
    if len(set(clusters)) < _FEWEST_CLUSTERS:
        return {}
    rng, rows = np.random.default_rng(stream("controls", seed)), np.arange(len(clusters))
    photos, texts = (rows_of_other_photos(clusters, rng)[leaders] for leaders in shape.leaders())
    chosen = one_of_each(clusters, references, rng)
    return {
        SHUFFLED_IMAGE: logits(photos, rows),
        SHUFFLED_TEXT: logits(rows, texts),
        ADDITIVE: additive_projection(logits, clusters, chosen),
    }
