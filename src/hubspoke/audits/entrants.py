"""Opens an audit's models, and hands them to the evaluation with their blind baselines."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hubspoke import devices
from hubspoke.audits.forecast import Forecast, forecast
from hubspoke.audits.naming import BLIND_RULES
from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError, suggest
from hubspoke.evaluation.controls import Budget
from hubspoke.evaluation.predicting import Entrant, work_of
from hubspoke.models.asking import Asking
from hubspoke.models.blind_rules import BlindRule
from hubspoke.models.kinds import open_model
from hubspoke.models.model import Model
from hubspoke.models.request import Request
from hubspoke.progress import note
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import BLIND_WORDS

if TYPE_CHECKING:
    from hubspoke.evaluation.cluster import Cluster

_BUDGET = Budget(references=64)


def open_models(
    named: Mapping[str, object],
    asking: Asking,
    items: Items,
    cluster: "Cluster | None",
    *,
    trust_code: bool,
) -> dict[str, Model]:
    device = cluster.worker.device if cluster else devices.current()
    opened = {
        name: open_model(Request(name, model, trust_code, asking, device, is_local=not cluster))
        for name, model in named.items()
    }
    _require_use_of(asking, opened)
    for name, model in opened.items():
        if model.without_photo() and _blind_name(name) in opened:
            raise InputError(f'The name "{_blind_name(name)}" is taken. Give each model its own.')
        if not cluster:
            model.check(items)
    return opened


def entrants(
    opened: dict[str, Model], items: Items, costly: Budget, cluster: "Cluster | None"
) -> Iterator[Entrant]:
    """Says how long each model will take if that is long, or has the cluster do its work."""
    for entrant in _of_models(opened, costly):
        name = entrant.card.name
        if not cluster:
            if (coming := _forecast(entrant, items, is_dry=False)).is_long:
                note(coming.with_advice(name))
        elif entrant.models[0].key:
            for work in work_of(entrant, items):
                cluster.fill(work.store, work.inputs, work.description)
        else:
            note(f"{name} runs here and not on Ray, since it has no revision to be cached under.")
        yield entrant
    for name, fit in BLIND_RULES.items():
        card = ModelCard(
            name=name,
            role="blind_rule",
            has_threshold=name == BLIND_WORDS,
            is_cross_fitted=True,
            is_rival=True,
        )
        yield Entrant(card, [BlindRule(fit)])


def forecasts(
    opened: dict[str, Model], items: Items, costly: Budget
) -> Iterator[tuple[str, Forecast]]:
    for entrant in _of_models(opened, costly):
        yield entrant.card.name, _forecast(entrant, items, is_dry=True)


def _of_models(opened: dict[str, Model], costly: Budget) -> Iterator[Entrant]:
    """Empties `opened` as it goes, so that each model's weights are freed once it is scored."""
    for name in list(opened):
        model = opened.pop(name)
        card = ModelCard(
            name=name,
            role="ready_made",
            seeds=tuple(range(model.prompts)) if model.prompts > 1 else (),
            has_threshold=model.has_threshold,
            answers_questions=model.answers_questions,
        )
        yield Entrant(card, [model], costly if model.is_costly else _BUDGET)
        if blind := model.without_photo():
            changes = {"name": _blind_name(name), "role": "blind_model", "is_rival": True}
            yield Entrant(card.model_copy(update=changes), [blind])


def _forecast(entrant: Entrant, items: Items, *, is_dry: bool) -> Forecast:
    (model,) = entrant.models
    advice = [*model.advice, "--limit N, for at most N items of each set"]
    if entrant.budget and entrant.budget.items:
        advice.append(f"--controls N, for controls on fewer than {entrant.budget.items} of them")
    if model.prompts > 1:
        advice.append("one --prompt")
    return forecast(work_of(entrant, items), advice, is_dry=is_dry)


def _blind_name(name: str) -> str:
    return f"{name}/no_photo"


def _require_use_of(asking: Asking, opened: Mapping[str, Model]) -> None:
    """A flag or a setting that no model takes would be ignored in silence."""
    known = [own.processor_settings for own in opened.values() if own.processor_settings]
    if asking.flags and not known:
        raise InputError(
            f"{asking.flags[0]} is for generative models, and this audit has none. Leave it out."
        )
    names = sorted({name for own in known for name in own})
    for name in asking.processor:
        if name not in names:
            raise InputError(f"--processor {name}: no such setting. {suggest(name, names)}")
