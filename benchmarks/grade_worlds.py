"""How often a grade is wrong, rounds included, and what a costly model's cheap controls lose.

The worlds are arrays. They go through the audit's own looks, controls and grades, with no photos.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from benchmarks.timing import Line
from hubspoke.analyses.core.decision_rule import CANNOT_TELL
from hubspoke.analyses.core.grades import BANDS, grade_needs, skill_score
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.audits.rounds import look_sizes
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets.items import choice, grid, grid_rows, pair_rows
from hubspoke.measures.intervals import interval
from hubspoke.measures.shapes.grid import Grid
from hubspoke.runs.cards import Budget, Cards, ModelCard
from hubspoke.runs.names import ADDITIVE
from hubspoke.scoring.controls import controls
from hubspoke.scoring.needs import PredictionKey

DRAWS, CLUSTERS = 400, 200
FIRST_DRAW = 10_000
"""The rules were set on draws below this."""
SCORES = 50, 55, 60, 65, 72.5, 80, 85, 90, 95, 100
CLEAR = 50, 72.5, 95, 100
CHEAP, FULL = Budget(references=8, items=200, partners=2), Budget(references=8, items=200)
_CARDS = Cards(
    models=[
        ModelCard(name="m", role="ready_made", budget=CHEAP),
        ModelCard(name="rule", role="blind_rule"),
    ],
    sets=[],
)
Logits = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows of some photos and of some texts, in the whole set, to their logits."""


class World(NamedTuple):
    form: str
    cue: float = 0.5
    """How often the wording points to the true caption."""
    follows_cue: bool = True
    """Whether the model goes by the cue where it does not see. If not, it tosses a coin."""
    rule_knows: bool = True
    """Whether a blind rule finds the cue."""


WORLDS = {
    "groups": World("groups"),
    "1 to 5 pairs a photo, all seen or all guessed": World("clustered pairs"),
    "pairs, 75% solved by a rule that the model follows": World("pairs", 0.75),
    "the same, and the model ignores the rule": World("pairs", 0.75, follows_cue=False),
    "pairs, 75% solved by a cue that no rule finds": World("pairs", 0.75, rule_knows=False),
    "pairs, 60% solved by such a cue": World("pairs", 0.6, rule_knows=False),
    "lone captions, 75% solved by a rule that the model follows": World("lone captions", 0.75),
}


@cache
def whole_set(form: str) -> Benchmark:
    """Its column `place` numbers the rows, so that any part of it finds its logits."""
    numbers = range(CLUSTERS)
    if form == "groups":
        rows = grid_rows(grid([f"{n} a", f"{n} b"], [f"{n} a", f"{n} b"]) for n in numbers)
    elif form == "lone captions":
        rows = foil_set(Caption(f"{n} a", f"{n} {k}", bool(k)) for n in numbers for k in (0, 1))
    else:
        rows = pair_rows(
            choice(f"{n} a", [f"{n} {k}"], [f"{n} not {k}"])
            for n in numbers
            for k in range(1 + n % 5 if form == "clustered pairs" else 1)
        )
    rows = rows.with_columns(
        cluster=pl.col("photo").str.split(" ").list.first(), place=pl.int_range(pl.len())
    )
    photos = {name: SimpleNamespace(digest=name) for name in rows["photo"]}
    return Benchmark("set", rows, photos, kind=Grid if form == "groups" else None)


@cache
def looks(form: str) -> list[Items]:
    whole = whole_set(form)
    sizes = look_sizes(whole)
    parts = (whole.without(whole.turns >= size, "") for size in sizes)
    return [Items([replace(part, looks=len(sizes))]) for part in parts]


def planted(world: World, score: float, rng: np.random.Generator) -> tuple[Logits, np.ndarray]:
    """A model whose score on a fair set is `score`, and a blind rule's logit for each row.

    It sees some clusters whole, and guesses on the others, and on any photo of another cluster.
    """
    shape = whole_set(world.form).shape
    clusters, sign = shape.clusters, np.where(shape.foiled, 1, -1)
    # Two lone captions can be out of order only if both are guessed.
    seen = 1 - np.sqrt(2 - 2 * score) if world.form == "lone captions" else 2 * score - 1
    sees = (rng.random(CLUSTERS) < seen)[clusters]
    cue = rng.normal(size=len(sign)) + sign * ndtri(world.cue) / np.sqrt(2)
    coins = rng.choice([-1, 1], (CLUSTERS, CLUSTERS))
    noise = rng.normal(size=len(sign))

    def logits(photos: np.ndarray, texts: np.ndarray) -> np.ndarray:
        guess = cue[texts]
        if world.cue == 0.5 or not world.follows_cue:  # One coin for a cluster is the worst case.
            guess = sign[texts] * coins[clusters[photos], clusters[texts]]
        is_seen = sees[texts] & (clusters[photos] == clusters[texts])
        return np.where(is_seen, 100.0 * sign[texts], guess)[None]

    return logits, cue if world.rule_knows else noise


def audited(world: World, score: float, draw: int) -> tuple[str, int]:
    """The grade at the look where the rounds stop, and the number of clusters there."""
    logits, rule = planted(world, score, np.random.default_rng([draw, round(1000 * score)]))
    for items in looks(world.form):
        benchmark = items.benchmarks["set"]
        place = benchmark.rows["place"].to_numpy()
        predictions = {PredictionKey("rule", "set"): rule[None, place]}
        for need in _needs(items):
            scored = (logits(place[photos], place[texts]) for photos, texts in need.pairings())
            predictions[PredictionKey("m", "set", need.condition)] = need.combine(scored)
        outputs = ModelOutputs(_CARDS, items, predictions, {}, [], 0.02, None)
        if (grade := skill_score(outputs, "m", "set").grade) != CANNOT_TELL:
            break
    return grade, int(benchmark.turns.max()) + 1


@cache
def _needs(items: Items) -> list:
    return list(grade_needs(items, _CARDS.model("m"), 0))


def rates(world: World, score: float, draws: range) -> tuple[float, float, float]:
    """The share of wrong grades, that of right ones, and the mean number of clusters scored."""
    grades, sizes = zip(*(audited(world, score / 100, draw) for draw in draws), strict=True)
    fitting = [name for name, (low, high) in BANDS.items() if low < score / 100 < high]
    right, unsettled = sum(map(grades.count, fitting)), grades.count(CANNOT_TELL)
    return (len(draws) - right - unsettled) / len(draws), right / len(draws), np.mean(sizes)


def error_rates(repeats: int) -> Iterator[Line]:
    """A score on a band's very edge counts as outside it. It runs once."""
    for name, world in WORLDS.items():
        for score in SCORES:
            wrong, right, size = rates(world, score, range(FIRST_DRAW, FIRST_DRAW + DRAWS))
            is_clear = score in CLEAR and world.cue == 0.5
            yield Line(
                f"{name}: a true score of {score}",
                f"{wrong:.1%} wrong, {right:.1%} right, on {size:.0f} clusters",
                "at most 5% wrong" + ", at least 80% right" * is_clear,
                wrong <= 0.05 and (right >= 0.8 or not is_clear),
            )


def beats_its_projection(budget: Budget, sight: float, prior: float, draw: int) -> bool:
    """Whether "merges" says yes of a noisy model on 100 pairs. With no `sight`, that is wrong.

    Some photos make the model heed the wording more than others do.
    """
    items, rng = looks("pairs")[2], np.random.default_rng(draw)
    benchmark = items.benchmarks["set"]
    shape, sign = benchmark.shape, np.where(benchmark.shape.foiled, 1, -1)
    wording = rng.normal(size=len(sign)) + prior * sign
    table = rng.uniform(0, 2, (100, 1)) * wording + rng.normal(size=(100, len(sign)))
    table[shape.clusters, np.arange(len(sign))] += sight * sign
    (control,) = (c for c in controls(items, benchmark, budget, seed=0) if c.condition == ADDITIVE)
    projected = control.combine(table[None, shape.clusters[p], t] for p, t in control.pairings())
    plain = table[None, shape.clusters, np.arange(len(sign))]
    return interval(shape.main_score(plain) - shape.main_score(projected)).low > 0


def control_error_rates(repeats: int) -> Iterator[Line]:
    """Sets two partners for each item beside eight references for all. It runs once."""
    draws = range(FIRST_DRAW, FIRST_DRAW + 2 * DRAWS)
    for prior in (0, 0.5):
        for sight in (0, 0.4, 0.8):
            cheap, full = (
                np.mean([beats_its_projection(budget, sight, prior, draw) for draw in draws])
                for budget in (CHEAP, FULL)
            )
            yield Line(
                f"merges, with a sight of {sight} and a prior of {prior}",
                f"yes in {cheap:.1%} with two partners, and {full:.1%} with eight references",
                "as often, within 3 points" if sight else "at most 5%",
                cheap >= full - 0.03 if sight else cheap <= 0.05,
            )
