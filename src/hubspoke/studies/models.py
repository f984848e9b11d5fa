"""A study's trained hubs and baselines, as models to score."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from hubspoke.cache.stages import array_digest
from hubspoke.data.benchmark import Items
from hubspoke.files import digest
from hubspoke.models.blind_rules import RULES, BlindRule
from hubspoke.models.model import ModelInfo
from hubspoke.models.trained_hub import TrainedHub
from hubspoke.runs.cards import Budget, ModelCard
from hubspoke.runs.names import FOIL, RETRAINED, UNFILTERED
from hubspoke.scoring.needs import plain_prediction
from hubspoke.scoring.plan import ModelToScore
from hubspoke.spokes.features import Lookup
from hubspoke.studies.inputs import Inputs
from hubspoke.studies.training import Models
from hubspoke.training.blind import Blind, blinded
from hubspoke.training.trainer import Trained


def models_to_score(
    inputs: Inputs, items: Items, trained: Models, retrained: Models
) -> Iterator[ModelToScore]:
    study = inputs.study
    vectors = dict.fromkeys(inputs.plan.cards, inputs.tests)
    for name in get_args(Blind):
        card = ModelCard(name=name, role="blind_model", seeds=tuple(study.seeds), is_rival=True)
        vectors[card] = blinded(*inputs.tests, name)
    key = array_digest(*(array for side in inputs.tests for array in (side.matrix, side.rows)))

    budget = Budget(references=study.analysis.emap_references)
    for card, spokes in vectors.items():
        models = [_model(run, spokes, key) for run in trained[card.name]]
        yield ModelToScore(card.model_copy(update={"budget": budget}), models)
    training = inputs.data.foils[FOIL].filter(split="train")
    for name, fit in RULES.items():
        # A model that got normalised captions cannot have gone by their form.
        is_hidden = name == "surface_form" and study.data.foil.normalise_captions
        card = ModelCard(name=name, role="blind_rule", is_rival=not is_hidden)
        yield ModelToScore(card, [BlindRule(fit, training)])
    for card, spokes in vectors.items():
        if runs := retrained.get(card.name):
            only = [plain_prediction(items, UNFILTERED, RETRAINED)]
            yield ModelToScore(card, [_model(run, spokes, key) for run in runs], only=only)


def _model(run: Trained, vectors: tuple[Lookup, Lookup], vectors_key: str) -> TrainedHub:
    probes = [run.outputs[name] for name in ("probe", "converged_probe") if name in run.outputs]
    info = ModelInfo(key=digest(run.key, vectors_key))
    return TrainedHub(run.hub, np.stack(probes), lambda _: vectors, info)
