"""A study's hubs as recipes to train, each with a baseline that only concatenates."""

from dataclasses import dataclass, replace
from pathlib import Path

from hubspoke.hubs.fusions import FUSIONS
from hubspoke.hubs.hub import Architecture
from hubspoke.hubs.user_fusion import read_user_fusion
from hubspoke.runs.cards import ModelCard, hub_cards
from hubspoke.studies.settings import HubSettings, Study, TrainingSettings
from hubspoke.training.retrieval import Objective
from hubspoke.training.stopping import Schedule
from hubspoke.training.trainer import Recipe


@dataclass(frozen=True)
class HubPlan:
    recipes: dict[str, Recipe]
    tasks: dict[str, list[str]]
    concat_baselines: dict[str, str]
    """For each hub that has one, the name of the same hub with the fusion `concat`."""
    cards: list[ModelCard]
    """The cards of every hub's models."""


def plan_hubs(study: Study) -> HubPlan:
    recipes = {name: _recipe(hub, study.training) for name, hub in study.hubs.items()}
    tasks = {name: list(map(str, hub.tasks)) for name, hub in study.hubs.items()}
    baselines = {}
    for name, hub in study.hubs.items():
        if hub.fusion == "concat" or not hub.twin:
            continue
        architecture = replace(recipes[name].architecture, fusion="concat", source=None, options={})
        recipe = replace(recipes[name], architecture=architecture)
        same = (other for other in recipes if recipes[other] == recipe)
        baseline = next(same, f"concat.{name}" if "concat" in recipes else "concat")
        recipes[baseline] = recipe
        tasks[baseline] = list(dict.fromkeys(tasks.get(baseline, []) + tasks[name]))
        baselines[name] = baseline
    cards = [card for hub, names in tasks.items() for card in hub_cards(hub, names, study.seeds)]
    return HubPlan(recipes, tasks, baselines, cards)


def _recipe(hub: HubSettings, training: TrainingSettings) -> Recipe:
    fusion, source = hub.fusion, None
    if fusion not in FUSIONS:
        path, _, fusion = fusion.rpartition(":")
        source = read_user_fusion(Path(path), fusion, hub.width, hub.options)
    learning_rate = hub.learning_rate or training.learning_rate
    return Recipe(
        Architecture(fusion, hub.scaling, hub.width, hub.dropout, source, hub.options),
        Schedule(
            learning_rate=learning_rate,
            batch_size=training.batch_size,
            patience=training.patience,
            max_epochs=training.max_epochs,
            min_patience_steps=training.min_patience_steps,
            plateau_steps=training.plateau_steps,
        ),
        Objective(hub.loss, training.cosine_margin, training.temperature, training.head_width),
    )
