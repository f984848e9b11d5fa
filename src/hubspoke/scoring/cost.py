"""How much work an audit's models have left, and how long it will take on this machine."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from hubspoke.files import writing_nothing
from hubspoke.models.pair_scorer import Pair
from hubspoke.progress import format_duration
from hubspoke.runs.results import Row
from hubspoke.cache.store import FeatureStore, Work

_WARM_UP, _TIMED, _MOST_TIMED_PAIRS = 4, 32, 48
_FEWEST_PARTS_WORTH_TIMING = 12


@dataclass(frozen=True)
class Forecast:
    """Of one model."""

    passes: dict[str, int]
    """How many photos, texts or pairings it has yet to take."""
    cached: int
    seconds: float
    advice: Sequence[str]
    """The flags that would shorten it."""

    def __str__(self) -> str:
        passes = " and ".join(f"{count:,} {unit}" for unit, count in self.passes.items() if count)
        if not passes:
            return "nothing to compute, since all is cached"
        cached = f" ({self.cached:,} more inputs are cached)" if self.cached else ""
        return f"{passes}{cached}, in about {format_duration(self.seconds)}"

    def with_advice(self, name: str) -> str:
        lines = [f"{name}: {self}."]
        if self.is_long:
            lines += ["To shorten it:", *(f"  {own}" for own in self.advice)]
        return "\n".join(lines)

    @property
    def is_long(self) -> bool:
        return self.seconds >= 120


@dataclass(frozen=True, repr=False)
class DryRun:
    """What an audit would do. Print it to read it."""

    counts: Sequence[Row]
    models: Mapping[str, Forecast]
    warnings: Sequence[str]

    @property
    def seconds(self) -> float:
        return sum(own.seconds for own in self.models.values())

    def __repr__(self) -> str:
        sizes = {(r.dataset, r.metric): r.value for r in self.counts if r.analysis == "datasets"}
        lines = [
            f"{name}: {count:,.0f} captions or questions, on {sizes[name, 'photos']:,.0f} photos."
            for (name, metric), count in sizes.items()
            if metric == "items"
        ]
        lines += [own.with_advice(name) for name, own in self.models.items()]
        lines += [f"Warning: {own}" for own in self.warnings]
        lines.append(
            f"In all, about {format_duration(self.seconds)} on this machine, with the controls, "
            "judging by a few inputs. Nothing was written."
        )
        return "\n".join(lines)


def forecast(works: Iterable[Work[Any]], advice: Sequence[str], *, is_dry: bool) -> Forecast:
    """Times a few inputs. Unless it `is_dry`, their outputs are stored, and so not wasted."""
    passes: Counter[str] = Counter()
    cached, seconds = 0, 0.0
    for work in _merged(works):
        missing = {name: work.inputs[name] for name in work.store.missing(work.inputs)}
        cached += len(work.inputs) - len(missing)
        if not missing:
            continue
        first = next(iter(missing.values()))
        if isinstance(first, Pair) and first.photo:
            parts = sorted(_by_photo(missing), key=len)
            passes.update(photos=len(parts), pairings=len(missing))
            estimate = _seconds_for_pairs
        else:
            parts = [[name] for name in missing]
            passes["texts" if isinstance(first, str | Pair) else "photos"] += len(missing)
            estimate = _seconds_for_inputs
        is_kept = isinstance(work.store, FeatureStore) and not is_dry
        if is_dry or (is_kept and len(parts) >= _FEWEST_PARTS_WORTH_TIMING):
            with writing_nothing() if is_dry else nullcontext():
                seconds += estimate(_Timer(work, is_kept), parts)
    return Forecast(dict(passes), cached, seconds, advice)


def _merged(works: Iterable[Work[Any]]) -> list[Work[Any]]:
    """One for each store and kind of input, since each is timed by itself."""
    merged: dict[tuple[int, bool], Work[Any]] = {}
    for work in works:
        has_swaps = any(getattr(own, "other", None) for own in work.inputs.values())
        first = merged.get(key := (id(work.store), has_swaps), work)
        merged[key] = Work(work.store, {**first.inputs, **work.inputs}, work.description)
    return list(merged.values())


def _by_photo(pairs: Mapping[str, Pair]) -> list[list[str]]:
    """Unlike a store's shards, these join the pairs of one photo from several works."""
    names: dict[str, list[str]] = {}
    for name, pair in pairs.items():
        names.setdefault(pair.image.digest, []).append(name)
    return list(names.values())


@dataclass(frozen=True)
class _Timer:
    work: Work[Any]
    is_kept: bool

    def __call__(self, names: list[str]) -> float:
        shard, store = {name: self.work.inputs[name] for name in names}, self.work.store
        start = time.perf_counter()
        if self.is_kept and isinstance(store, FeatureStore):
            store.fill(shard)
        else:
            store.spoke.encode(list(shard.values()))
        return time.perf_counter() - start


def _seconds_for_inputs(timer: _Timer, parts: list[list[str]]) -> float:
    """The first inputs load the model. Texts come shortest first, so the middle ones are timed."""
    names = [name for (name,) in parts]
    loading, rest = timer(names[:_WARM_UP]), names[_WARM_UP:]
    timed = rest[max(len(rest) - _TIMED, 0) // 2 :][:_TIMED]
    return loading + (timer(timed) * len(rest) / len(timed) if timed else 0)


def _seconds_for_pairs(timer: _Timer, parts: list[list[str]]) -> float:
    """Tells a photo's cost from a text's by timing a usual photo, and one with many texts."""
    loading, rest = timer(parts[0][:_MOST_TIMED_PAIRS]), parts[1:]
    if not rest:
        return loading * max(len(parts[0]) / _MOST_TIMED_PAIRS, 1)
    few, many = rest[(len(rest) - 1) // 2], rest[-1]
    if not timer.is_kept:
        few, many = few[: _MOST_TIMED_PAIRS // 3], many[:_MOST_TIMED_PAIRS]
    pairs, usual = sum(map(len, rest)), timer(few)
    if len(many) < 2 * len(few):
        return loading + usual * pairs / len(few)
    each_pair = max(timer(many) - usual, 0) / (len(many) - len(few))
    each_photo = max(usual - each_pair * len(few), 0)
    return loading + each_photo * len(rest) + each_pair * pairs
