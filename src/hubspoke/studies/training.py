"""Trains every model of a study, for every seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from hubspoke.cache.stages import Arrays
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.studies.recipes import HubPlan
from hubspoke.training.arrays import FoilExamples, RetrievalExamples
from hubspoke.training.blind import Blind, blind_recipes, train_blind
from hubspoke.training.trainer import Trained, Trainer, train_frozen

Models = dict[str, list[Trained]]
"""By a model's name, its trained hub for each seed."""


@dataclass(frozen=True)
class Training:
    """What a study trains, and on which arrays. Each worker gets a copy, so it holds no names."""

    plan: HubPlan
    seeds: list[int]
    curve_epochs: int
    foils: dict[str, tuple[FoilExamples, FoilExamples]]
    """The training and the validation split of each foil set that is trained on."""
    tasks: dict[str, tuple[RetrievalExamples, RetrievalExamples]]
    """The same splits of each task."""

    def trainers(self, hub: str, dataset: str = FOIL) -> list[Trainer]:
        recipe = self.plan.recipes[hub]
        return [Trainer(recipe, *self.foils[dataset], seed) for seed in self.seeds]


def pretrain(training: Training) -> Models:
    """Pre-trains each hub on each of its tasks."""
    models: Models = {}
    for task in training.tasks:
        models |= _pretrain(
            training, task, [card for card in training.plan.cards if card.task == task]
        )
    return models


def train_on_foils(training: Training, pretrained: Models, dataset: str = FOIL) -> Models:
    """Trains the FOIL settings of the paper's section 4.2, for each hub."""
    return {card.name: _train(training, pretrained, card, dataset) for card in training.plan.cards}


def train_baselines(training: Training) -> Models:
    """Trains the models that get only the text, or only the photo."""
    return {model: _train_blind(training, model, FOIL) for model in get_args(Blind)}


def retrain_unfiltered(training: Training, pretrained: Models) -> Models:
    """Trains again on the unfiltered foils, which the text alone gives away, as in the paper."""
    if UNFILTERED not in training.foils:
        return {}
    blind = {"blind_text": _train_blind(training, "blind_text", UNFILTERED)}
    return train_on_foils(training, pretrained, UNFILTERED) | blind


def retrain_standardised(training: Training, trained: Models) -> dict[str, dict[int, Arrays]]:
    """Looks for the cause of a stall in a fully trained hub that does not standardise its inputs.

    Returns the outputs of each seed that stalled, when only the scaling is changed.
    """
    controls: dict[str, dict[int, Arrays]] = {}
    for card in training.plan.cards:
        if card.role != "fully_trained" or card.name not in trained:
            continue
        for trainer, run in zip(training.trainers(str(card.hub)), trained[card.name], strict=True):
            scaled = replace(trainer.recipe.architecture, scaling="standardise")
            if run.outputs["foil_gain"][1] and scaled != trainer.recipe.architecture:
                control = replace(trainer, recipe=replace(trainer.recipe, architecture=scaled))
                outputs = control.fully_trained(name=f"{card.name}, standardised").outputs
                controls.setdefault(card.name, {})[trainer.seed] = outputs
    return controls


def independent_jobs(
    training: Training, *, probes: bool = True
) -> list[Callable[[Training], object]]:
    """Returns the work of the five functions above, as jobs that can run at the same time.

    Without `probes`, they leave out the frozen hubs' FOIL layers.
    """
    blind = [(model, FOIL) for model in get_args(Blind)]
    if UNFILTERED in training.foils:
        blind.append(("blind_text", UNFILTERED))
    # The longest jobs go first, so that no worker ends long after the others.
    cards = sorted(training.plan.cards, key=lambda card: card.role != "fully_trained")
    return [
        *(partial(_train_blind, model=model, dataset=dataset) for model, dataset in blind),
        *(
            partial(_train_one_seed, card=card, seed=seed, probes=probes)
            for card in cards
            if card.is_judged and (probes or card.task or not card.is_frozen)
            for seed in card.seeds
        ),
    ]


def _train_one_seed(training: Training, card: ModelCard, seed: int, *, probes: bool) -> None:
    training = replace(training, seeds=[seed])
    pretrained = _pretrain(training, card.task, [card]) if card.task else {}
    if card.is_frozen and not probes:
        return
    for dataset in training.foils:
        runs = _train(training, pretrained, card, dataset)
        if dataset == FOIL:
            retrain_standardised(training, {card.name: runs})


def _pretrain(training: Training, task: str, cards: list[ModelCard]) -> Models:
    return {
        card.name: [
            trainer.pretrained(task, *training.tasks[task], name=card.name)
            for trainer in training.trainers(str(card.hub))
        ]
        for card in cards
    }


def _train(training: Training, pretrained: Models, card: ModelCard, dataset: str) -> list[Trained]:
    name, trainers = card.name, training.trainers(str(card.hub), dataset)
    if card.role == "fully_trained":
        return [trainer.fully_trained(name=name) for trainer in trainers]
    frozen = pretrained[name] if card.task else [trainer.untrained() for trainer in trainers]
    if card.role == "untrained":
        return frozen
    if dataset != FOIL:  # No verdict or curve rests on the unfiltered foils.
        return train_frozen(trainers, frozen, traced=0, name=name)
    runs = train_frozen(trainers, frozen, traced=training.curve_epochs, name=name)
    return [trainer.with_converged_probe(run) for trainer, run in zip(trainers, runs, strict=True)]


def _train_blind(training: Training, model: Blind, dataset: str) -> list[Trained]:
    train, validation = training.foils[dataset]
    recipes = blind_recipes(list(training.plan.recipes.values()))
    if dataset != FOIL:
        # No verdict rests on this blind model, so it is not tuned.
        recipes = recipes[:1]
    elif model == "blind_image" and (train.truth.pair >= 0).all():
        # The captions of a pair share their photo, so no training could lift it above chance.
        one_epoch = replace(recipes[0].schedule, patience=0, min_patience_steps=0, plateau_steps=0)
        recipes = [replace(recipes[0], schedule=one_epoch)]
    return train_blind(model, recipes, train, validation, training.seeds)
