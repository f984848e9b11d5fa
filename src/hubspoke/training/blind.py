"""Trains hubs that get only the text, or only the photo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from hubspoke.hubs.hub import Architecture
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.trainer import Recipe, Trained, Trainer

Blind = Literal["blind_text", "blind_image"]
_FASTER = 10


def blinded(data: FoilExamples, model: str) -> FoilExamples:
    """What the named model gets of the examples."""
    if model == "blind_text":
        return replace(data, vision=data.vision.blank())
    if model == "blind_image":
        return replace(data, language=data.language.blank())
    return data


def blind_recipes(hubs: Sequence[Recipe]) -> list[Recipe]:
    """Every hub's own recipe, and a standardised one at two learning rates.

    A blind model that is tuned worse than the hubs would flatter them all.
    """
    width = max(recipe.architecture.width for recipe in hubs)
    standard = Recipe(Architecture("concat", "standardise", width), hubs[0].schedule)
    faster = replace(standard.schedule, learning_rate=_FASTER * standard.schedule.learning_rate)
    own = [Recipe(replace(hub.architecture, dropout=0.0), hub.schedule) for hub in hubs]
    return list(dict.fromkeys([replace(standard, schedule=faster), standard, *own]))


def train_blind(
    model: Blind,
    recipes: Sequence[Recipe],
    train: FoilExamples,
    validation: FoilExamples,
    seeds: Sequence[int],
) -> list[Trained]:
    """The recipe that does best on validation with the first seed, trained with every seed."""
    train, validation = blinded(train, model), blinded(validation, model)

    def trained(recipe: Recipe, seed: int) -> Trained:
        return Trainer(recipe, train, validation, seed).fully_trained(name=model)

    def score(recipe: Recipe) -> float:
        tried = trained(recipe, seeds[0])
        logits = FrozenHub(tried.hub, validation.vision, validation.language).own_logits(
            tried.probe
        )
        return validation.truth.main_score(logits[None]).value

    best = max(recipes, key=score)
    return [trained(best, seed) for seed in seeds]
