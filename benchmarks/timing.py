"""Times ours and its peers in turn, and runs work in a fresh process to see its memory."""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

_SECONDS_BETWEEN_READINGS = 0.5


class Line(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool


class Timed(NamedTuple):
    seconds: list[float]
    answer: Any

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        spread = f" ({min(self.seconds):.2f} to {max(self.seconds):.2f})"
        return f"{self.median:.2f} s{spread * (len(self.seconds) > 1)}"


def side_by_side(*works: Callable[[], Any], repeats: int) -> list[Timed]:
    """The works take turns, so that a slow spell of the machine falls on them all."""
    seconds: list[list[float]] = [[] for _ in works]
    answers = [None] * len(works)
    for _ in range(repeats):
        for index, work in enumerate(works):
            time.sleep(0.2)  # The last library's threads spin for a moment.
            start = time.perf_counter()
            answers[index] = work()
            seconds[index].append(time.perf_counter() - start)
    return list(map(Timed, seconds, answers))


def alone(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The answer, and the peak resident memory in GB of a fresh process that does the work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def with_workers(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """As `alone`, but the peak counts the processes that the work starts too. It needs Linux."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        running, together = pool.submit(_with_peak, work, *arguments), 0.0
        while wait([running], _SECONDS_BETWEEN_READINGS).not_done:
            together = max(together, sum(map(_share, [process, *process.children(True)])))
        answer, peak = running.result()
    return answer, max(peak, together)


def _share(process: psutil.Process) -> float:
    """Its resident memory in GB, with each shared page split among the processes that hold it."""
    with suppress(psutil.NoSuchProcess):
        return process.memory_full_info().pss / 1e9
    return 0


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    answer = work(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return answer, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def agree(difference: float, tolerance: float, what: str) -> None:
    if not difference <= tolerance:
        raise SystemExit(f"{what} differ by {difference:.1e}, which is more than {tolerance:.0e}.")
