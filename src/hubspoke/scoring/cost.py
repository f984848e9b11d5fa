"""How much work a model has left, and how long it will take on this machine."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hubspoke.models.pair_scorer import Pair, TowerUse, by_photo
from hubspoke.progress import format_duration
from hubspoke.scoring.work import Pending, Round

_WARM_UP, _TIMED, _MOST_TIMED_PAIRS = 4, 32, 48
_FEWEST_PARTS_WORTH_TIMING = 12


class Pace(NamedTuple):
    """Seconds for loading a model, for each photo of its pairings, and for each input."""

    loading: float
    each_part: float
    each_input: float
    tower: TowerUse = TowerUse()
    """The time in a vision tower whose outputs are kept. The other three leave it out."""


Paces = dict[object, Pace]
"""By the store and the kind of input."""


@dataclass(frozen=True)
class Forecast:
    """Of one model."""

    passes: dict[str, int]
    """How many photos, texts, pairings, requests or tokens it has yet to take."""
    cached: int
    seconds: float
    advice: Sequence[str]
    """The flags that would shorten it."""
    least: "Forecast | None" = None
    """With rounds: the work if every grade is settled at once. The rest is then the most."""

    def __str__(self) -> str:
        if not any(self.passes.values()):
            return "nothing to compute, since all is cached"
        cached = f" ({self.cached:,} more inputs are cached)" if self.cached else ""
        work = f"{self._counted}{cached}, in about {format_duration(self.seconds)}"
        if self.least is None:
            return work
        if not any(self.least.passes.values()):
            return f"at most {work}; nothing if the grades are settled at once"
        time = format_duration(self.least.seconds)
        return f"at least {self.least._counted}, in about {time}; at most {work}"

    def with_advice(self, name: str) -> str:
        """Its line, and any flags that would shorten it on that same line."""
        if not (self.is_long and self.advice):
            return f"{name}: {self}."
        return f"{name}: {self}. To shorten it: {'; '.join(self.advice)}."

    @property
    def _counted(self) -> str:
        return " and ".join(f"{count:,} {unit}" for unit, count in self.passes.items() if count)

    @property
    def is_long(self) -> bool:
        return self.seconds >= 120


def forecast(
    rounds: Sequence[Round], advice: Sequence[str], *, is_dry: bool, paces: Paces | None = None
) -> Forecast:
    """Times a few inputs. Unless it `is_dry`, their outputs are kept, and so not wasted.

    A kind of input that is in `paces` is not timed again, and each other is added to them.
    """
    passes: Counter[str] = Counter()
    seconds, to_time = 0.0, []
    for number, pending in ((n, p) for n, each in enumerate(rounds) for p in each.expected):
        known = pending.store.cost(pending.inputs)
        passes.update(known.counts if known else _passes(pending))
        seconds += known.seconds if known else 0
        to_time += [] if known or number else [pending]
    seconds += _seconds(to_time, {} if paces is None else paces, is_dry=is_dry)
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


def _seconds(work: Sequence[Pending], paces: Paces, *, is_dry: bool) -> float:
    seconds, used = 0.0, {}
    photos = [photo for pending in work for photo in _photos_in_turn(pending)]
    for pending in work:
        first, count = next(iter(pending.inputs.values()), None), len(pending.inputs)
        if isinstance(first, Pair) and first.photo:
            parts, timed = sorted(_by_photo(pending), key=len), _pace_of_pairs
        else:
            parts, timed = [[name] for name in pending.inputs], _pace_of_inputs
        if len(parts) < (1 if is_dry else _FEWEST_PARTS_WORTH_TIMING):
            continue
        pending.store.expect(count)
        kind = pending.store, bool(getattr(first, "other", None))
        if kind not in paces:
            timer = _Timer(pending, is_kept=not is_dry)
            paces[kind] = timed(timer, parts)._replace(tower=timer.tower)
        used[kind] = paces[kind]
        seconds += paces[kind].each_part * len(parts) + paces[kind].each_input * count
    towers = [pace.tower for pace in used.values() if pace.tower.runs]
    if towers:
        each = sum(tower.seconds for tower in towers) / sum(tower.runs for tower in towers)
        seconds += each * _tower_runs(photos, room=towers[0].room)
    return seconds + sum(pace.loading for pace in used.values())


def _photos_in_turn(pending: Pending) -> Iterator[str]:
    for shard in pending.shards():
        for pair in shard.values():
            if isinstance(pair, Pair):
                yield from (photo.digest for photo in (pair.photo, pair.other) if photo)


def _tower_runs(photos: Iterable[str], *, room: int) -> int:
    """How often a vision tower runs, if it keeps the first `room` photos and the last two."""
    kept: set[str] = set()
    latest: deque[str] = deque(maxlen=2)
    runs = 0
    for photo in photos:
        if photo not in kept and photo not in latest:
            runs += 1
            if len(kept) < room:
                kept.add(photo)
            else:
                latest.append(photo)
    return runs


def _by_photo(pending: Pending) -> list[list[str]]:
    return [names for shard in pending.shards() for names in by_photo(shard)]


@dataclass
class _Timer:
    """Times some inputs, apart from what they spend in a vision tower whose outputs are kept."""

    pending: Pending
    is_kept: bool
    tower: TowerUse = field(default_factory=TowerUse)

    def __call__(self, names: list[str]) -> float:
        inputs, store = self.pending.inputs, self.pending.store
        start, before = time.perf_counter(), self._tower_use()
        if self.is_kept:
            store.fill({name: inputs.pop(name) for name in names})
        else:
            store.spoke.encode([inputs[name] for name in names])
        seconds, after = time.perf_counter() - start, self._tower_use()
        runs, in_tower = after.runs - before.runs, after.seconds - before.seconds
        self.tower = TowerUse(self.tower.runs + runs, self.tower.seconds + in_tower, after.room)
        return seconds - in_tower

    def _tower_use(self) -> TowerUse:
        return getattr(getattr(self.pending.store.spoke, "backend", None), "tower_use", TowerUse())


def _pace_of_inputs(timer: _Timer, parts: list[list[str]]) -> Pace:
    """The first inputs load the model. Texts come shortest first, so the middle ones are timed."""
    names = [name for (name,) in parts]
    first, rest = timer(names[:_WARM_UP]), names[_WARM_UP:]
    timed = rest[max(len(rest) - _TIMED, 0) // 2 :][:_TIMED]
    each = timer(timed) / len(timed) if timed else first / len(names)
    return Pace(max(first - each * len(names[:_WARM_UP]), 0), 0, each)


def _pace_of_pairs(timer: _Timer, parts: list[list[str]]) -> Pace:
    """Tells a photo's cost from a text's by timing a usual photo, and one with many texts."""
    first, rest = parts[0] if timer.is_kept else parts[0][:_MOST_TIMED_PAIRS], parts[1:]
    with_loading = timer(first)
    if not rest:
        return Pace(0, 0, with_loading / len(first))
    few, many = rest[(len(rest) - 1) // 2], rest[-1]
    if not timer.is_kept:
        few, many = few[: _MOST_TIMED_PAIRS // 3], many[:_MOST_TIMED_PAIRS]
    usual = timer(few)
    each_photo, each_pair = 0.0, usual / len(few)
    if len(many) >= 2 * len(few):
        each_pair = max(timer(many) - usual, 0) / (len(many) - len(few))
        each_photo = max(usual - each_pair * len(few), 0)
    return Pace(max(with_loading - each_photo - each_pair * len(first), 0), each_photo, each_pair)
