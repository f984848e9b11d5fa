"""Trains hubs that get only the text, or only the photo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from hubspoke.hubs.hub import Architecture
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.trainer import Recipe, Trained, Trainer

Blind = Literal["blind_text", "blind_image"]
_FASTER = 10


def blinded(vision: Lookup, language: Lookup, model: Blind) -> tuple[Lookup, Lookup]:
    """What a blind model gets of the spokes' vectors."""
    return (vision.blank(), language) if model == "blind_text" else (vision, language.blank())


def blind_recipes(hubs: Sequence[Recipe]) -> list[Recipe]:
    """Returns the recipes to try: every hub's, and a standardised one at two learning rates.

    A blind model that is tuned worse than the hubs would flatter them all.
    """
    width = max(recipe.architecture.width for recipe in hubs)
    standard = Recipe(Architecture("concat", "standardise", width), hubs[0].schedule)
    faster = replace(standard.schedule, learning_rate=_FASTER * standard.schedule.learning_rate)
    of_hubs = [Recipe(replace(hub.architecture, dropout=0.0), hub.schedule) for hub in hubs]
    return list(dict.fromkeys([replace(standard, schedule=faster), standard, *of_hubs]))


def train_blind(
    model: Blind,
    recipes: Sequence[Recipe],
    train: FoilExamples,
    validation: FoilExamples,
    seeds: Sequence[int],
) -> list[Trained]:
    """Picks the recipe that validates best with the first seed, and trains it with every seed."""
    train, validation = (
        FoilExamples(*blinded(split.vision, split.language, model), split.truth)
        for split in (train, validation)
    )

    def trained(recipe: Recipe, seed: int) -> Trained:
        return Trainer(recipe, train, validation, seed).fully_trained(name=model)

    def score(recipe: Recipe) -> float:
        tried = trained(recipe, seeds[0])
        logits = FrozenHub(tried.hub, validation.vision, validation.language).item_logits(
            tried.probe
        )
        return validation.truth.main_score(logits[None]).value

    best = max(recipes, key=score)
    return [trained(best, seed) for seed in seeds]
