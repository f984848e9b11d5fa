"""Picks the items that a report shows, at random, and counts each outcome. It shows one seed."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.outcomes import flips, outcomes
from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.data.asking import yes_no_request
from hubspoke.data.images.names import portable_name
from hubspoke.data.images.photo import Edges
from hubspoke.data.records import Box, RetrievalSet, by_photo
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.neighbours import nearest, useful_ks
from hubspoke.measures.shapes.shape import IN_GALLERIES, NEED_ANSWERS, Asks
from hubspoke.measures.spaces import Floats
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.examples_file import (
    FoilExample,
    Judged,
    Neighbours,
    Outcome,
    RetrievalExample,
    Totals,
    save_examples,
)
from hubspoke.runs.names import BLIND_TEXT
from hubspoke.scoring.needs import PredictionKey

GivenAnswers = Mapping[tuple[str, str], pl.DataFrame]
"""By model and set, the rows of `answers.csv`."""
# These keep a report under 10 MB.
_FOILS, _MISTAKES, _RETRIEVALS, _MOST_CATEGORIES = 240, 60, 4, 2000


def save_shown_items(folder: Path, outputs: ModelOutputs, answers: GivenAnswers) -> None:
    retrieval: list[RetrievalExample] = []
    if study := outputs.study:
        for name, task in study.tasks.items():
            scores = {
                card.name: study.outputs[card.name][0]["retrieval"].astype(np.float64)
                for card in outputs.cards.models
                if card.task == name
            }
            retrieval += _retrieval_examples(task, scores)
    photos = {
        name: photo
        for benchmark in outputs.items.judged
        for name, photo in benchmark.photos.items()
    }
    neighbours = _neighbours(study, outputs.cards.judged) if study else None
    foils, totals = list(_foil_examples(outputs, answers)), _totals(outputs)
    save_examples(folder, photos, foils, retrieval, neighbours, totals)


def _shown_models(outputs: ModelOutputs) -> list[ModelCard]:
    return [card for card in outputs.cards.models if card.is_judged or card.name == BLIND_TEXT]


def _foil_examples(outputs: ModelOutputs, answers: GivenAnswers) -> Iterator[FoilExample]:
    """Yields random items of each set, each of another cluster, and in an audit more mistakes.

    Against a base, it adds items that were mended and items that were broken.
    """
    rng, benchmarks = np.random.default_rng(stream("examples")), outputs.items.judged
    for benchmark in benchmarks:
        shape, items = benchmark.shape, benchmark.shape.items
        drawn = one_of_each(shape.clusters[items.first], math.ceil(_FOILS / len(benchmarks)), rng)
        logits = {
            card: outputs.predictions[PredictionKey(card.name, benchmark.name)][0]
            for card in _shown_models(outputs)
            if card.takes(benchmark.name)
        }
        found = {card: outcomes(outputs, card, benchmark.name) for card in logits}
        picked: list[tuple[int, str | None]] = [(item, None) for item in drawn]
        for card in (card for card in logits if card.role == "ready_made"):
            most, taken = _MISTAKES // (len(benchmarks) * len(logits)), drawn
            flipped = [
                (marks, max(most, 1)) for marks in flips(outputs, card, benchmark.name).values()
            ]
            for marks, count in (*flipped, (found[card] == "wrong", most)):
                others = np.setdiff1d(np.flatnonzero(marks), taken)
                chosen = np.random.default_rng(stream("mistakes")).permutation(others)[:count]
                picked, taken = picked + [(n, card.name) for n in chosen], np.append(taken, chosen)
        for number, mistake_of in picked:
            rows = items.rows_of(number)
            item = benchmark.rows[rows]
            example = FoilExample(
                dataset=benchmark.name,
                photo=item["photo"][0],
                photos=item["photo"].to_list() if item["photo"].n_unique() > 1 else [],
                asks=shape.asks,
                word=item["word"][-1],
                captions=item["caption"].to_list(),
                foiled=shape.foiled[rows].tolist(),
                models={
                    card.name: _judged(logits[card][rows], found[card][number], card, shape.asks)
                    for card in logits
                },
                mistake_of=mistake_of,
            )
            if shape.asks in NEED_ANSWERS:
                given = {
                    c: answers[c.name, benchmark.name].row(int(number), named=True) for c in logits
                }
                example = _with_answers(example, item, given)
            elif shape.asks == "question" and len(rows) == 1 and _are_prompted(logits):
                example = example.model_copy(update={"prompt": yes_no_request(item["caption"][0])})
            yield example


def _are_prompted(cards: Iterable[ModelCard]) -> bool:
    return any(card.answers_questions for card in cards)


def _with_answers(
    example: FoilExample, item: pl.DataFrame, given: Mapping[ModelCard, Mapping[str, Any]]
) -> FoilExample:
    """`given` has each model's row of `answers.csv` for the item."""
    models = {}
    for card, row in given.items():
        said = {"answer": row["answer"], "blind_answer": row["answer_with_no_photo"]}
        said["is_always_right"] = row["is_always_right"] if card.answers_questions else None
        models[card.name] = example.models[card.name].model_copy(update=said | {"threshold": None})
    is_open = example.asks == "open"
    texts = list(dict.fromkeys(json.loads(item["answers"][0])) if is_open else item["option"])
    prompt = item["request"][0] if _are_prompted(given) else None
    return example.model_copy(
        update={"question": item["stem"][0], "prompt": prompt, "captions": texts, "models": models}
    )


def _totals(outputs: ModelOutputs) -> Totals:
    totals: Totals = {}
    for card, benchmark in outputs.cases(_shown_models(outputs)):
        found = outcomes(outputs, card, benchmark.name)
        counts = {"all": len(found), **Counter(filter(None, found.tolist()))}
        counts |= {way: int(m.sum()) for way, m in flips(outputs, card, benchmark.name).items()}
        totals.setdefault(card.name, {})[benchmark.name] = counts
    return totals


def _judged(logits: Floats, outcome: str, card: ModelCard, asks: Asks) -> Judged:
    if asks in IN_GALLERIES:
        return Judged(scores=(logits + 1).tolist(), outcome=cast(Outcome, str(outcome)))
    return Judged(
        scores=[float(f"{card.threshold - logit:.10g}") for logit in logits],
        outcome=cast(Outcome, str(outcome)) or None,
        threshold=card.threshold if outcome and len(logits) == 1 else None,
    )


def _retrieval_examples(
    task: RetrievalSet, scores: Mapping[str, Floats]
) -> Iterator[RetrievalExample]:
    """`scores` has each model's (validation items, candidates)."""
    grouped = by_photo(task.validation)
    for photo in sorted(grouped, key=lambda name: stream(task.name, portable_name(name)))[
        :_RETRIEVALS
    ]:
        item = grouped[photo][0]
        row = task.validation.index(item)
        yield RetrievalExample(
            task=task.name,
            photo=photo,
            text=None if task.name == "matching" else item.text,
            answer=_shown(item.target),
            chosen={m: _shown(item.candidates[table[row].argmax()]) for m, table in scores.items()},
            candidates=len(item.candidates),
        )


def _shown(candidate: str | Box) -> str | Edges:
    return candidate if isinstance(candidate, str) else candidate.edges


def _neighbours(study: StudyOutputs, models: Sequence[ModelCard]) -> Neighbours | None:
    """The neighbours behind Table 3, on raw inputs."""
    categories, ks = study.category_names, useful_ks(len(study.category_names))
    if not (study.categories and ks) or len(categories) > _MOST_CATEGORIES:
        return None
    raw = study.categories.raw
    spaces = {"vision": raw.vision[:], "language": raw.language[:]}
    spaces |= {card.name: next(raw.joint(card.name))() for card in models}
    try:
        found = {name: nearest(space, ks[-1]).tolist() for name, space in spaces.items()}
    except InputError:  # A space has no structure, which Table 3's analysis has said.
        return None
    return Neighbours(categories=list(categories), nearest=found)
