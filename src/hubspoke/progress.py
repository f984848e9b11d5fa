"""Progress bars and notes on stderr, and the time that stages take."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_LOG_SECONDS = 60


def note(message: str) -> None:
    """Tells the user what is happening."""
    _console.print(message, soft_wrap=True)


@contextmanager
def silence() -> Iterator[None]:
    """Hides bars and notes, as a worker must that shares its parent's terminal."""
    before, _console.quiet = _console.quiet, True
    try:
        yield
    finally:
        _console.quiet = before


def format_duration(seconds: float) -> str:
    """Short times are in seconds, since 150 s as "3 min" would be a fifth too long."""
    if seconds < 300:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


@contextmanager
def progress(
    description: str, total: int, *, equal_steps: bool = True
) -> Iterator[Callable[[int], None]]:
    """Shows a bar, and yields the function that advances it. A log file gets a line a minute.

    Only `equal_steps` tell how much time is left.
    """
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        *([TimeRemainingColumn()] if equal_steps else []),
        console=_console,
        auto_refresh=_console.is_terminal or _console.is_jupyter,
        refresh_per_second=2,
        speed_estimate_period=3600,
        redirect_stdout=False,
    )
    start = logged = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal logged
        bar.advance(task, steps)
        done, now = bar.tasks[0].completed, time.monotonic()
        if now - logged > _LOG_SECONDS and not _console.is_terminal and 0 < done < total:
            logged, left = now, format_duration((now - start) * (total - done) / done)
            ending = f", with about {left} left." if equal_steps else "."
            note(f"{description}: {done:,.0f} of {total:,}{ending}")

    with bar:
        task = bar.add_task(description, total=total)
        yield advance
        # Early stopping ends work short of its total.
        bar.update(task, total=bar.tasks[0].completed)


class Clock:
    """Times the stages of a run."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(time.perf_counter() - start, 1)
