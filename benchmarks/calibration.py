"""How often each verdict is wrong, and right, over many draws of the planted worlds."""

import contextlib
import io
import multiprocessing
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

from scipy.stats import binom

from benchmarks import inside_worlds
from benchmarks.timing import Line
from benchmarks.worlds import WORLDS, Check, answer_to, run_world, write_photos

DRAWS = 40
MOST_WRONG = int(binom.ppf(0.95, DRAWS, 0.05))
"""A verdict that is wrong 5% of the time stays within this many, 19 times in 20."""
_FIRST_DRAW = 100
"""The worlds were set up, and are tested, on draws below this."""


def error_rates(repeats: int) -> Iterator[Line]:
    """Counts a study's wrong verdicts over draws of data, split and seeds. It runs once."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1"),
        ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool,
    ):
        photos = write_photos(Path(folder, "photos"))
        for name, world in WORLDS.items():
            draws = pool.map(
                partial(_answers, name, photos), range(_FIRST_DRAW, _FIRST_DRAW + DRAWS)
            )
            yield from _rates(name, world.checks, draws)


def inside_error_rates(repeats: int) -> Iterator[Line]:
    """Counts an audit's wrong verdicts on what is inside a model."""
    for name, world in inside_worlds.WORLDS.items():
        draws = map(partial(_inside_answers, name), range(_FIRST_DRAW, _FIRST_DRAW + DRAWS))
        yield from _rates(name, world.checks, draws, least_right=0.8 * world.is_clear)
    for claim, holds in (
        ("an additive model has no interaction at any layer", inside_worlds.has_no_interaction),
        ("a scorer's one patch and one word top its maps", inside_worlds.tops_its_maps),
    ):
        with contextlib.redirect_stderr(io.StringIO()):
            wrong = sum(not holds(draw) for draw in range(_FIRST_DRAW, _FIRST_DRAW + DRAWS))
        yield Line(claim, f"{wrong / DRAWS:.1%} wrong", "at most 5% wrong", wrong <= MOST_WRONG)


def _rates(
    name: str, checks: Sequence[Check], draws: Iterable[list[str]], least_right: float = 0
) -> Iterator[Line]:
    and_right = f"; at least {least_right:.0%} right" if least_right else ""
    for check, answers in zip(checks, zip(*draws, strict=True), strict=True):
        right = sum(answer in check.right for answer in answers)
        wrong = [a for a in answers if a not in (*check.right, "cannot tell")]
        which = f" ({'; '.join(sorted(set(wrong)))})" if wrong else ""
        yield Line(
            f'{name}: {check.question}, `{check.model}`, should be "{check.right[0]}"',
            f"{len(wrong) / DRAWS:.1%} wrong{which}, {right / DRAWS:.1%} right",
            f"at most 5% wrong: {MOST_WRONG} of {DRAWS} draws{and_right}",
            len(wrong) <= MOST_WRONG and right >= least_right * DRAWS,
        )


def _inside_answers(name: str, draw: int) -> list[str]:
    world = inside_worlds.WORLDS[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        run = inside_worlds.run_world(world, draw, Path(folder))
        return [answer_to(check, run) for check in world.checks]


def _answers(name: str, photos: Path, draw: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        run = run_world(WORLDS[name], draw, photos, Path(folder, "world"))
        return [answer_to(check, run) for check in WORLDS[name].checks]
