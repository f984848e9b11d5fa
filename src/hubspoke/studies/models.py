"""A study's trained hubs and baselines, as models to evaluate."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from hubspoke.scoring.controls import Budget
from hubspoke.scoring.outputs import Entrant
from hubspoke.files import digest
from hubspoke.models.blind_rules import RULES, BlindRule
from hubspoke.models.trained_hub import TrainedHub
from hubspoke.progress import progress
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.cache.stages import array_digest
from hubspoke.spokes.features import Lookup
from hubspoke.studies.training import Inputs, Models
from hubspoke.training.blind import Blind, blinded
from hubspoke.training.trainer import Trained


def entrants(inputs: Inputs, trained: Models, retrained: Models) -> Iterator[Entrant]:
    listed = list(_entrants(inputs, trained, retrained))
    with progress("Scoring and controls", len(listed)) as advance:
        for entrant in listed:
            yield entrant
            advance(1)


def _entrants(inputs: Inputs, trained: Models, retrained: Models) -> Iterator[Entrant]:
    study = inputs.study
    vectors = dict.fromkeys(inputs.plan.cards, inputs.tests)
    for name in get_args(Blind):
        card = ModelCard(name=name, role="blind_model", seeds=tuple(study.seeds), is_rival=True)
        vectors[card] = blinded(*inputs.tests, name)
    key = array_digest(*(array for side in inputs.tests for array in (side.matrix, side.rows)))

    budget = Budget(study.analysis.emap_references)
    for card, own in vectors.items():
        yield Entrant(card, [_model(run, own, key) for run in trained[card.name]], budget)
    training = inputs.data.foils[FOIL].filter(split="train")
    for name, fit in RULES.items():
        # A model that got normalised captions cannot have gone by their form.
        is_hidden = name == "surface_form" and study.data.foil.normalise_captions
        card = ModelCard(name=name, role="blind_rule", is_rival=not is_hidden)
        yield Entrant(card, [BlindRule(fit, training)])
    for card, own in vectors.items():
        if runs := retrained.get(card.name):
            yield Entrant(card, [_model(run, own, key) for run in runs], retrained_on=UNFILTERED)


def _model(run: Trained, vectors: tuple[Lookup, Lookup], of_vectors: str) -> TrainedHub:
    probes = [run.outputs[name] for name in ("probe", "converged_probe") if name in run.outputs]
    return TrainedHub(run.hub, np.stack(probes), lambda _: vectors, key=digest(run.key, of_vectors))
