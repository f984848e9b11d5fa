"""Scores sets in rounds of growing size, and stops on each once every model's grade is settled."""

import bisect
import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hubspoke import pipeline
from hubspoke.analyses.audit import lost_in
from hubspoke.analyses.audit.loss_rule import fewest_groups
from hubspoke.analyses.core.decision_rule import CANNOT_TELL
from hubspoke.analyses.core.grades import SHORT, grade_needs, is_graded, skill_score
from hubspoke.audits.settings import AuditSettings
from hubspoke.audits.skipping import why_skipped
from hubspoke.data.account import BEYOND_BUDGET, BEYOND_DEFAULT, NOT_NEEDED, count_items
from hubspoke.data.benchmark import DRAWN, Benchmark, Items, Stop, shape_of_rows
from hubspoke.data.records import can_be_scored
from hubspoke.measures.shapes.grid import Grid
from hubspoke.models.model import Model
from hubspoke.progress import note
from hubspoke.runs.cards import ModelCard
from hubspoke.scoring.missing import MissingScoresError
from hubspoke.scoring.plan import ScoringPlan, make_plan

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool

FIRST_LOOK = 25
# A look at nearly the whole set would save little, and would take a share of the 5%.
_LARGEST_PART = 2 / 3
# By default, since one more round would cost such a model as much as all those before it.
_LAST_LOOK_IF_GENERATIVE = 100
_REASONS: dict[Stop | None, str] = {"budget": BEYOND_BUDGET, "default": BEYOND_DEFAULT}


def has_rounds(benchmark: Benchmark, settings: AuditSettings) -> bool:
    """Whether a set may stop early. The user's sets may only if the user asks."""
    is_asked_for = settings.has_rounds_on_all or (
        benchmark.family == DRAWN and settings.has_rounds_on_drawn
    )
    return is_asked_for and is_graded(benchmark)


def is_large_enough(benchmark: Benchmark) -> bool:
    """Whether a set has enough clusters for a look at a part of it."""
    return _LARGEST_PART * (int(benchmark.shape.clusters.max()) + 1) >= FIRST_LOOK


def look_sizes(benchmark: Benchmark) -> list[int]:
    """The numbers of clusters at which rounds may stop on a set. The last is the whole set."""
    whole, size, sizes = int(benchmark.turns.max()) + 1, FIRST_LOOK, []
    while size <= _LARGEST_PART * whole:
        rows = benchmark.rows.filter(benchmark.turns < size)
        shape = shape_of_rows(rows, benchmark.kind)
        if can_be_scored(rows) and type(shape) is type(benchmark.shape) and len(shape.items):
            sizes.append(size)
        size *= 2
    return [*sizes, whole]


@dataclass
class _Progress:
    """How far one set has come."""

    whole: Benchmark
    sizes: Sequence[int]
    look: int = 0
    cut_short: Stop | None = None
    """Why it stopped with a grade still open, if it did."""

    @property
    def is_open(self) -> bool:
        """Whether a round could still decide anything. The last look needs none."""
        return self.look < len(self.sizes) - 1 and not self.cut_short

    def rows_at(self, look: int) -> int:
        return int((self.whole.turns < self.sizes[look]).sum())

    def part(self) -> Benchmark:
        """The set as it is scored if it stops here."""
        if len(self.sizes) == 1:
            return self.whole
        stopped: Stop = self.cut_short or ("settled" if self.is_open else "end")
        reason = _REASONS.get(self.cut_short, NOT_NEEDED)
        part = self.whole.without(self.whole.turns >= self.sizes[self.look], reason)
        return replace(part, looks=len(self.sizes), stopped=stopped)


class Rounds:
    """The rounds of one audit.

    A set stops at the first look at which all the models' grades are settled. A model's open grade
    alone rules out a look, so each model goes on for as long as it can, and is loaded seldom.
    """

    def __init__(
        self,
        items: Items,
        settings: AuditSettings,
        models: Mapping[str, Model],
        job_of: Callable[[Items], pipeline.Job],
    ) -> None:
        """`job_of` makes the audit of any part of the items."""
        self._settings, self._models, self._job_of = settings, models, job_of
        is_generative = any(model.info.answers_questions for model in models.values())
        is_capped = is_generative and not settings.has_rounds_on_all
        self._cap = _LAST_LOOK_IF_GENERATIVE if is_capped else math.inf
        self._start_on(items)
        self.loaded: Model | None = None
        """The model that was scored last. It is left open, for what is asked of it next."""

    def _start_on(self, items: Items) -> None:
        self._items = items
        self._sets = {
            whole.name: _Progress(
                whole, look_sizes(whole) if has_rounds(whole, self._settings) else [0]
            )
            for whole in items.judged
        }

    @property
    def can_stop_early(self) -> bool:
        return any(len(progress.sizes) > 1 for progress in self._sets.values())

    def first_look(self) -> Items:
        """The items that are scored if every grade is settled at once."""
        return Items(replace(progress, look=0).part() for progress in self._sets.values())

    def last_look(self) -> Items:
        """The items that are scored if no grade is ever settled."""
        return Items(replace(p, look=self._last_of(p)).part() for p in self._sets.values())

    def _last_of(self, progress: _Progress) -> int:
        return min(bisect.bisect_left(progress.sizes, self._cap), len(progress.sizes) - 1)

    def plans(self) -> Iterator[ScoringPlan]:
        """Each round's plan, for all the models, if no grade is ever settled."""
        for look in range(max(len(progress.sizes) for progress in self._sets.values()) - 1):
            at_look = [
                replace(p, look=look) for p in self._sets.values() if look <= self._last_of(p)
            ]
            if parts := [progress.part() for progress in at_look if progress.is_open]:
                yield self._plan(Items(parts), self._models)[1]

    def score(self, ray: "RayPool | None") -> Items:
        """Plays the rounds, and returns the items up to where each set stopped.

        A round after the first starts only if, at the pace so far, it ends within the budget.
        """
        start, minutes = time.monotonic(), self._settings.budget
        while True:
            try:
                self._play(ray, start, minutes and 60 * minutes)
                return Items(progress.part() for progress in self._sets.values())
            except MissingScoresError as missing:  # What was scored is in the stores.
                self._start_on(missing.remaining(self._items))

    def _play(self, ray: "RayPool | None", start: float, seconds: float | None) -> None:
        is_done: dict[tuple[str, str, int], bool] = {}
        """By model, set and look: whether that model would let the set stop there."""
        while True:
            open_sets = {name: p for name, p in self._sets.items() if p.is_open}
            waiting = {
                model: [
                    name
                    for name, p in open_sets.items()
                    if (model, name, p.look) not in is_done
                    if not why_skipped(self._models[model].info, p.whole)
                ]
                for model in sorted(self._models, key=lambda m: self._models[m] is not self.loaded)
            }
            unsettled = [
                p
                for name, p in open_sets.items()
                if not all(is_done.get((model, name, p.look), True) for model in self._models)
            ]
            # Under a time limit the models keep in step, so that the pace is that of them all.
            if unsettled and (seconds is None or not any(waiting.values())):
                has_time = seconds is None or self._time_after(unsettled, start) <= seconds
                for progress in unsettled:
                    if has_time and progress.look < self._last_of(progress):
                        progress.look += 1
                    else:
                        progress.cut_short = "default" if has_time else "budget"
            elif model := next((model for model, names in waiting.items() if names), None):
                for name, done in self._round(model, waiting[model], ray).items():
                    is_done[model, name, open_sets[name].look] = done
            else:
                return

    def _time_after(self, growing: Sequence[_Progress], start: float) -> float:
        """The seconds that will have passed once these sets have had their next round."""
        scored = sum(p.rows_at(p.look) for p in self._sets.values() if len(p.sizes) > 1)
        coming = sum(p.rows_at(p.look + 1) - p.rows_at(p.look) for p in growing)
        return (time.monotonic() - start) * (1 + coming / scored)

    def _round(self, model: str, names: Sequence[str], ray: "RayPool | None") -> dict[str, bool]:
        """Scores a model on these sets as far as they have come, and says which may stop."""
        if self.loaded not in (None, self._models[model]):
            self.loaded.close()
        self.loaded = self._models[model]
        job, plan = self._plan(Items(self._sets[name].part() for name in names), [model])
        size = sum(count_items(benchmark.rows) for benchmark in job.items.judged)
        note(f"Grading {model} on {size:,} items of {', '.join(names)}.")
        try:
            outputs = pipeline.score_round(job, plan, ray)
        except MissingScoresError as missing:
            places = [
                self._items.rows_of(name)[p.whole.turns < p.sizes[p.look]]
                for name, p in zip(names, map(self._sets.__getitem__, names), strict=True)
            ]
            raise missing.at(np.concatenate(places)) from None
        card = outputs.cards.model(model)
        return {
            name: _may_stop(skill_score(outputs, model, name).grade, card, self._sets[name])
            for name in names
        }

    def _plan(self, items: Items, models: Collection[str]) -> tuple[pipeline.Job, ScoringPlan]:
        """What these models' grades need on some items, with the blind rules.

        What tells where a skill is lost is recorded in the same passes, so it is asked for too.
        """
        job, needs = self._job_of(items), [grade_needs, lost_in.ANALYSIS.needs]
        entries = [
            replace(entry, subjects=())
            for entry in job.models
            if entry.card.name in models or entry.card.role == "blind_rule"
        ]
        return replace(job, models=entries), make_plan(items, entries, needs)


def _may_stop(grade: str, card: ModelCard, progress: _Progress) -> bool:
    """Finding where a skill is lost takes more groups than grading it does."""
    is_looked_into = card.looking is not None and card.looking.offers != "scores"
    if grade in SHORT and is_looked_into and isinstance(progress.whole.shape, Grid):
        return progress.sizes[progress.look] >= fewest_groups(is_generative=card.answers_questions)
    return grade != CANNOT_TELL
