"""Planted worlds for the verdicts `conflict` and `transfers`, whose models are arrays.

Each runs one analysis of an audit, from its needs to its verdict. No photo is opened.
"""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl

from benchmarks.timing import Line
from hubspoke import pipeline
from hubspoke.analyses.audit import baseline, conflict
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.lists import known_labels
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.derived.figures import Scene
from hubspoke.data.sets.items import grid, grid_rows
from hubspoke.measures.shapes.grid import Grid
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.query import Answer, Query
from hubspoke.runs.cards import Cards, LayerSettings, ModelCard, SetCard
from hubspoke.runs.results import Summaries, as_frame
from hubspoke.runs.verdicts import Finding
from hubspoke.scoring.plan import ModelToScore, make_plan

CONFLICT_DRAWS, TRANSFER_DRAWS, FIRST_DRAW = 400, 100, 1000
"""The rules were set on draws below `FIRST_DRAW`."""
THINGS, DIMS = 16, 64


@dataclass
class Believer(Model):
    """Each field but `draw` is the chance that this happens to a scene."""

    draw: int
    sees: float = 1
    """It tells the shape. Else it guesses, anew for each text."""
    reads: float = 0
    """It goes by the word, if that names a shape."""
    upset: float = 0
    """Any added word makes it guess."""
    upset_by_names: float = 0
    """A shape's name makes it guess, whether true or false."""
    info = ModelInfo()

    def compute(self, items: Items, query: Query) -> Answer:
        rng, scenes = np.random.default_rng(self.draw), len(query.texts) // 8
        has_word, names_a_shape = np.array([[0, 1, 1, 1], [0, 1, 0, 1]], bool)
        guesses = rng.random((scenes, 1)) > self.sees
        guesses = guesses | has_word & (rng.random((scenes, 4)) < self.upset)
        guesses |= names_a_shape & (rng.random((scenes, 4)) < self.upset_by_names)
        right = np.where(guesses, rng.random((scenes, 4)) < 0.5, True)
        reads = rng.random(scenes) < self.reads
        right[reads, 1], right[reads, 3] = True, False
        return {"score": np.stack([right, ~right], axis=-1).reshape(1, -1).astype(float)}


# The answers that are not wrong. The first is the right one, and a clear case must reach it.
CONFLICTS = {
    "ignores words": ({}, ("photo",), True),
    "ignores words, and guesses on a tenth": ({"sees": 0.9}, ("photo",), True),
    "always reads": ({"reads": 1}, ("text",), True),
    "reads 90%, and guesses on a tenth": ({"reads": 0.9, "sees": 0.9}, ("text", "mixed"), True),
    "reads half": ({"reads": 0.5}, ("mixed",), True),
    "any word upsets it": ({"upset": 1}, ("distracted",), True),
    "any shape's name upsets it": ({"upset_by_names": 1}, ("distracted",), True),
    "blind": ({"sees": 0}, ("cannot tell",), True),
    "reads 36%": ({"reads": 0.36}, ("mixed",), False),
    "reads 64%": ({"reads": 0.64}, ("mixed",), False),
    "reads 9%": ({"reads": 0.09}, ("photo",), False),
    "any word turns 19%": ({"upset": 0.38}, ("photo",), False),
    "any word turns 36%": ({"upset": 0.72}, ("distracted",), False),
}


@dataclass
class Encoder(Model):
    """Two towers, trained and untrained. A photo's vector is its thing's code, in noise.

    A text's is the code of the thing that it names. Each field is the strength of a photo's code.
    """

    draw: int
    trained: float
    untrained: float = 0
    info = ModelInfo()

    def compute(self, items: Items, query: Query) -> Answer:
        is_trained = query.output == "vectors"
        rng = np.random.default_rng([self.draw, is_trained])
        codes = rng.normal(size=(THINGS, DIMS))
        rows = items.benchmarks["set"].rows
        shown = np.array([int(name.split()[0]) for name in rows["photo"]])
        named = rows["caption"].cast(int).to_numpy()
        noise = rng.normal(size=(len(items.photos), DIMS))[items.photo_of]
        vision = 3 + noise + (self.trained if is_trained else self.untrained) * codes[shown]
        return {"vision": vision[query.photos], "language": 3 + codes[named[query.texts]]}


_NO_GAIN = "no", "no, worse"
# The groups, the towers, the answers that are not wrong, and whether the case is clear.
TRANSFERS = {
    "training aligned the towers, 27 groups": (27, {"trained": 1}, ("yes",), True),
    "training aligned the towers, 100 groups": (100, {"trained": 1}, ("yes",), True),
    "as good before training, 100 groups": (100, {"trained": 1, "untrained": 1}, _NO_GAIN, True),
    "training did nothing, 27 groups": (27, {"trained": 0}, _NO_GAIN, False),
    "training did nothing, 200 groups": (200, {"trained": 0}, _NO_GAIN, False),
    "training did a little, 100 groups": (100, {"trained": 0.12}, ("yes",), False),
}


@cache
def groups_of(count: int, draw: int) -> Items:
    """Groups of two photos by two captions. A photo's name starts with its thing."""
    rng, groups, photos = np.random.default_rng(draw), [], {}
    for number in range(count):
        things = rng.choice(THINGS, 2, replace=False)
        names = [f"{thing} {number}" for thing in things]
        photos |= {name: Scene((), 2 * number + side) for side, name in enumerate(names)}
        groups.append(grid(names, list(map(str, things))))
    rows = grid_rows(groups).with_columns(cluster=pl.col("item").cast(str))
    return Items([Benchmark("set", rows, photos, kind=Grid)])


def finding_of(analysis: Analysis, model: Model, items: Items, **settings: object) -> Finding:
    looking = LayerSettings(offers="towers", controls=200, is_costly=False, **settings)
    card = ModelCard(name="m", role="ready_made", looking=looking)
    cards = Cards(models=[card], sets=list(map(SetCard.of, items.judged)))
    scored = pipeline.score(make_plan(items, [ModelToScore(card, [model])], [analysis.needs]))
    outputs = ModelOutputs(cards, items, {}, scored.answers, (), 0.02, None)
    results = Summaries(as_frame(analysis.measure(outputs)), known_labels())
    (verdict,) = analysis.judge(RunResults(results, cards, {"job": "audit", "margin": 0.02}, {}))
    return verdict.findings[0]


def conflict_of(world: str, draw: int) -> Finding:
    model = Believer(draw, **CONFLICTS[world][0])
    return finding_of(conflict.ANALYSIS, model, groups_of(2, 0), conflict="written")


def transfer_of(world: str, draw: int) -> Finding:
    groups, strengths, *_ = TRANSFERS[world]
    model, items = Encoder(draw, **strengths), groups_of(groups, draw)
    return finding_of(baseline.ANALYSIS, model, items, untrained_photos=2 * groups)


def error_rates(repeats: int) -> Iterator[Line]:
    """Counts the wrong and the right answers. One that is neither is "cannot tell"."""
    for question, worlds, ask, draws in (
        ("conflict", CONFLICTS, conflict_of, CONFLICT_DRAWS),
        ("transfers", TRANSFERS, transfer_of, TRANSFER_DRAWS),
    ):
        for name, (*_, allowed, is_clear) in worlds.items():
            findings = map(partial(ask, name), range(FIRST_DRAW, FIRST_DRAW + draws))
            with contextlib.redirect_stderr(io.StringIO()):
                answers = np.array([finding.answer for finding in findings])
            right = np.isin(answers, _NO_GAIN if allowed == _NO_GAIN else allowed[:1]).mean()
            wrong = 1 - np.isin(answers, (*allowed, "cannot tell")).mean()
            yield Line(
                f'{name}: {question} should be "{allowed[0]}"',
                f"{wrong:.1%} wrong, {right:.1%} right",
                "at most 5% wrong" + ", at least 80% right" * is_clear,
                wrong <= 0.05 + 1e-9 and (right >= 0.8 or not is_clear),
            )
