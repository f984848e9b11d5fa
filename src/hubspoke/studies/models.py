"""Trains every model of a study, for every seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from hubspoke.data.records import Box
from hubspoke.runs.names import model_name, settings_of
from hubspoke.spokes.features import Features, Lookup
from hubspoke.studies.recipes import Plan
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import StudyData
from hubspoke.training.arrays import FoilExamples, foil_examples, retrieval_examples
from hubspoke.training.blind import Blind, blind_recipes, train_blind
from hubspoke.training.trainer import Trained, Trainer, train_frozen

Models = dict[str, list[Trained]]
"""By name, one for each seed."""


@dataclass(frozen=True)
class Inputs:
    """A study, its data, and the vectors of that data."""

    study: Study
    plan: Plan
    data: StudyData
    vision: Features[str | Box]
    language: Features[str]
    """Of the tasks and the categories."""
    foils: dict[str, dict[str, FoilExamples]]
    """By data set, then by split."""

    @property
    def trained_sets(self) -> list[str]:
        return [name for name in ("foil", "foil_unfiltered") if name in self.foils]

    def category_vectors(self) -> tuple[Lookup, Lookup]:
        """Each category's mean image vector, and its name's vector."""
        categories = self.data.categories
        means = [self.vision.lookup(examples)[:].mean(axis=0) for examples in categories.values()]
        return Lookup(np.stack(means), np.arange(len(means))), self.language.lookup(categories)

    def trainers(self, hub: str, dataset: str = "foil") -> list[Trainer]:
        splits = self.foils[dataset]["train"], self.foils[dataset]["validation"]
        return [Trainer(self.plan.recipes[hub], *splits, seed) for seed in self.study.seeds]


def gather(
    study: Study, plan: Plan, data: StudyData, vision: Features[str | Box], language: Features[str]
) -> Inputs:
    foils = {
        name: {
            str(split): foil_examples(rows, vision, language)
            for (split,), rows in foil.group_by("split")
        }
        for name, foil in data.foils.items()
    }
    # The foil sets now have their own copies, and theirs are most of the texts.
    return Inputs(study, plan, data, vision, language.only(data.task_texts()), foils)


def pretrain(inputs: Inputs) -> Models:
    """Each hub on each of its tasks."""
    models: Models = {}
    for task in inputs.data.tasks:
        models |= _pretrain(
            inputs, task, [h for h, own in inputs.plan.tasks.items() if task in own]
        )
    return models


def train_on_foils(inputs: Inputs, pretrained: Models, dataset: str = "foil") -> Models:
    """The FOIL settings of the paper's section 4.2, for each hub."""
    return {
        model_name(hub, setting): _train_setting(inputs, pretrained, hub, setting, dataset)
        for hub, tasks in inputs.plan.tasks.items()
        for setting in settings_of(tasks)
    }


def train_baselines(inputs: Inputs) -> Models:
    """The models that get only the text, or only the photo."""
    return {model: _train_blind(inputs, model, "foil") for model in get_args(Blind)}


def retrain_unfiltered(inputs: Inputs, pretrained: Models) -> Models:
    """The same settings on the unfiltered foils, which like the paper's can be told by text."""
    if "foil_unfiltered" not in inputs.foils:
        return {}
    blind = {"blind_text": _train_blind(inputs, "blind_text", "foil_unfiltered")}
    return train_on_foils(inputs, pretrained, "foil_unfiltered") | blind


def independent_jobs(inputs: Inputs) -> list[Callable[[Inputs], object]]:
    """The training of the four functions above, in parts that can run at the same time."""
    blind = [(model, "foil") for model in get_args(Blind)]
    blind += [("blind_text", name) for name in inputs.trained_sets[1:]]
    return [
        *(partial(_train_blind, model=model, dataset=dataset) for model, dataset in blind),
        *(
            partial(_train_cell, hub=hub, setting=setting, seed=seed)
            for hub, tasks in inputs.plan.tasks.items()
            for setting in settings_of(tasks)[1:]
            for seed in inputs.study.seeds
        ),
    ]


def _train_cell(inputs: Inputs, hub: str, setting: str, seed: int) -> None:
    inputs = replace(inputs, study=inputs.study.model_copy(update={"seeds": [seed]}))
    pretrained = _pretrain(inputs, setting, [hub]) if setting in inputs.data.tasks else {}
    for dataset in inputs.trained_sets:
        _train_setting(inputs, pretrained, hub, setting, dataset)


def _pretrain(inputs: Inputs, task: str, hubs: list[str]) -> Models:
    train, validation = (
        retrieval_examples(split, inputs.data.clusters, inputs.vision, inputs.language)
        for split in (inputs.data.tasks[task].train, inputs.data.tasks[task].validation)
    )
    names = {model_name(hub, task): inputs.trainers(hub) for hub in hubs}
    return {
        name: [trainer.pretrained(task, train, validation, name=name) for trainer in trainers]
        for name, trainers in names.items()
    }


def _train_setting(
    inputs: Inputs, pretrained: Models, hub: str, setting: str, dataset: str
) -> list[Trained]:
    name, trainers = model_name(hub, setting), inputs.trainers(hub, dataset)
    if setting == "fully_foil":
        return [trainer.fully_trained(name=name) for trainer in trainers]
    frozen = pretrained.get(name) or [trainer.untrained() for trainer in trainers]
    if setting == "random2":
        return frozen
    if dataset != "foil":  # No verdict or curve rests on it.
        return train_frozen(trainers, frozen, traced=0, name=name)
    runs = train_frozen(trainers, frozen, traced=inputs.study.analysis.curve_epochs, name=name)
    return [own.with_converged_probe(run) for own, run in zip(trainers, runs, strict=True)]


def _train_blind(inputs: Inputs, model: Blind, dataset: str) -> list[Trained]:
    train, validation = inputs.foils[dataset]["train"], inputs.foils[dataset]["validation"]
    recipes = blind_recipes(list(inputs.plan.recipes.values()))
    if dataset != "foil":
        # No verdict rests on this blind model, so it is not tuned.
        recipes = recipes[:1]
    elif model == "blind_image" and (train.truth.pair >= 0).all():
        # The captions of a pair share their photo, so no training could lift it above chance.
        recipes = [replace(recipes[0], schedule=replace(recipes[0].schedule, max_epochs=1))]
    return train_blind(model, recipes, train, validation, inputs.study.seeds)
