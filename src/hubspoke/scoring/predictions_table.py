"""The table of `predictions.parquet`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hubspoke.data.asking import LETTERS
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.shapes.shape import WITH_FOILS
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.runs.cards import Cards
from hubspoke.scoring.needs import PredictionKey, Predictions

_ROWS_IN_A_PART = 200_000
_LABELS = dict.fromkeys(PredictionKey._fields, pl.String()) | {"seed": pl.Int64()}
_COLUMNS = (*_LABELS, "photo", "pair", "caption", "foiled", "logit", "item", "group", "id", "score")


class _Scored(NamedTuple):
    """The logits that one seed of a model has, on one set and under one condition."""

    labels: tuple[object, ...]
    rows: Integers
    """Their places among the items."""
    logits: Floats
    threshold: float


def table_in_parts(predictions: Predictions, items: Items, cards: Cards) -> Iterator[pl.DataFrame]:
    """A row for each model, seed, condition and caption that has a logit."""
    described = pl.concat(map(_described, items.benchmarks.values()), how="diagonal")
    waiting, size = list[_Scored](), 0
    for scored in _each_scored(predictions, items, cards):
        if size >= _ROWS_IN_A_PART:
            yield _part(waiting, described)
            waiting, size = [], 0
        waiting.append(scored)
        size += len(scored.rows)
    yield _part(waiting, described)


def _each_scored(predictions: Predictions, items: Items, cards: Cards) -> Iterator[_Scored]:
    for key, by_seed in predictions.items():
        card, rows = cards.model(key.model), items.rows_of(key.dataset)
        threshold = card.threshold if items.benchmarks[key.dataset].shape.asks in WITH_FOILS else 0
        for seed, logits in zip(card.seeds or [None], by_seed, strict=True):
            is_known = ~np.isnan(logits)
            yield _Scored((*key, seed), rows[is_known], logits[is_known], threshold)


def _part(scored: Sequence[_Scored], described: pl.DataFrame) -> pl.DataFrame:
    labels = pl.DataFrame([each.labels for each in scored], _LABELS, orient="row")
    owners = np.repeat(np.arange(len(scored)), [len(each.rows) for each in scored])
    columns = itertools.chain(
        labels[owners],
        described[np.concatenate([each.rows for each in scored])],
        [
            pl.Series("logit", np.concatenate([each.logits for each in scored])),
            pl.Series("score", np.concatenate([each.threshold - each.logits for each in scored])),
        ],
    )
    return pl.DataFrame(list(columns)).select(*_COLUMNS, "row", "^(rotation|letter)$")


def _described(benchmark: Benchmark) -> pl.DataFrame:
    """Returns a benchmark's rows with their item's number and id. Derived foils have no id."""
    rows = benchmark.rows
    item = pl.Series(benchmark.shape.item_of_rows(), dtype=pl.Int64).replace(-1, None)
    ids = rows["id"] if "id" in rows.columns else pl.lit(None, pl.String)
    if "letter" in rows.columns:
        item = rows["question"]
        rows = rows.with_columns(pl.col("letter").replace_strict(dict(enumerate(LETTERS))))
    return rows.select(
        *("photo", "pair", "caption", "foiled", "group", "^(rotation|letter)$"),
        item=item,
        id=ids,
        row=pl.int_range(pl.len(), dtype=pl.Int64),
    )
