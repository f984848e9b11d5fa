"""The inputs that a step of a plan has yet to encode. A dry run and a real one read the same."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from hubspoke.cache.store import KeepingStore, Work
from hubspoke.models.model import Model
from hubspoke.scoring.occlusion import Subject, deletion_work, map_work
from hubspoke.scoring.plan import Step


@dataclass(frozen=True)
class Pending:
    store: KeepingStore[Any]
    inputs: dict[str, Any]
    """By digest. Whoever encodes some of them early takes those out."""
    cached: int
    """How many more are asked for, which the store has."""
    description: str

    def shards(self) -> list[dict[str, Any]]:
        return self.store.shards_of(self.inputs)


class Round(NamedTuple):
    """Work that can start once the rounds before it are done."""

    expected: Sequence[Pending]
    """As far as it can be known now. It has as many inputs of each kind as the actual work."""
    actual: Callable[[], Sequence[Pending]]


def rounds_of(step: Step) -> list[Round]:
    """All that the analyses and the maps need, and then each map's deletion test."""
    model, subjects = step.model, step.entry.subjects
    works = [*model.inputs(step.items, step.all_queries())]
    works += [work for test in step.side_tests for work in model.inputs(test.items, [test.query])]
    works += [work for subject in subjects for work in map_work(model, subject)]
    first = _pending(works)
    return [Round(first, lambda: first), *(_deletion_round(model, each) for each in subjects)]


def in_turn(steps: Sequence[Step]) -> list[Round]:
    """The work of one model's steps, for a dry run. Each lacks what those before it will encode."""
    planned: dict[KeepingStore[Any], set[str]] = {}
    first, later = [], []
    for step in steps:
        start, *rest = rounds_of(step)
        later += rest
        for pending in start.expected:
            known = planned.setdefault(pending.store, set())
            inputs = {name: given for name, given in pending.inputs.items() if name not in known}
            first.append(replace(pending, inputs=inputs))
            known.update(inputs)
    return [Round(first, lambda: first), *later]


def _deletion_round(model: Model, subject: Subject) -> Round:
    """Which parts are deleted depends on the maps.

    Until those are known, nobody can say which of the inputs are cached. All of them are then
    encoded, which keeps the count the same whatever the maps show.
    """
    if not any(pending.inputs for pending in _pending(map_work(model, subject))):
        known = _pending(deletion_work(model, subject))
        return Round(known, lambda: known)
    whole = partial(_pending, skips_cached=False)
    expected = whole(deletion_work(model, subject, is_guess=True))
    return Round(expected, lambda: whole(deletion_work(model, subject)))


def _pending(works: Iterable[Work[Any]], *, skips_cached: bool = True) -> list[Pending]:
    """One for each store and kind of input, since a shard holds only one kind."""
    merged: dict[tuple[KeepingStore[Any], bool], tuple[str, dict[str, Any]]] = {}
    for work in works:
        if isinstance(work.store, KeepingStore):
            has_swaps = any(getattr(given, "other", None) for given in work.inputs.values())
            _, inputs = merged.setdefault((work.store, has_swaps), (work.description, {}))
            inputs.update(work.inputs)
    pending = []
    for (store, _), (description, inputs) in merged.items():
        lacking = store.lacking(inputs) if skips_cached else inputs
        pending.append(Pending(store, lacking, len(inputs) - len(lacking), description))
    return pending
