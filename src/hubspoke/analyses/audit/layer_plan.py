"""Picks the items whose hidden states are read. Models with the same settings get the same."""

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
from hubspoke.scoring.few_passes import first_items
from hubspoke.scoring.needs import Needs

_BRIEF_ITEMS, _FEWEST_COSTLY_ITEMS, _CHEAP_ITEMS = 25, 50, 500
_MOST_FOILS = 20
"""The most foils of one item, since each row of a sample holds its states at every layer."""
_COSTLY_SIDE, _CHEAP_SIDE, _CONTROLS_FOR_A_SIDE = 16, 48, 12
MOST_GRID_PHOTOS = 96


class Sample(NamedTuple):
    dataset: str
    shape: Shape
    rows: Integers
    others: Integers
    """For each row, a row with a photo of another cluster."""


def samples(items: Items, settings: LayerSettings) -> Iterator[Sample]:
    """Yields a sample of each judged set that has enough photos for an interval."""
    for benchmark in items.inspected:
        if settings.sets is not None and benchmark.name not in settings.sets:
            continue
        shape = benchmark.shape
        if settings.is_costly:
            chosen = first_items(benchmark, _costly_items(shape, settings))
        else:
            most = max(settings.controls, _CHEAP_ITEMS)
            chosen = shape.sample(most, np.random.default_rng(stream("sample")))
        chosen &= shape.few_foils(_MOST_FOILS, np.random.default_rng(stream("few foils")))
        rows, sampled = items.rows_of(benchmark.name)[chosen], shape.subset(chosen)
        if len(set(sampled.clusters)) >= FEWEST_CLUSTERS:
            yield Sample(
                benchmark.name,
                sampled,
                rows,
                rows[_rows_of_next_photos(items.photo_of[rows], sampled.clusters)],
            )


def _costly_items(shape: Shape, settings: LayerSettings) -> int:
    if settings.sets is not None:
        return _BRIEF_ITEMS
    controlled = min(settings.controls, len(shape.items))
    return max(controlled // 2, min(controlled, _FEWEST_COSTLY_ITEMS))


def grid_of(items: Items, settings: LayerSettings) -> tuple[Integers, Integers] | None:
    """Returns the photo's row and the text's row of each cell of a grid, or None if too small.

    The grid crosses true captions of different photos. Questions are taken only if there are no
    captions, since a mix of the two would pass for language's share.
    """
    captioned = [benchmark for benchmark in items.inspected if benchmark.shape.asks == "caption"]
    if not (sets := captioned or items.inspected):
        return None
    true = np.concatenate(
        [items.rows_of(benchmark.name)[~benchmark.shape.foiled] for benchmark in sets]
    )
    names = [
        name
        for benchmark in sets
        for name in benchmark.rows.filter(~benchmark.shape.foiled)["cluster"]
    ]
    clusters, side = np.unique(names, return_inverse=True)[1], _grid_side(settings)
    rows = true[one_of_each(clusters, side, np.random.default_rng(stream("grid")))]
    if len(rows) < FEWEST_CLUSTERS:
        return None
    return np.repeat(rows, len(rows)), np.tile(rows, len(rows))


def controls_for_sample(settings: LayerSettings, items: int) -> int:
    """A value of --controls under which each sample has this many items, if its set has them."""
    if settings.is_costly:
        return items if items <= _FEWEST_COSTLY_ITEMS else 2 * items
    return items if items > _CHEAP_ITEMS else settings.controls


def controls_for_grid(settings: LayerSettings, side: int) -> int | None:
    """Returns a value of --controls that gives a grid of `side` photos, or None if none does."""
    if side <= _grid_side(settings):
        return settings.controls
    return side * _CONTROLS_FOR_A_SIDE if side <= MOST_GRID_PHOTOS else None


def _grid_side(settings: LayerSettings) -> int:
    least = _COSTLY_SIDE if settings.is_costly else _CHEAP_SIDE
    return max(least, min(settings.controls // _CONTROLS_FOR_A_SIDE, MOST_GRID_PHOTOS))


def looked_into(outputs: ModelOutputs, *offers: str) -> Iterator[tuple[ModelCard, LayerSettings]]:
    """Yields each model that is looked into and has one of `offers`, with its settings."""
    for card in outputs.cards.judged:
        if card.looking and card.looking.offers in offers:
            yield card, card.looking


def sample_queries(*offers: str) -> Needs:
    """Returns the `needs` that ask each model with one of `offers` for its samples' states."""

    def needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
        if card.looking and card.looking.offers in offers:
            for dataset, _, rows, others in samples(items, card.looking):
                yield Query(f"layers/{dataset}", "layers", rows, rows, others)

    return needs


def states_of(outputs: ModelOutputs, model: str, sample: Sample) -> HiddenStates:
    return HiddenStates(**outputs.answer(model, f"layers/{sample.dataset}"))


def _rows_of_next_photos(photos: Integers, clusters: Integers) -> Integers:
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
