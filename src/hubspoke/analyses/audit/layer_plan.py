"""The items on which a model is looked into. They are the same for models with one budget."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.data.benchmark import Items
from hubspoke.files import stream
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Integers
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.queries.query import Query
from hubspoke.runs.cards import LayerSettings, ModelCard
from hubspoke.scoring.needs import Needs

_FEWEST_COSTLY_ITEMS, _CHEAP_ITEMS = 50, 500
_MOST_FOILS = 20
"""Of one item. Each row of a sample has its states held at every layer."""
_COSTLY_SIDE, _CHEAP_SIDE, _CONTROLS_FOR_A_SIDE = 16, 48, 12
MOST_GRID_PHOTOS = 96


class Sample(NamedTuple):
    dataset: str
    shape: Shape
    rows: Integers
    others: Integers
    """For each row, a row with a photo of another cluster."""


def samples(items: Items, looking: LayerSettings) -> Iterator[Sample]:
    """One of each judged set that has enough photos for an interval."""
    for benchmark in items.judged:
        shape, most = benchmark.shape, max(looking.controls, _CHEAP_ITEMS)
        if looking.is_costly:
            controlled = min(looking.controls, len(shape.items))
            most = max(controlled // 2, min(controlled, _FEWEST_COSTLY_ITEMS))
        chosen = shape.sample(most, np.random.default_rng(stream("sample")))
        chosen &= shape.few_foils(_MOST_FOILS, np.random.default_rng(stream("few foils")))
        rows, own = items.rows_of(benchmark.name)[chosen], shape.subset(chosen)
        if len(set(own.clusters)) >= FEWEST_CLUSTERS:
            yield Sample(benchmark.name, own, rows, rows[_next(items.photo_of[rows], own.clusters)])


def grid_of(items: Items, looking: LayerSettings) -> tuple[Integers, Integers] | None:
    """The photo's row and the text's of each cell, for true captions of different photos.

    Questions are taken only if there are no captions, since a mix would pass for language's share.
    """
    sets = [own for own in items.judged if own.shape.asks == "caption"] or items.judged
    true = np.concatenate([items.rows_of(own.name)[~own.shape.foiled] for own in sets])
    names = [name for own in sets for name in own.rows.filter(~own.shape.foiled)["cluster"]]
    clusters, side = np.unique(names, return_inverse=True)[1], _grid_side(looking)
    rows = true[one_of_each(clusters, side, np.random.default_rng(stream("grid")))]
    if len(rows) < FEWEST_CLUSTERS:
        return None
    return np.repeat(rows, len(rows)), np.tile(rows, len(rows))


def controls_for_sample(looking: LayerSettings, items: int) -> int:
    """A value of --controls under which each sample has this many items, if its set has them."""
    if looking.is_costly:
        return items if items <= _FEWEST_COSTLY_ITEMS else 2 * items
    return items if items > _CHEAP_ITEMS else looking.controls


def controls_for_grid(looking: LayerSettings, side: int) -> int | None:
    """The same for a grid of this many photos. None if no grid is that large."""
    if side <= _grid_side(looking):
        return looking.controls
    return side * _CONTROLS_FOR_A_SIDE if side <= MOST_GRID_PHOTOS else None


def _grid_side(looking: LayerSettings) -> int:
    least = _COSTLY_SIDE if looking.is_costly else _CHEAP_SIDE
    return max(least, min(looking.controls // _CONTROLS_FOR_A_SIDE, MOST_GRID_PHOTOS))


def looked_into(outputs: ModelOutputs, *offers: str) -> Iterator[tuple[ModelCard, LayerSettings]]:
    """The models that are looked into, and offer one of these."""
    for card in outputs.cards.judged:
        if card.looking and card.looking.offers in offers:
            yield card, card.looking


def sample_queries(*offers: str) -> Needs:
    """Asks each model that offers one of these for its hidden states on each sample."""

    def needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
        if card.looking and card.looking.offers in offers:
            for dataset, _, rows, others in samples(items, card.looking):
                yield Query(f"layers/{dataset}", "layers", rows, rows, others)

    return needs


def states_of(outputs: ModelOutputs, model: str, sample: Sample) -> HiddenStates:
    return HiddenStates(**outputs.answer(model, f"layers/{sample.dataset}"))


def _next(photos: Integers, clusters: Integers) -> Integers:
    """For each row, a row of the next photo that is of another cluster.

    Photos are numbered by their digests, which is at random. A model takes them in that order, and
    so can keep each row's other photo for the next rows.
    """
    _, first, place = np.unique(photos, return_index=True, return_inverse=True)
    following = (place + 1) % len(first)
    for _ in first:
        if not (same := clusters[first[following]] == clusters).any():
            break
        following[same] = (following[same] + 1) % len(first)
    return np.asarray(first[following], np.int64)
