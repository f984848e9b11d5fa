"""Does a plan's work: here, on Ray, or as a dry run that only counts and times it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hubspoke.allocator import reuse_large_blocks
from hubspoke.cache.store import FeatureStore
from hubspoke.progress import note
from hubspoke.scoring.cost import Forecast, Paces, forecast
from hubspoke.scoring.plan import ScoringPlan, Step
from hubspoke.scoring.work import Round, in_turn, rounds_of

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool


def execute(plan: ScoringPlan, ray: "RayPool | None" = None, *, closes: bool = True) -> None:
    """Fills the models' stores. It says first how long a model will take, if that is long."""
    reuse_large_blocks()
    for step, rounds in _steps(plan, closes=closes):
        name, has_work = step.entry.card.name, any(each.inputs for each in rounds[0].expected)
        is_on_ray = ray is not None and step.model.info.key is not None
        if ray and has_work and not (is_on_ray or step.model.info.is_served):
            note(f"{name} has no revision, so it runs here and not on Ray.")
        if not is_on_ray and (coming := forecast(rounds, step.entry.advice, is_dry=False)).is_long:
            note(coming.with_advice(name))
        for pending in itertools.chain.from_iterable(each.actual() for each in rounds):
            if ray and isinstance(pending.store, FeatureStore):
                ray.fill(pending.store, pending.shards(), pending.description)
            else:
                pending.store.fill_all(pending.shards(), description=pending.description)


def dry_run(
    plan: ScoringPlan, *, most: Sequence[ScoringPlan] = (), least: Sequence[ScoringPlan] = ()
) -> dict[str, Forecast]:
    """By the name of each model that has inputs to encode, cached or not.

    With rounds, `most` has the plans of the longest run that there can be, in their order, and
    `least` those of the shortest. The inputs that are timed are always those of `plan`.
    """
    forecasts = {}
    for step, rounds in _steps(plan):
        name, advice = step.entry.card.name, step.entry.advice
        if step.entry.card.role == "blind_rule":
            continue
        paces: Paces = {}
        forecasts[name] = forecast(rounds, advice, is_dry=True, paces=paces)
        if most:
            longest, shortest = (
                forecast(_in_turn(plans, name), advice, is_dry=True, paces=paces)
                for plans in (most, least)
            )
            forecasts[name] = replace(longest, cached=forecasts[name].cached, least=shortest)
    return forecasts


def _in_turn(plans: Sequence[ScoringPlan], model: str) -> list[Round]:
    return in_turn([step for plan in plans for step in plan.steps if step.entry.card.name == model])


def _steps(plan: ScoringPlan, *, closes: bool = True) -> Iterator[tuple[Step, list[Round]]]:
    """Each model is closed before the next one starts, so only one has weights in memory."""
    for model, steps in itertools.groupby(plan.steps, lambda step: step.model):
        for step in steps:
            yield step, rounds_of(step)
        if closes:
            model.close()
