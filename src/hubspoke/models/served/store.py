"""The store of a server's answers. It asks side by side, and checks old answers first."""

import itertools
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.keys import served_key
from hubspoke.cache.spoke import RefusedError
from hubspoke.cache.store import Cost, FeatureStore, KeepingStore
from hubspoke.files import cache_dir, require_writable_cache
from hubspoke.models.generative.scorer import AnyScorer
from hubspoke.models.pair_scorer import Pair, by_photo
from hubspoke.models.served.chat import Chat
from hubspoke.progress import note, progress

_CHECKS, _CHECKS_OF_TEXTS = 4, 16
# A server's rounding depends on the requests beside one, and bfloat16 steps by an eighth near 20.
_TOLERANCE, _CERTAIN = 0.3, 8
_SECONDS_UNSAVED = 2


class _Answers(FeatureStore[Pair]):
    """Answers that one and the same model gave. A server can change its model under one name."""

    def __init__(self, spoke: AnyScorer, folder: Path) -> None:
        super().__init__(spoke, folder=folder)
        self.checked: set[str] = set()

    def add(self, rows: Mapping[str, NDArray[Any]]) -> None:
        self._keep(list(rows), np.array(list(rows.values())))

    def read(self, names: list[str]) -> NDArray[Any] | None:
        return self._kept(names)


class ServedStore(KeepingStore[Pair]):
    spoke: AnyScorer

    def __init__(self, spoke: AnyScorer) -> None:
        super().__init__(spoke, split=by_photo)
        self._chat: Chat = spoke.backend
        self._checks = _CHECKS if self._chat.has_logprobs else _CHECKS_OF_TEXTS
        if most := self._chat.server.most_requests:
            self._checks = min(self._checks, max(most // 4, 1))
        folder = cache_dir() / "features" / self.key
        earlier = sorted(filter(Path.is_dir, folder.glob("*")), key=lambda p: -p.stat().st_mtime)
        self._earlier = [_Answers(spoke, path) for path in earlier]
        self._new = _Answers(spoke, folder / uuid.uuid4().hex)
        self.refused: dict[str, str] = {}

    @cached_property
    def key(self) -> str:
        return served_key(self.spoke.identity)

    def cost(self, inputs: Mapping[str, Pair]) -> Cost:
        """Its time is that of a server that takes as many requests at once as it is sent."""
        asked = [(p.photo, text) for p in inputs.values() for text in self.spoke.requests(p)]
        tokens = round(sum(itertools.starmap(self._chat.tokens, asked)))
        seconds = len(asked) * self._chat.seconds / self._chat.server.concurrency
        return Cost({"requests": len(asked), "tokens": tokens}, seconds)

    def missing(self, digests: Mapping[str, Pair]) -> list[str]:
        """The answers of an earlier run count only if a few of them come again."""
        left = self._new.lacking({n: pair for n, pair in digests.items() if n not in self.refused})
        for answers in list(self._earlier):
            rest = answers.lacking(left)
            if self._come_again(answers, {n: pair for n, pair in left.items() if n not in rest}):
                left = rest
            else:
                self._earlier.remove(answers)
                note(
                    f"{self._chat.server.address} no longer gives its cached answers. Asking anew."
                )
        return list(left)

    def vectors(self, inputs: Mapping[str, Pair], *, description: str) -> NDArray[np.float32]:
        self.fill_all(self.shards_of(self.lacking(inputs)), description=description)
        return super().vectors(inputs, description=description)

    def fill_all(self, shards: Sequence[Mapping[str, Pair]], *, description: str) -> None:
        """Whatever ends it, each answer that has come is kept."""
        if not shards:
            return
        require_writable_cache()
        unsaved: dict[str, NDArray[Any]] = {}
        with progress(description, sum(map(len, shards))) as advance:
            saved_at = time.monotonic()
            try:
                for _ in self._side_by_side(shards, unsaved):
                    advance(1)
                    if time.monotonic() > saved_at + _SECONDS_UNSAVED:
                        self._save(unsaved)
                        saved_at = time.monotonic()
            finally:
                self._save(unsaved)

    def _side_by_side(
        self, shards: Sequence[Mapping[str, Pair]], answers: dict[str, NDArray[Any]]
    ) -> Iterator[None]:
        """Yields as each pair is done, which puts it in `answers` or among the refused."""
        server = self._chat.server

        def ask(name: str, pair: Pair) -> None:
            try:
                answers[name] = self._encode([pair])[0]
            except RefusedError as refusal:
                if refusal.reason not in list(self.refused.values()):
                    note(f"An item is left out, as {refusal.reason}: {refusal.details}.")
                self.refused[name] = refusal.reason

        waiting = itertools.chain.from_iterable(shard.items() for shard in shards)
        running: set[Future[None]] = set()
        pool = ThreadPoolExecutor(server.concurrency)
        try:
            while True:
                more = itertools.islice(waiting, 2 * server.concurrency - len(running))
                if not (running := running | {pool.submit(ask, *each) for each in more}):
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            server.is_stopping.set()
            pool.shutdown(cancel_futures=True)
            server.is_stopping.clear()

    def _save(self, unsaved: dict[str, NDArray[Any]]) -> None:
        if names := list(unsaved):
            self._keep(names, np.array([unsaved.pop(name) for name in names]))

    def _keep(self, names: list[str], vectors: NDArray[np.floating]) -> None:
        """They join earlier answers that have passed all their checks."""
        sure = (answers for answers in self._earlier if len(answers.checked) >= self._checks)
        next(sure, self._new).add(dict(zip(names, vectors, strict=True)))

    def _kept(self, names: list[str]) -> NDArray[Any] | None:
        matrix = np.zeros((len(names), self.spoke.width), np.float32)
        left = {name: place for place, name in enumerate(names) if name not in self.refused}
        for answers in (self._new, *self._earlier):
            lacking = set(answers.missing(left))
            if found := [name for name in left if name not in lacking]:
                if (rows := answers.read(found)) is None:
                    return None
                matrix[[left.pop(name) for name in found]] = rows
        return None if left else matrix

    def _come_again(self, answers: _Answers, pairs: Mapping[str, Pair]) -> bool:
        """Asks a few of these pairs again, of all kinds of answer. One may be asked twice."""
        names = [name for name in pairs if name not in answers.checked]
        count = min(self._checks - len(answers.checked), len(names))
        if count <= 0:
            return True
        if (rows := answers.read(names)) is None:
            return False
        for place in np.argsort(rows[:, 0])[np.linspace(0, len(names) - 1, count).astype(int)]:
            if not any(self._gives(pairs[names[place]], rows[place]) for _ in range(2)):
                return False
            answers.checked.add(names[place])
        return True

    def _gives(self, pair: Pair, cached: NDArray[Any]) -> bool:
        with suppress(RefusedError):
            rows = np.stack([self._encode([pair])[0], cached])
            is_text = rows.dtype == np.uint8
            new, old = rows if is_text else rows.clip(-_CERTAIN, _CERTAIN)
            return np.array_equal(new, old) if is_text else np.allclose(new, old, 0, _TOLERANCE)
        return False
