"""Trains every model of a study, for every seed."""

from dataclasses import dataclass, replace

from hubspoke.data.records import Box
from hubspoke.runs.names import model_name, settings_of
from hubspoke.spokes.features import Features
from hubspoke.training.blind import blind_recipes, train_blind
from hubspoke.training.examples import FoilExamples, foil_examples, retrieval_examples
from hubspoke.training.trainer import Trained, Trainer
from hubspoke.workflows.recipes import Plan
from hubspoke.workflows.settings import Study
from hubspoke.workflows.study_data import StudyData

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
    foils: dict[str, dict[str, FoilExamples]]
    """By data set, then by split."""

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
    return Inputs(study, plan, data, vision, language, foils)


def pretrain(inputs: Inputs) -> Models:
    """Each hub on each of its tasks."""
    models = {}
    for task, items in inputs.data.tasks.items():
        train, validation = (
            retrieval_examples(split, inputs.data.clusters, inputs.vision, inputs.language)
            for split in (items.train, items.validation)
        )
        for hub, tasks in inputs.plan.tasks.items():
            if task in tasks:
                name = model_name(hub, task)
                trainers = inputs.trainers(hub)
                models[name] = [t.pretrained(task, train, validation, name=name) for t in trainers]
    return models


def train_on_foils(inputs: Inputs, pretrained: Models, dataset: str = "foil") -> Models:
    """The FOIL settings of the paper's section 4.2, for each hub."""
    models = {}
    traced = inputs.study.analysis.curve_epochs
    for hub, tasks in inputs.plan.tasks.items():
        trainers = inputs.trainers(hub, dataset)
        untrained = [trainer.untrained() for trainer in trainers]
        for setting in settings_of(tasks):
            name = model_name(hub, setting)
            if setting == "random2":
                models[name] = untrained
            elif setting == "fully_foil":
                models[name] = [trainer.fully_trained(name=name) for trainer in trainers]
            else:
                frozen = zip(trainers, pretrained.get(name, untrained), strict=True)
                models[name] = [t.probed(start, traced=traced, name=name) for t, start in frozen]
    return models


def train_baselines(inputs: Inputs) -> Models:
    """The models that get only the text, or only the photo."""
    recipes = blind_recipes(list(inputs.plan.recipes.values()))
    train, validation = inputs.foils["foil"]["train"], inputs.foils["foil"]["validation"]
    data = train, validation, inputs.study.seeds
    # The captions of a pair share their photo, so no training could lift it above chance.
    once = [replace(recipes[0], schedule=replace(recipes[0].schedule, max_epochs=1))]
    all_paired = (train.truth.pair >= 0).all()
    return {
        "blind_text": train_blind("blind_text", recipes, *data),
        "blind_image": train_blind("blind_image", once if all_paired else recipes, *data),
    }


def retrain_unfiltered(inputs: Inputs, pretrained: Models) -> Models:
    """The same settings on the unfiltered foils, which like the paper's can be told by text."""
    if "foil_unfiltered" not in inputs.foils:
        return {}
    splits = inputs.foils["foil_unfiltered"]
    # No verdict rests on this blind model, so it is not tuned.
    recipes = blind_recipes(list(inputs.plan.recipes.values()))[:1]
    data = splits["train"], splits["validation"], inputs.study.seeds
    blind = {"blind_text": train_blind("blind_text", recipes, *data)}
    return train_on_foils(inputs, pretrained, "foil_unfiltered") | blind
