"""Opens an audit's models, and lists them for scoring with their blind baselines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from hubspoke import devices
from hubspoke.addresses import DEFAULT_CONCURRENCY, is_address
from hubspoke.audits.layers import LayerPlan
from hubspoke.audits.naming import BLIND_RULES
from hubspoke.audits.series import places_in_series
from hubspoke.audits.settings import AuditSettings
from hubspoke.audits.skipping import why_skipped
from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError, suggest
from hubspoke.measures.shapes.shape import WITH_FOILS
from hubspoke.models.answer_rule import CommonAnswer
from hubspoke.models.blind_rules import BlindRule
from hubspoke.models.kinds import open_model
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.models.tower_memory import TowerMemory
from hubspoke.runs.cards import Budget, ModelCard
from hubspoke.runs.names import BLIND_WORDS, COMMON_ANSWER
from hubspoke.scoring.plan import ModelToScore

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool

_CHEAP_BUDGET = Budget(references=64)


def open_models(
    named: Mapping[str, object],
    twin: str | None,
    settings: AuditSettings,
    prompts: PromptSettings,
    items: Items,
    ray: "RayPool | None",
) -> dict[str, Model]:
    """The quick checks of all models come before the slow ones of any."""
    if (settings.concurrency or settings.max_requests) and not any(map(is_address, named.values())):
        flag = "--concurrency" if settings.concurrency else "--max-requests"
        raise InputError(f"{flag} is for served models, and this audit has none. Leave it out.")
    source = partial(
        ModelSource,
        trust_code=settings.trust_remote_code,
        prompt_settings=prompts,
        device=ray.worker.device if ray else devices.current(),
        is_local=not ray,
        concurrency=settings.concurrency or DEFAULT_CONCURRENCY,
        most_requests=settings.max_requests,
        base=twin and named[twin],
        memory=TowerMemory() if len(named) > 1 else None,
    )
    in_series = places_in_series(name for name in named if name != twin)
    opened = {
        name: open_model(source(name, model, is_in_series=name in in_series))
        for name, model in named.items()
    }
    require_use_of(prompts, [model.info for model in opened.values()])
    for name, model in opened.items():
        if model.info.has_blind_self and _blind_name(name) in opened:
            raise InputError(f'The name "{_blind_name(name)}" is taken. Give each model its own.')
        if any(benchmark.role == "boxes" for benchmark in items.benchmarks.values()):
            require_new_inputs(name, model.info)
        if not ray or model.info.is_served:
            model.check(items, looks_inside=not settings.no_inside)
            if len(opened) > 1:  # Only one model's weights are in memory at a time.
                model.close()
    return opened


def models_to_score(
    opened: Mapping[str, Model],
    items: Items,
    costly: Budget,
    layers: LayerPlan | None,
    base: str | None,
) -> Iterator[ModelToScore]:
    """`costly` is the budget of a model that needs a whole pass for each pairing."""
    cards = [model_card(name, model.info, items) for name, model in opened.items()]
    for card in in_training_order(cards, base):
        model = opened[card.name]
        info, budget = model.info, costly.model_copy(update={"is_sparing": model.info.is_served})
        measured = card.model_copy(
            update={
                "budget": budget if info.is_costly else _CHEAP_BUDGET,
                "answers_without_photo": info.answers_without_photo,
                "looking": layers and layers.settings(card.name, info),
            }
        )
        subjects = list(layers.subjects(info)) if layers and card.series is None else []
        yield ModelToScore(measured, [model], subjects=subjects)
        if info.has_blind_self:
            blind = {"name": _blind_name(card.name), "role": "blind_model", "is_rival": True}
            blind |= dict.fromkeys(("base", "series", "step"))
            yield ModelToScore(card.model_copy(update=blind), [model], has_photo=False)
    yield from blind_rules(items)


def model_card(name: str, info: ModelInfo, items: Items) -> ModelCard:
    return ModelCard(
        name=name,
        role="ready_made",
        seeds=tuple(range(info.prompts)) if info.prompts > 1 else (),
        description=info.description,
        has_threshold=info.threshold is not None,
        threshold=info.threshold or 0,
        answers_questions=info.answers_questions,
        is_served=info.is_served,
        skipped=tuple((s.name, why) for s in items.judged if (why := why_skipped(info, s))),
    )


def in_training_order(cards: Sequence[ModelCard], base: str | None) -> list[ModelCard]:
    """The cards with their base and any step: the base, the others, and then each series."""
    tuned = [card.name for card in cards if card.is_judged and card.name != base]
    places, placed = places_in_series(tuned), []
    for card in cards:
        series, step = places.get(card.name, (None, None))
        fields = {"base": base if card.name in tuned else None, "series": series, "step": step}
        placed.append(card.model_copy(update=fields))
    return sorted(placed, key=lambda card: (card.name != base, places.get(card.name, ("", -1))))


def blind_rules(items: Items) -> Iterator[ModelToScore]:
    """One rule answers open questions, and the others score the texts of the sets with foils."""
    rules: dict[str, Model] = {name: BlindRule(fit) for name, fit in BLIND_RULES.items()}
    for name, rule in (rules | {COMMON_ANSWER: CommonAnswer()}).items():
        skipped = [
            (benchmark.name, "the rule is for another kind of set")
            for benchmark in items.benchmarks.values()
            if benchmark.shape.asks not in (("open",) if name == COMMON_ANSWER else WITH_FOILS)
        ]
        if len(skipped) == len(items.benchmarks):
            continue
        card = ModelCard(
            name=name,
            role="blind_rule",
            has_threshold=name == BLIND_WORDS,
            is_cross_fitted=True,
            is_rival=True,
            skipped=tuple(skipped),
        )
        yield ModelToScore(card, [rule])


def require_use_of(prompts: PromptSettings, models: Iterable[ModelInfo]) -> None:
    """Raises InputError if no model uses a given prompt, scoring or processor setting."""
    known = [info.processor_settings for info in models if info.processor_settings is not None]
    if prompts.flags and not known:
        raise InputError(
            f"{prompts.flags[0]} is for generative models, and this audit has none. Leave it out."
        )
    names = sorted({name for settings in known for name in settings})
    for name in prompts.processor:
        if not names:
            raise InputError("--processor: a server prepares its photos itself. Leave it out.")
        if name not in names:
            raise InputError(f"--processor {name}: no such setting. {suggest(name, names)}")


def require_new_inputs(name: str, info: ModelInfo) -> None:
    if not info.takes_new_inputs:
        raise InputError(
            f"{name} reads stored vectors, so no part of a photo can be hidden from it. Train "
            "it on spokes that encode."
        )


def _blind_name(name: str) -> str:
    return f"{name}/no_photo"
