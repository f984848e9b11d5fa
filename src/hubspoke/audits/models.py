"""Opens an audit's models, and hands them to the evaluation with their blind baselines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hubspoke import devices
from hubspoke.scoring.cost import Forecast, forecast
from hubspoke.audits.layers import Inspection
from hubspoke.audits.naming import BLIND_RULES
from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError, suggest
from hubspoke.scoring.controls import Budget
from hubspoke.scoring.outputs import Entrant, work_of
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.blind_rules import BlindRule
from hubspoke.models.kinds import open_model
from hubspoke.models.model import Model
from hubspoke.models.source import ModelSource
from hubspoke.progress import note
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import BLIND_WORDS
from hubspoke.cache.store import FeatureStore, Work

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool

_BUDGET = Budget(references=64)


def open_models(
    named: Mapping[str, object],
    asking: PromptSettings,
    items: Items,
    cluster: "RayPool | None",
    *,
    trust_code: bool,
) -> dict[str, Model]:
    device = cluster.worker.device if cluster else devices.current()
    opened = {
        name: open_model(ModelSource(name, model, trust_code, asking, device, is_local=not cluster))
        for name, model in named.items()
    }
    require_use_of(asking, opened.values())
    for name, model in opened.items():
        if model.without_photo() and _blind_name(name) in opened:
            raise InputError(f'The name "{_blind_name(name)}" is taken. Give each model its own.')
        if any(own.role == "boxes" for own in items.benchmarks.values()):
            model.require_new_inputs(name)
        if not cluster:
            model.check(items)
    return opened


@dataclass(frozen=True)
class Field:
    """An audit's models, with what they are to be given."""

    opened: dict[str, Model]
    """It is emptied as they are taken, so that each one's weights are freed once it is scored."""
    items: Items
    costly: Budget
    inspection: Inspection | None

    def entrants(self, cluster: "RayPool | None") -> Iterator[Entrant]:
        for entrant in self._of_models():
            inside = self._inside_work(entrant)
            if cluster and entrant.models[0].key:
                for work in (*work_of(entrant, self.items), *inside):
                    cluster.fill(work.store, work.inputs, work.description)
            else:
                if cluster:
                    note(f"{entrant.card.name} has no revision, so it runs here and not on Ray.")
                self._prepare(entrant, inside)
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

    def forecasts(self) -> dict[str, Forecast]:
        return {
            own.card.name: self._forecast(own, self._inside_work(own), is_dry=True)
            for own in self._of_models()
        }

    def _prepare(self, entrant: Entrant, inside: Sequence[Work[Any]]) -> None:
        """Says how long it will take if that is long, and looks inside while it is loaded."""
        (model,), name = entrant.models, entrant.card.name
        if (coming := self._forecast(entrant, inside, is_dry=False)).is_long:
            note(coming.with_advice(name))
        for work in inside:
            if isinstance(work.store, FeatureStore):
                work.store.complete(work.inputs, description=work.description)
        if self.inspection and entrant.card.looking:
            self.inspection.draw_maps(name, model)

    def _of_models(self) -> Iterator[Entrant]:
        for name in list(self.opened):
            model = self.opened.pop(name)
            card = ModelCard(
                name=name,
                role="ready_made",
                seeds=tuple(range(model.prompts)) if model.prompts > 1 else (),
                description=model.description,
                has_threshold=model.has_threshold,
                threshold=model.threshold,
                answers_questions=model.answers_questions,
            )
            looking = self.inspection.looking(name, model) if self.inspection else None
            budget = self.costly if model.is_costly else _BUDGET
            yield Entrant(card.model_copy(update={"looking": looking}), [model], budget)
            if blind := model.without_photo():
                changes = {"name": _blind_name(name), "role": "blind_model", "is_rival": True}
                yield Entrant(card.model_copy(update=changes), [blind])

    def _inside_work(self, entrant: Entrant) -> list[Work[Any]]:
        if not (self.inspection and entrant.card.looking):
            return []
        return list(self.inspection.work(entrant.models[0], entrant.card.looking))

    def _forecast(self, entrant: Entrant, inside: Sequence[Work[Any]], *, is_dry: bool) -> Forecast:
        (model,) = entrant.models
        works = [*work_of(entrant, self.items), *inside]
        advice = [*model.advice, "--limit N, for at most N items of each set"]
        if entrant.budget and entrant.budget.items:
            advice.append(
                f"--controls N, for controls on fewer than {entrant.budget.items} of them"
            )
        if self.inspection and entrant.card.looking:
            works += self.inspection.map_work(model)
            if model.is_costly:
                advice.append("--no-inside, for scores and controls only")
        if model.prompts > 1:
            advice.append("one --prompt")
        return forecast(works, advice, is_dry=is_dry)


def _blind_name(name: str) -> str:
    return f"{name}/no_photo"


def require_use_of(asking: PromptSettings, models: Iterable[Model]) -> None:
    """A flag or a setting that no model takes would be ignored in silence."""
    known = [own.processor_settings for own in models if own.processor_settings]
    if asking.flags and not known:
        raise InputError(
            f"{asking.flags[0]} is for generative models, and this audit has none. Leave it out."
        )
    names = sorted({name for own in known for name in own})
    for name in asking.processor:
        if name not in names:
            raise InputError(f"--processor {name}: no such setting. {suggest(name, names)}")
