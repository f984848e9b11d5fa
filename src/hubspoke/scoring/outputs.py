"""Scores a model on every benchmark, plain and under the controls."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hubspoke.analyses.core.model_outputs import Predictions, PredictionKey
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.scoring.controls import Budget, controlled_logits
from hubspoke.files import digest
from hubspoke.measures.interventions import Logits
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.thresholds import shifted
from hubspoke.models.cuts import first_alike
from hubspoke.models.model import Bound, Model
from hubspoke.runs.cards import Cards, ModelCard
from hubspoke.runs.names import RETRAINED, converged
from hubspoke.cache.stages import Arrays, cached_arrays, frame_digest
from hubspoke.cache.keys import output_key
from hubspoke.cache.store import Work

_VERSION = 5
_PLAIN = ""


@dataclass(frozen=True)
class Entrant:
    """A model to evaluate."""

    card: ModelCard
    models: Sequence[Model]
    """One for each of its seeds, or one if it has none or its read-outs stand for them."""
    budget: Budget | None = None
    """With none, it gets no controls."""
    retrained_on: str | None = None
    """Set for a second training of a model, which is scored only on the benchmark of that name."""


def items_key(items: Items) -> str:
    """Identifies the benchmarks' rows and photos."""
    sets = [
        (own.name, own.role, type(own.shape).__name__, frame_digest(own.rows))
        for own in items.benchmarks.values()
    ]
    return digest(sets, [photo.digest for photo in items.photos], items.photo_of.tolist())


def predict(entrant: Entrant, items: Items, key: str) -> tuple[Predictions, list[Bound]]:
    """Its predictions, and its models on the items. `key` is that of the items."""
    by_seed, bound = [], []
    budget = entrant.budget and asdict(entrant.budget)
    for model, seed in zip(entrant.models, entrant.card.seeds or [0], strict=False):
        bound.append(model.on(items))
        run = partial(_logits, partial(_ask, entrant, items, seed), model, bound[-1], items)
        entry = output_key({}, _VERSION, model.key, key, budget, entrant.retrained_on, seed)
        by_seed.append(cached_arrays("logits", entry, run) if model.key else run())
        bound[-1].release()
    predictions = {}
    for dataset in items.benchmarks:
        # The cache keeps no order, so the conditions are put in that of their names.
        for name in sorted(by_seed[0]):
            condition, _, own = name.partition("/")
            if own == dataset:
                scored = PredictionKey(entrant.card.name, dataset, condition or None)
                predictions[scored] = np.vstack([own[name] for own in by_seed], dtype=np.float64)
    return predictions, bound


def _ask(entrant: Entrant, items: Items, seed: int, logits: Logits) -> Arrays:
    """The logits for each "CONDITION/BENCHMARK"."""
    if dataset := entrant.retrained_on:
        rows = items.rows_of(dataset)
        return {f"{RETRAINED}/{dataset}": logits(rows, rows)[0]}
    found: Arrays = {}
    for dataset, benchmark in items.benchmarks.items():
        rows = items.rows_of(dataset)
        conditions = {_PLAIN: logits(rows, rows)}
        if entrant.budget and benchmark.role == "judged":
            conditions |= controlled_logits(
                logits, benchmark.shape, rows, entrant.budget, seed=seed
            )
        for condition, read_outs in conditions.items():
            if entrant.card.is_frozen:
                found[f"{converged(condition)}/{dataset}"], read_outs = read_outs[1], read_outs[0]
            found[f"{condition}/{dataset}"] = read_outs
    return found


def _logits(ask: Callable[[Logits], Arrays], model: Model, bound: Bound, items: Items) -> Arrays:
    """The threshold is added last, so that it rounds nothing that a control computes with."""
    alike = first_alike(model, items)

    def logits(photos: Integers, texts: Integers) -> Floats:
        return bound.unshifted_logits(photos, alike[texts])

    found: dict[str, Any] = _all_at_once(ask, logits) if model.is_costly else ask(logits)
    if not model.threshold:
        return found
    return {name: shifted(values, model.threshold) for name, values in found.items()}


def _all_at_once(ask: Callable[[Logits], Arrays], logits: Logits) -> Arrays:
    """Collects every pairing that is needed, then scores them in one call, photo by photo."""
    asked = _asked(ask)
    ends = np.cumsum([pairings.shape[1] for pairings in asked])
    answers = iter(np.split(logits(*np.hstack(asked)), ends, axis=1))
    return ask(lambda photos, texts: next(answers))


def _asked(ask: Callable[[Logits], Arrays]) -> list[Integers]:
    """The (2, pairings) rows of each call that it makes."""
    asked = []

    def note(photos: Integers, texts: Integers) -> Floats:
        asked.append(np.stack([photos, texts]))
        return np.zeros((1, len(photos)))

    ask(note)
    return asked


def work_of(entrant: Entrant, items: Items) -> Sequence[Work[Any]]:
    """What an audited model will encode, with its controls."""
    (model,) = entrant.models
    # Only a costly model's work depends on the controls, and theirs are millions of pairings.
    own = entrant if model.is_costly else replace(entrant, budget=None)
    photos, texts = np.hstack(_asked(partial(_ask, own, items, 0)))
    return model.work(items, photos, first_alike(model, items)[texts] if model.is_costly else texts)


def as_table(predictions: Predictions, items: Items, cards: Cards) -> pl.LazyFrame:
    """A row for each model, seed, condition and caption that has a logit."""
    parts, described = [], {name: _described(own) for name, own in items.benchmarks.items()}
    for key, logits in predictions.items():
        labels = [pl.lit(label, pl.String).alias(name) for name, label in key._asdict().items()]
        rows = described[key.dataset]
        for seed, own in zip(cards.model(key.model).seeds or [None], logits, strict=True):
            part = rows.select(
                *labels,
                pl.lit(seed, pl.Int64).alias("seed"),
                *("photo", "pair", "caption", "foiled"),
                pl.Series("logit", own),
                *("item", "group", "id"),
            )
            parts.append(part.drop_nans("logit"))
    return pl.concat(parts)


def _described(benchmark: Benchmark) -> pl.LazyFrame:
    """Its rows, each with its item's number. Derived foils have no id."""
    rows = benchmark.rows
    item = pl.Series(benchmark.shape.item_of_rows(), dtype=pl.Int64).replace(-1, None)
    ids = rows["id"] if "id" in rows.columns else pl.lit(None, pl.String)
    return rows.with_columns(item=item, id=ids).lazy()
