"""Draws the items that a report shows. The draw is blind to the scores, which are one seed's."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from hubspoke.analyses.foil import Predictions, Scored
from hubspoke.data.photo import Edges
from hubspoke.data.records import Box, RetrievalSet, by_photo
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.hubs.hub import Hub
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.neighbours import nearest, useful_ks
from hubspoke.measures.spaces import Floats
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.runs.examples_file import FoilExample, Judged, Neighbours, RetrievalExample
from hubspoke.spokes.features import Lookup

# These keep a report under 10 MB.
_FOILS, _RETRIEVALS, _MOST_CATEGORIES = 240, 4, 2000


def foil_examples(
    predictions: Predictions,
    tests: Mapping[str, pl.DataFrame],
    truths: Mapping[str, Truth],
    thresholded: Mapping[str, bool],
) -> Iterator[FoilExample]:
    """Each of another photo of its set. `thresholded` names the models to show."""
    rng = np.random.default_rng(stream("examples"))
    for dataset, test in tests.items():
        truth = truths[dataset]
        items = np.stack(truth.pairs, 1) if truth.is_paired else np.arange(len(test))[:, None]
        drawn = one_of_each(truth.clusters[items[:, 0]], -(-_FOILS // len(tests)), rng)
        for rows in items[drawn]:
            own, foiled = test[rows], truth.foiled[rows].tolist()
            yield FoilExample(
                dataset=dataset,
                photo=own["photo"][0],
                word=own["word"][-1],
                captions=own["caption"].to_list(),
                foiled=foiled,
                models={
                    model: _judged(predictions[Scored(model, dataset)][0, rows], foiled, has)
                    for model, has in thresholded.items()
                },
            )


def _judged(logits: Floats, foiled: list[bool], has_threshold: bool) -> Judged:
    scores = [float(f"{-logit:.4g}") for logit in logits]
    if len(logits) == 1 and not has_threshold:
        return Judged(scores=scores, outcome=None)
    lead = logits @ np.where(foiled, 1, -1)
    return Judged(scores=scores, outcome="right" if lead > 0 else "wrong" if lead < 0 else "tie")


def retrieval_examples(
    task: RetrievalSet, scores: Mapping[str, Floats]
) -> Iterator[RetrievalExample]:
    """`scores` has each model's (validation items, candidates)."""
    grouped = by_photo(task.validation)
    for photo in sorted(grouped, key=lambda name: stream(task.name, name))[:_RETRIEVALS]:
        item = grouped[photo][0]
        row = task.validation.index(item)
        yield RetrievalExample(
            task=task.name,
            photo=photo,
            text=None if task.name == "matching" else item.text,
            answer=_shown(item.target),
            chosen={m: _shown(item.candidates[own[row].argmax()]) for m, own in scores.items()},
            candidates=len(item.candidates),
        )


def _shown(candidate: str | Box) -> str | Edges:
    return candidate if isinstance(candidate, str) else candidate.edges


def neighbours(
    categories: Sequence[str], hubs: Mapping[str, Hub], vision: Lookup, language: Lookup
) -> Neighbours | None:
    """The neighbours behind Table 3, on raw inputs."""
    if not (ks := useful_ks(len(categories))) or len(categories) > _MOST_CATEGORIES:
        return None
    spaces = {"vision": vision[:], "language": language[:]}
    spaces |= {model: FrozenHub(hub, vision, language).joint() for model, hub in hubs.items()}
    try:
        found = {name: nearest(space, ks[-1]).tolist() for name, space in spaces.items()}
    except InputError:  # A space has no structure, which Table 3's analysis has said.
        return None
    return Neighbours(categories=list(categories), nearest=found)
