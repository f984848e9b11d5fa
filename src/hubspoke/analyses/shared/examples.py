"""Picks the items that a report shows, at random and whatever their scores. It shows one seed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.data.images.names import portable_name
from hubspoke.data.images.photo import Edges
from hubspoke.data.records import Box, RetrievalSet, by_photo
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.neighbours import nearest, useful_ks
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.examples_file import (
    FoilExample,
    Judged,
    Neighbours,
    Outcome,
    RetrievalExample,
    save_examples,
)
from hubspoke.runs.names import BLIND_TEXT
from hubspoke.scoring.needs import PredictionKey

# These keep a report under 10 MB.
_FOILS, _RETRIEVALS, _MOST_CATEGORIES = 240, 4, 2000


def save_shown_items(folder: Path, outputs: ModelOutputs) -> None:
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
    save_examples(folder, photos, list(_foil_examples(outputs)), retrieval, neighbours)


def _foil_examples(outputs: ModelOutputs) -> Iterator[FoilExample]:
    """Yields random items of each judged benchmark, each of a different cluster."""
    rng, benchmarks = np.random.default_rng(stream("examples")), outputs.items.judged
    shown = [card for card in outputs.cards.models if card.is_judged or card.name == BLIND_TEXT]
    for benchmark in benchmarks:
        shape, items = benchmark.shape, benchmark.shape.items
        drawn = one_of_each(shape.clusters[items.first], math.ceil(_FOILS / len(benchmarks)), rng)
        logits = {
            card: outputs.predictions[PredictionKey(card.name, benchmark.name)][0] for card in shown
        }
        for rows in map(items.rows_of, drawn):
            item, foiled = benchmark.rows[rows], shape.foiled[rows].tolist()
            yield FoilExample(
                dataset=benchmark.name,
                photo=item["photo"][0],
                photos=item["photo"].to_list() if item["photo"].n_unique() > 1 else [],
                asks=shape.asks,
                word=item["word"][-1],
                captions=item["caption"].to_list(),
                foiled=foiled,
                models={
                    card.name: _judged(logits[card][rows], foiled, card, shape) for card in shown
                },
            )


def _judged(logits: Floats, foiled: list[bool], card: ModelCard, shape: Shape) -> Judged:
    scores = [float(f"{card.threshold - logit:.10g}") for logit in logits]
    threshold = card.threshold if card.has_threshold_on(shape) else None
    if len(logits) == 1 and threshold is None:
        return Judged(scores=scores, outcome=None)
    # A caption that stands alone is set against the threshold.
    trues, foils = logits[np.logical_not(foiled)], logits[foiled]
    lead = min(foils, default=0) - max(trues, default=0)
    outcome: Outcome = "right" if lead > 0 else "wrong" if lead < 0 else "tie"
    return Judged(scores=scores, outcome=outcome, threshold=threshold if len(logits) == 1 else None)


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
