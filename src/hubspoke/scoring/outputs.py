"""Reads what a plan asked for from the models' stores, once its work is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hubspoke.cache.keys import output_key
from hubspoke.cache.stages import Arrays, cached_arrays
from hubspoke.data.benchmark import Items
from hubspoke.measures.interventions import Pairings
from hubspoke.measures.shapes.shape import WITH_FOILS
from hubspoke.measures.spaces import Floats
from hubspoke.measures.thresholds import shifted
from hubspoke.models.model import Model
from hubspoke.progress import progress
from hubspoke.queries.query import Answer, Query
from hubspoke.runs.explanations import Explanation
from hubspoke.runs.names import converged
from hubspoke.scoring.missing import MissingScoresError, require_scores
from hubspoke.scoring.needs import Answers, PredictionKey, Predictions
from hubspoke.scoring.occlusion import explain
from hubspoke.scoring.plan import ScoringPlan, Step

_VERSION = 8


@dataclass(frozen=True)
class Outputs:
    predictions: Predictions
    answers: Answers
    explanations: Sequence[Explanation]


def read_outputs(plan: ScoringPlan) -> Outputs:
    """Raises `MissingScoresError` if a model gave no score for some pairings."""
    by_seed: dict[PredictionKey, list[Floats]] = {}
    answers: dict[tuple[str, str], list[Callable[[], Answer]]] = {}
    explanations = []
    with progress("Scores and controls", len(plan.steps)) as advance:
        for step in plan.steps:
            name = step.entry.card.name
            for key, logits in _predictions(step, plan.items_key):
                by_seed.setdefault(key, []).append(logits)
            asked = [(step.items, step.as_asked(query)) for query in step.queries]
            for items, query in (*asked, *step.side_tests):
                answer = partial(_answer, step.model, items, query)
                answers.setdefault((name, query.name), []).append(answer)
            explanations += [explain(name, step.model, each) for each in step.entry.subjects]
            step.model.close()
            advance(1)
    predictions = {key: np.vstack(logits, dtype=np.float64) for key, logits in by_seed.items()}
    return Outputs(predictions, answers, explanations)


def read_predictions(plan: ScoringPlan) -> Predictions:
    """The predictions alone, of a plan with one step for each model. It closes no model."""
    return {
        key: np.vstack([logits], dtype=np.float64)
        for step in plan.steps
        for key, logits in _predictions(step, plan.items_key)
    }


def _answer(model: Model, items: Items, query: Query) -> Answer:
    answer = model.compute(items, query)
    model.close()
    return answer


def _predictions(step: Step, items_key: str) -> Iterator[tuple[PredictionKey, Floats]]:
    card, key = step.entry.card, step.model.info.key
    asked = [(prediction.dataset, prediction.condition) for prediction in step.predictions]
    how = asked, card.budget and card.budget.model_dump(), step.seed, step.entry.has_photo
    entry = output_key({}, _VERSION, key, items_key, how)
    found = cached_arrays("logits", entry, partial(_logits, step)) if key else _logits(step)
    # The cache keeps no order, so the conditions are put in that of their names.
    named = [name.partition("/")[::2] for name in sorted(found)]
    for dataset in step.items.benchmarks:
        for condition in (condition for condition, of in named if of == dataset):
            logits = np.asarray(found[f"{condition}/{dataset}"], np.float64)
            yield PredictionKey(card.name, dataset, condition or None), logits


def _logits(step: Step) -> Arrays:
    """By "CONDITION/BENCHMARK". The threshold is added last, so that it rounds no control."""
    pairings = (each for prediction in step.predictions for each in prediction.pairings())
    score = _all_at_once if step.model.info.is_costly else _one_by_one
    scored, threshold = score(step, pairings), step.model.info.threshold
    found: Arrays = {}
    for prediction in step.predictions:
        logits, condition = prediction.combine(scored), prediction.condition
        if threshold and step.items.benchmarks[prediction.dataset].shape.asks in WITH_FOILS:
            logits = shifted(logits, threshold)
        if step.entry.card.is_frozen:  # Its read-outs are the paper's probe and the converged one.
            if step.entry.only is None:
                found[f"{converged(condition)}/{prediction.dataset}"] = logits[1]
            logits = logits[0]
        found[f"{condition or ''}/{prediction.dataset}"] = logits
    return found


def _one_by_one(step: Step, pairings: Iterator[Pairings]) -> Iterator[Floats]:
    for photos, texts in pairings:
        answer = step.model.compute(step.items, step.as_asked(Query("", "score", photos, texts)))
        try:
            require_scores(step.entry.card.name, answer, photos, texts)
        except MissingScoresError as missing:
            raise (missing if step.places is None else missing.at(step.places)) from None
        yield 0 - answer["score"]


def _all_at_once(step: Step, pairings: Iterator[Pairings]) -> Iterator[Floats]:
    """Reads every pairing in one call, so that no shard is opened twice."""
    listed = list(pairings)
    photos, texts = (np.concatenate(side) for side in zip(*listed, strict=True))
    (logits,) = _one_by_one(step, iter([(photos, texts)]))
    return iter(np.split(logits, np.cumsum([len(rows) for rows, _ in listed]), axis=1))
