"""Trains every model of a study, for every seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from hubspoke.cache.stages import Arrays
from hubspoke.data.benchmark import Benchmark, SetRole
from hubspoke.data.records import Box
from hubspoke.data.sets.held_out import IN_SPLIT
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.spokes.features import Features, Lookup
from hubspoke.studies.recipes import HubPlan
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import StudyData
from hubspoke.training.arrays import FoilExamples, foil_examples, retrieval_examples
from hubspoke.training.blind import Blind, blind_recipes, train_blind
from hubspoke.training.trainer import Trained, Trainer, train_frozen

Models = dict[str, list[Trained]]
"""By a model's name, its trained hub for each seed."""


@dataclass(frozen=True)
class Inputs:
    """A study, its data, and the vectors of that data."""

    study: Study
    plan: HubPlan
    data: StudyData
    vision: Features[str | Box]
    language: Features[str]
    """The vectors of the tasks' texts and the categories' names."""
    foils: dict[str, tuple[FoilExamples, FoilExamples]]
    """The training and the validation split of each foil set that is trained on."""
    benchmarks: list[Benchmark]
    """The test split of each foil set. The judged set is first."""
    tests: tuple[Lookup, Lookup]
    """The vectors of the benchmarks' rows, end to end."""

    def category_vectors(self) -> tuple[Lookup, Lookup]:
        """Each category's mean image vector, and its name's vector."""
        categories = self.data.categories
        means = [self.vision.lookup(examples)[:].mean(axis=0) for examples in categories.values()]
        return Lookup(np.stack(means), np.arange(len(means))), self.language.lookup(categories)

    def trainers(self, hub: str, dataset: str = FOIL) -> list[Trainer]:
        recipe = self.plan.recipes[hub]
        return [Trainer(recipe, *self.foils[dataset], seed) for seed in self.study.seeds]


def gather(
    study: Study,
    plan: HubPlan,
    data: StudyData,
    vision: Features[str | Box],
    language: Features[str],
) -> Inputs:
    roles: dict[str, SetRole] = {FOIL: "judged", UNFILTERED: "unfiltered"}
    foils, benchmarks = {}, []
    for name, rows in data.foils.items():
        role, account = roles.get(name, "diagnostic"), data.accounts.get(name)
        benchmark = Benchmark(name, rows, data.photos, role, account=account)
        for split, reason in IN_SPLIT.items():
            benchmark = benchmark.without(benchmark.rows["split"] == split, reason)
        benchmarks.append(benchmark)
        if name in roles:
            train, validation = (rows.filter(split=side) for side in ("train", "validation"))
            foils[name] = (
                foil_examples(train, vision, language),
                foil_examples(validation, vision, language),
            )
    tests = (
        vision.lookup(photo for benchmark in benchmarks for photo in benchmark.rows["photo"]),
        language.lookup(text for benchmark in benchmarks for text in benchmark.rows["text"]),
    )
    # Most texts are the foil sets', whose vectors were copied above. Dropping them saves memory.
    language = language.only(data.task_texts())
    return Inputs(study, plan, data, vision, language, foils, benchmarks, tests)


def pretrain(inputs: Inputs) -> Models:
    """Pre-trains each hub on each of its tasks."""
    models: Models = {}
    for task in inputs.data.tasks:
        models |= _pretrain(inputs, task, [card for card in inputs.plan.cards if card.task == task])
    return models


def train_on_foils(inputs: Inputs, pretrained: Models, dataset: str = FOIL) -> Models:
    """Trains the FOIL settings of the paper's section 4.2, for each hub."""
    return {card.name: _train(inputs, pretrained, card, dataset) for card in inputs.plan.cards}


def train_baselines(inputs: Inputs) -> Models:
    """Trains the models that get only the text, or only the photo."""
    return {model: _train_blind(inputs, model, FOIL) for model in get_args(Blind)}


def retrain_unfiltered(inputs: Inputs, pretrained: Models) -> Models:
    """Trains again on the unfiltered foils, which the text alone gives away, as in the paper."""
    if UNFILTERED not in inputs.foils:
        return {}
    blind = {"blind_text": _train_blind(inputs, "blind_text", UNFILTERED)}
    return train_on_foils(inputs, pretrained, UNFILTERED) | blind


def retrain_standardised(inputs: Inputs, trained: Models) -> dict[str, dict[int, Arrays]]:
    """Looks for the cause of a stall in a fully trained hub that does not standardise its inputs.

    Returns the outputs of each seed that stalled, when only the scaling is changed.
    """
    controls: dict[str, dict[int, Arrays]] = {}
    for card in inputs.plan.cards:
        if card.role != "fully_trained" or card.name not in trained:
            continue
        for trainer, run in zip(inputs.trainers(str(card.hub)), trained[card.name], strict=True):
            scaled = replace(trainer.recipe.architecture, scaling="standardise")
            if run.outputs["foil_gain"][1] and scaled != trainer.recipe.architecture:
                control = replace(trainer, recipe=replace(trainer.recipe, architecture=scaled))
                outputs = control.fully_trained(name=f"{card.name}, standardised").outputs
                controls.setdefault(card.name, {})[trainer.seed] = outputs
    return controls


def independent_jobs(inputs: Inputs, *, probes: bool = True) -> list[Callable[[Inputs], object]]:
    """Returns the work of the five functions above, as jobs that can run at the same time.

    Without `probes`, they leave out the frozen hubs' FOIL layers.
    """
    blind = [(model, FOIL) for model in get_args(Blind)]
    if UNFILTERED in inputs.foils:
        blind.append(("blind_text", UNFILTERED))
    return [
        *(partial(_train_blind, model=model, dataset=dataset) for model, dataset in blind),
        *(
            partial(_train_one_seed, card=card, seed=seed, probes=probes)
            for card in inputs.plan.cards
            if card.is_judged and (probes or card.task or not card.is_frozen)
            for seed in card.seeds
        ),
    ]


def _train_one_seed(inputs: Inputs, card: ModelCard, seed: int, *, probes: bool) -> None:
    inputs = replace(inputs, study=inputs.study.model_copy(update={"seeds": [seed]}))
    pretrained = _pretrain(inputs, card.task, [card]) if card.task else {}
    if card.is_frozen and not probes:
        return
    for dataset in inputs.foils:
        runs = _train(inputs, pretrained, card, dataset)
        if dataset == FOIL:
            retrain_standardised(inputs, {card.name: runs})


def _pretrain(inputs: Inputs, task: str, cards: list[ModelCard]) -> Models:
    train, validation = (
        retrieval_examples(split, inputs.data.clusters, inputs.vision, inputs.language)
        for split in (inputs.data.tasks[task].train, inputs.data.tasks[task].validation)
    )
    return {
        card.name: [
            trainer.pretrained(task, train, validation, name=card.name)
            for trainer in inputs.trainers(str(card.hub))
        ]
        for card in cards
    }


def _train(inputs: Inputs, pretrained: Models, card: ModelCard, dataset: str) -> list[Trained]:
    name, trainers = card.name, inputs.trainers(str(card.hub), dataset)
    if card.role == "fully_trained":
        return [trainer.fully_trained(name=name) for trainer in trainers]
    frozen = pretrained[name] if card.task else [trainer.untrained() for trainer in trainers]
    if card.role == "untrained":
        return frozen
    if dataset != FOIL:  # No verdict or curve rests on the unfiltered foils.
        return train_frozen(trainers, frozen, traced=0, name=name)
    runs = train_frozen(trainers, frozen, traced=inputs.study.analysis.curve_epochs, name=name)
    return [trainer.with_converged_probe(run) for trainer, run in zip(trainers, runs, strict=True)]


def _train_blind(inputs: Inputs, model: Blind, dataset: str) -> list[Trained]:
    train, validation = inputs.foils[dataset]
    recipes = blind_recipes(list(inputs.plan.recipes.values()))
    if dataset != FOIL:
        # No verdict rests on this blind model, so it is not tuned.
        recipes = recipes[:1]
    elif model == "blind_image" and (train.truth.pair >= 0).all():
        # The captions of a pair share their photo, so no training could lift it above chance.
        one_epoch = replace(recipes[0].schedule, patience=0, min_patience_steps=0, plateau_steps=0)
        recipes = [replace(recipes[0], schedule=one_epoch)]
    return train_blind(model, recipes, train, validation, inputs.study.seeds)
