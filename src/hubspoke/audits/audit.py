"""The questions for ready-made models, with no training."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hubspoke import devices, pipeline
from hubspoke.analyses.shared.datasets import left_out_rows
from hubspoke.audits.advice import shortening_flags
from hubspoke.audits.counts import count_rows, count_warnings
from hubspoke.audits.dry_run import DryRun
from hubspoke.audits.keywords import DryRunSettings, Models, RealRunSettings, with_keywords
from hubspoke.audits.layers import LayerPlan, with_box_tests, with_twin
from hubspoke.audits.models import models_to_score, open_models
from hubspoke.audits.naming import named_models
from hubspoke.audits.rounds import Rounds
from hubspoke.audits.sensitivity import smallest_changes
from hubspoke.audits.sets import load_sets_of
from hubspoke.audits.settings import AuditSettings
from hubspoke.audits.skipping import fitted_to
from hubspoke.audits.training_overlap import count_seen
from hubspoke.data.asking import INSTRUCTIONS
from hubspoke.data.benchmark import Items
from hubspoke.data.sets.load import LoadedSets
from hubspoke.data.trained_on import TrainingList, read_trained_on
from hubspoke.environment import call_environment
from hubspoke.files import digest, writing_nothing
from hubspoke.models.model import Model
from hubspoke.models.prompt_settings import read_prompt_settings
from hubspoke.progress import Clock
from hubspoke.runs.cards import Budget
from hubspoke.runs.folder import lock_default_folder, lock_run_folder
from hubspoke.runs.stored import Run
from hubspoke.scoring.cost import Forecast
from hubspoke.scoring.execute import dry_run
from hubspoke.scoring.joining import join_ray
from hubspoke.scoring.missing import MissingScoresError
from hubspoke.scoring.plan import ScoringPlan

_COSTLY_REFERENCES, _COSTLY_PARTNERS = 8, 2


@with_keywords(RealRunSettings, DryRunSettings)
@call_environment()
def audit(models: Models, settings: AuditSettings) -> Run | DryRun:
    """Scores ready-made models on benchmarks, with the controls that need no training.

    Args:
        models: each is a name on the Hugging Face hub, a folder, `"NAME=FOLDER"`, a hub's folder
            in a run, a server's address such as `"http://HOST/v1#MODEL"`, a `Scorer` or
            `DualEncoder` of your own, `(model, processor)` of transformers, or
            `(model, preprocess, tokenizer)` of open_clip. A mapping gives them names. A folder of
            `checkpoint-N`, `step-N` or `epoch_N` is a series.
        settings: ...

    Raises:
        InputError: a model, a set or a photo cannot be used.
    """
    prompts = read_prompt_settings(settings.scoring, settings.prompt, settings.processor)
    named, twin = with_twin(named_models(models), settings.twin)
    address, clock, folder = None if settings.dry_run else settings.ray, Clock(), None
    with (
        devices.using(settings.device, half=settings.half, has_workers=address is not None),
        join_ray(address, settings.device) as ray,
        writing_nothing() if settings.dry_run else nullcontext(),
        ExitStack() as locks,
    ):
        if settings.out is not None and not settings.dry_run:
            folder = locks.enter_context(
                lock_run_folder(Path(settings.out).expanduser(), job="audit")
            )
        with clock("data"):
            sets = load_sets_of(settings)
            trained_on, items = (
                read_trained_on(settings.trained_on),
                _with_tests(sets.items, settings),
            )
        with clock("models"):
            opened = open_models(named, twin, settings, prompts, items, ray)
            items, on_unasked = fitted_to({n: model.info for n, model in opened.items()}, items)
            judged = items.without(items.benchmarks.keys() - {each.name for each in items.judged})
            sets = replace(sets, items=judged, warnings=[*on_unasked, *sets.warnings])
            inputs = _Inputs(settings, sets, trained_on, opened, twin)
            plan = pipeline.plan(job := inputs.job(items))
            rounds = Rounds(sets.items, settings, opened, inputs.job)
        if settings.dry_run:
            notes = list(smallest_changes(sets.items, len(opened) - 1)) if twin else []
            return DryRun(job.counts, _forecasts(inputs, plan, rounds), job.warnings, notes)
        fingerprint = _fingerprint(job, plan, settings)
        folder = folder or locks.enter_context(
            lock_default_folder("audit", job="audit", fingerprint=fingerprint)
        )
        with clock("scoring"):
            if rounds.can_stop_early:
                plan = pipeline.plan(job := inputs.job(_beside_tests(rounds.score(ray), items)))
            while True:
                try:
                    scored = pipeline.score(plan, ray, loaded=rounds.loaded)
                    break
                except MissingScoresError as missing:
                    job = inputs.job(_with_tests(missing.remaining(job.items), settings))
                    plan = pipeline.plan(job)
        job = replace(job, facts={**job.facts, "fingerprint": fingerprint})
        return pipeline.conclude(job, plan, scored, folder, clock)


@dataclass(frozen=True)
class _Inputs:
    """What an audit has read and opened."""

    settings: AuditSettings
    sets: LoadedSets
    trained_on: TrainingList | None
    models: Mapping[str, Model]
    twin: str | None

    def job(self, items: Items) -> pipeline.Job:
        settings, infos = self.settings, {name: model.info for name, model in self.models.items()}
        seen, on_seen = count_seen(items, self.sets.photos, infos, self.trained_on)
        counts = [*left_out_rows(self.sets.left_out), *count_rows(items, infos), *seen]
        of_models = [warning for info in infos.values() for warning in info.warnings]
        costly = Budget(
            references=_COSTLY_REFERENCES, items=settings.control_items, partners=_COSTLY_PARTNERS
        )
        share_items = bool(self.twin) and any(info.is_costly for info in infos.values())
        is_drawn = settings.has_only_drawn_sets
        is_brief = is_drawn and settings.has_rounds_on_drawn
        layers = LayerPlan(
            items, settings.control_items, self.twin, share_items, is_drawn, is_brief
        )
        files = [
            f for f in (settings.trained_on, settings.boxes) if isinstance(f, str | os.PathLike)
        ]
        entries = models_to_score(
            self.models, items, costly, None if settings.no_inside else layers, self.twin
        )
        judged = np.concatenate([items.rows_of(benchmark.name) for benchmark in items.judged])
        photos = digest([items.photos[n].digest for n in np.unique(items.photo_of[judged])])
        return pipeline.Job(
            name="audit",
            items=items,
            models=[
                replace(entry, advice=list(shortening_flags(entry, self.sets.items, settings)))
                for entry in entries
            ],
            margin=float(settings.margin),
            counts=counts,
            facts={
                "models": {name: info.identity for name, info in infos.items()},
                "options": settings.for_manifest(),
                "instructions": INSTRUCTIONS,
                "controls": costly.model_dump(),
                "limit": settings.limit and int(settings.limit),
                "checksums": self.sets.checksums | {"photos": photos},
            },
            warnings=[*count_warnings(counts), *on_seen, *of_models, *self.sets.warnings],
            places=[*settings.image_folders, *(Path(file).expanduser() for file in files)],
        )


def _with_tests(items: Items, settings: AuditSettings) -> Items:
    if settings.boxes is None:
        return items
    return with_box_tests(items, Path(settings.boxes).expanduser(), most=settings.control_items)


def _beside_tests(scored: Items, whole: Items) -> Items:
    """The sets as far as rounds took them, with any box tests, which are of the whole sets."""
    tests = [benchmark for benchmark in whole.benchmarks.values() if benchmark.role != "judged"]
    return Items([*scored.judged, *tests])


def _forecasts(inputs: _Inputs, whole: ScoringPlan, rounds: Rounds) -> dict[str, Forecast]:
    if not rounds.can_stop_early:
        return dry_run(whole)
    each_round = list(rounds.plans())
    shortest, longest = (
        pipeline.plan(inputs.job(_beside_tests(scored, whole.items)))
        for scored in (rounds.first_look(), rounds.last_look())
    )
    return dry_run(whole, most=[*each_round, longest], least=[each_round[0], shortest])


def _fingerprint(job: pipeline.Job, plan: ScoringPlan, settings: AuditSettings) -> str | None:
    """Equal for the same audit again. A model with no key may have changed, and so gives None."""
    keys = [step.model.info.key for step in plan.steps if step.entry.card.is_judged]
    cards = [entry.card.model_dump() for entry in job.models]
    rounds = settings.until_settled, settings.budget and float(settings.budget), settings.no_rounds
    return (
        digest(keys, cards, plan.items_key, job.margin, job.counts, rounds) if all(keys) else None
    )
