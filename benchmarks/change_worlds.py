"""How often `change` is wrong, for one model and over a series of ten.

The worlds are arrays. They go through the audit's own differences and rule, with no photos.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
from scipy.stats import binom

from benchmarks.timing import Line
from hubspoke.analyses.audit import change, series
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, judge
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.sets.items import choice, pair_rows
from hubspoke.measures.intervals import Margins
from hubspoke.measures.sample_size import smallest_change
from hubspoke.runs.cards import Cards, ModelCard, SetCard
from hubspoke.scoring.needs import PredictionKey

DRAWS, FIRST_DRAW = 400, 10_000
MARGIN, BASE, FLIPPING = 0.02, 0.6, 0.1
WORLDS = {
    "no change": (0.0,),
    "a change of just the margin": (MARGIN,),
    "a gain of 10 points": (0.1,),
    "a loss of 10 points": (-0.1,),
    "ten checkpoints, none changed": (0.0,) * 10,
    "ten checkpoints, each changed by just the margin": (MARGIN,) * 10,
    "ten checkpoints, from no gain to 18 points": tuple(np.arange(10) * 0.02),
}
"""Each checkpoint's true change."""


@cache
def _items(photos: int, most_pairs: int) -> Items:
    rows = pair_rows(
        choice(f"{n} a", [f"{n} {k}"], [f"{n} not {k}"])
        for n in range(photos)
        for k in range(1 + n % most_pairs)
    ).with_columns(cluster=pl.col("photo"))
    files = {name: SimpleNamespace(digest=name) for name in rows["photo"]}
    return Items([Benchmark("set", rows, files)])


def judged(
    changes: Sequence[float], photos: int, draw: int, most_pairs: int = 1
) -> tuple[list[str], bool]:
    """Each checkpoint's answer, and whether the best one's interval holds its true change.

    A photo's pairs flip together. A tenth of the photos flip, or as many as the change takes.
    """
    items, rng = _items(photos, most_pairs), np.random.default_rng(draw)
    benchmark, names = items.judged[0], [f"step-{step}" for step in range(len(changes))]
    is_right = {"base": (was_right := rng.random(photos) < BASE)}
    for name, size in zip(names, changes, strict=True):
        mended, broken = (max(FLIPPING, abs(size)) + np.array([size, -size])) / 2
        flips = rng.random(photos) < np.where(was_right, broken / BASE, mended / (1 - BASE))
        is_right[name] = was_right ^ flips
    shape = benchmark.shape
    predictions = {
        PredictionKey(name, "set"): np.where(right[shape.clusters] == shape.foiled, 1.0, -1.0)[None]
        for name, right in is_right.items()
    }
    tuned = [
        ModelCard(name=name, role="ready_made", base="base", series="", step=step)
        for step, name in enumerate(names)
    ]
    models = [ModelCard(name="base", role="ready_made"), *tuned]
    cards = Cards(models=models, sets=[SetCard.of(benchmark)])
    outputs = ModelOutputs(cards, items, predictions, {}, [], MARGIN, None)
    rows = [
        row
        for row in change.ANALYSIS.measure(outputs)
        if (row.analysis, row.metric) == ("difference", shape.main_metric)
    ]
    best = next(iter(series.ANALYSIS.measure(outputs)))
    holds = best.low <= changes[names.index(best.model)] <= best.high
    return [change.CHANGES[judge(row, Margins(MARGIN))] for row in rows], holds


def _fits(answer: str, size: float) -> bool:
    """A change of just the margin is not "same"."""
    truths = {"better": size > 0, "worse": size < 0, "same": abs(size) < MARGIN}
    return answer == CANNOT_TELL or truths[answer]


def power_at_the_smallest_change(photos: int, models: int, draws: range) -> float:
    """How often a gain of the size that the dry run names is found, if no other model changed."""
    changes = [smallest_change(photos, comparisons=models), *[0.0] * (models - 1)]
    return np.mean([judged(changes, photos, draw)[0][0] == "better" for draw in draws])


def error_rates(repeats: int) -> Iterator[Line]:
    """A series is wrong if any of its ten answers is. It runs once."""
    for photos, most_pairs in ((60, 1), (300, 5), (3000, 1)):
        for name, changes in WORLDS.items():
            # With no change the rate is 5% by design, so it takes more draws to see an excess.
            count = DRAWS if any(changes) else 10 * DRAWS if len(changes) == 1 else 2 * DRAWS
            draws = range(FIRST_DRAW, FIRST_DRAW + count)
            found, holds = zip(
                *(judged(changes, photos, d, most_pairs) for d in draws), strict=True
            )
            wrong = np.mean([not all(map(_fits, answers, changes)) for answers in found])
            settled = np.mean([answers[-1] != CANNOT_TELL for answers in found])
            yield Line(
                f"{name}, on {photos:,} photos, {count:,} draws",
                f"{wrong:.1%} wrong; the last is settled in {settled:.0%}; the best's interval "
                f"misses in {1 - np.mean(holds):.1%}",
                "at most 5% wrong, but for the draws' luck",
                wrong <= binom.ppf(0.95, count, 0.05) / count,
            )
    for photos in (30, 100, 300, 3000):
        for models in (1, 10):
            power = power_at_the_smallest_change(
                photos, models, range(FIRST_DRAW, FIRST_DRAW + 200)
            )
            yield Line(
                f"the dry run's smallest change, on {photos:,} photos, of {models} models",
                f"found in {power:.0%}",
                "about 80%, or more",
                power >= 0.75,
            )
