"""How much work a model has left, and how long it will take on this machine."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hubspoke.models.pair_scorer import Pair, by_photo
from hubspoke.progress import format_duration
from hubspoke.scoring.work import Pending, Round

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
            lines += ["To shorten it:", *(f"  {flag}" for flag in self.advice)]
        return "\n".join(lines)

    @property
    def is_long(self) -> bool:
        return self.seconds >= 120


def forecast(rounds: Sequence[Round], advice: Sequence[str], *, is_dry: bool) -> Forecast:
    """Times a few inputs. Unless it `is_dry`, their outputs are kept, and so not wasted."""
    passes: Counter[str] = Counter()
    for pending in (pending for each in rounds for pending in each.expected):
        passes.update(_passes(pending))
    seconds = sum(_seconds(pending, is_dry=is_dry) for pending in rounds[0].expected)
    cached = sum(pending.cached for each in rounds for pending in each.expected)
    return Forecast(dict(passes), cached, seconds, advice)


def _passes(pending: Pending) -> dict[str, int]:
    """A model that reads pairings encodes a photo once for each run of them in a shard."""
    inputs, spoke = list(pending.inputs.values()), pending.store.spoke
    if not inputs or not isinstance(inputs[0], Pair):
        return {"texts" if inputs and isinstance(inputs[0], str) else "photos": len(inputs)}
    if inputs[0].photo is None:
        return {"texts": len(inputs)}
    pairings = sum(map(getattr(spoke, "pass_count", lambda _: 1), inputs))
    return {"photos": len(_by_photo(pending)), "pairings": pairings}


def _seconds(pending: Pending, *, is_dry: bool) -> float:
    first = next(iter(pending.inputs.values()), None)
    if isinstance(first, Pair) and first.photo:
        parts, estimate = sorted(_by_photo(pending), key=len), _seconds_for_pairs
    else:
        parts, estimate = [[name] for name in pending.inputs], _seconds_for_inputs
    if len(parts) < (1 if is_dry else _FEWEST_PARTS_WORTH_TIMING):
        return 0
    return estimate(_Timer(pending, is_kept=not is_dry), parts)


def _by_photo(pending: Pending) -> list[list[str]]:
    return [names for shard in pending.shards() for names in by_photo(shard)]


@dataclass(frozen=True)
class _Timer:
    pending: Pending
    is_kept: bool

    def __call__(self, names: list[str]) -> float:
        inputs, store = self.pending.inputs, self.pending.store
        start = time.perf_counter()
        if self.is_kept:
            store.fill({name: inputs.pop(name) for name in names})
        else:
            store.spoke.encode([inputs[name] for name in names])
        return time.perf_counter() - start


def _seconds_for_inputs(timer: _Timer, parts: list[list[str]]) -> float:
    """The first inputs load the model. Texts come shortest first, so the middle ones are timed."""
    names = [name for (name,) in parts]
    loading, rest = timer(names[:_WARM_UP]), names[_WARM_UP:]
    timed = rest[max(len(rest) - _TIMED, 0) // 2 :][:_TIMED]
    return loading + (timer(timed) * len(rest) / len(timed) if timed else 0)


def _seconds_for_pairs(timer: _Timer, parts: list[list[str]]) -> float:
    """Tells a photo's cost from a text's by timing a usual photo, and one with many texts."""
    first, rest = parts[0] if timer.is_kept else parts[0][:_MOST_TIMED_PAIRS], parts[1:]
    loading = timer(first)
    if not rest:
        return loading * len(parts[0]) / len(first)
    few, many = rest[(len(rest) - 1) // 2], rest[-1]
    if not timer.is_kept:
        few, many = few[: _MOST_TIMED_PAIRS // 3], many[:_MOST_TIMED_PAIRS]
    pairs, usual = sum(map(len, rest)), timer(few)
    if len(many) < 2 * len(few):
        return loading + usual * pairs / len(few)
    each_pair = max(timer(many) - usual, 0) / (len(many) - len(few))
    each_photo = max(usual - each_pair * len(few), 0)
    return loading + each_photo * len(rest) + each_pair * pairs
