"""Grades a skill from its score: has it, partly, or lacks it. Rounds and verdicts both use this."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from hubspoke.analyses.core.decision_rule import CANNOT_TELL
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.discounting import balanced_against, beyond_guessing
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.intervals import ALPHA, FEWEST_CLUSTERS, Interval, Uncertainty, interval
from hubspoke.measures.sample_size import grown
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.grid import Grid
from hubspoke.measures.shapes.shape import WITH_FOILS, Shape
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import ADDITIVE, HAS_IT, LACKS_IT, PARTLY, SHUFFLED_IMAGE
from hubspoke.runs.results import Row
from hubspoke.scoring.controls import controls
from hubspoke.scoring.needs import Prediction, PredictionKey, plain_prediction

SKILL, SKILL_METRIC = "skill", "pairwise_accuracy"
"""The `analysis` and the `metric` of the row that a grade rests on."""
SHORT = PARTLY, LACKS_IT
BANDS = {LACKS_IT: (-math.inf, 0.65), PARTLY: (0.55, 0.9), HAS_IT: (0.8, math.inf)}
"""A grade is given if the interval lies in its band. They overlap, so any narrow interval fits."""
_PARTLY_FROM, _HAS_IT_FROM = 0.6, 0.85
# A hint of a shortcut is enough to discount it: doing so in vain costs little.
_HINT_ALPHA = 0.2
# A fitted rule falls below chance on a balanced set, which is no shortcut. This one is fixed.
_WORKS_REVERSED = "shorter_caption"


def grade(value: float, bounds: Interval | None) -> str:
    """The grade of a score with this interval. Where two bands hold it, the score decides."""
    if bounds is None:
        return CANNOT_TELL
    fitting = [name for name, (a, b) in BANDS.items() if a < bounds.low and bounds.high < b]
    if len(fitting) > 1:
        return HAS_IT if value >= _HAS_IT_FROM else PARTLY if value >= _PARTLY_FROM else LACKS_IT
    return fitting[0] if fitting else CANNOT_TELL


def grade_of(score: Estimate, alpha: float = ALPHA) -> str:
    """The grade of any share in which guessing gets one half."""
    return grade(score.value, interval(score, alpha))


def grade_in(row: Row | None) -> str:
    """The grade of a stored score, such as a run's row of `SKILL` for a model and a set."""
    if row is None or row.value is None or row.low is None or row.high is None:
        return CANNOT_TELL
    return grade(row.value, Interval(row.low, row.high))


@dataclass(frozen=True)
class SkillScore:
    """A model's score on a set: the lowest of the plain one and those that discount a shortcut."""

    plain: Uncertainty
    discounted: Mapping[str, Uncertainty]
    """By the blind rule, or by the control that shows how well the model guesses."""
    alpha: float
    n: int
    """The number of comparisons, or of lone captions."""
    withheld: float = 0
    """The most that foils cut to their true captions can have taken from the score."""

    @property
    def value(self) -> float:
        known = (part for part in self.discounted.values() if part.clusters >= FEWEST_CLUSTERS)
        return min(part.value for part in (self.plain, *known))

    @property
    def bounds(self) -> Interval | None:
        """It starts at zero if a shortcut leaves too few items that need the photo."""
        if self.plain.clusters < FEWEST_CLUSTERS:
            return None
        each = [
            part.interval(self.alpha) if part.clusters >= FEWEST_CLUSTERS else Interval(0, 1)
            for part in (self.plain, *self.discounted.values())
        ]
        low, high = (float(min(ends)) for ends in zip(*each, strict=True))
        return Interval(low, min(high + self.withheld, 1))

    @property
    def grade(self) -> str:
        return grade(self.value, self.bounds)

    def times(self, growth: float, *, seeds: int) -> "SkillScore":
        """The same score and spread, on that many times the photos, and that many seeds."""

        def larger(part: Uncertainty) -> Uncertainty:
            return grown(part, math.ceil(part.clusters * growth), seeds) if part.clusters else part

        discounted = {name: larger(part) for name, part in self.discounted.items()}
        return replace(self, plain=larger(self.plain), discounted=discounted)


def skill_score(outputs: ModelOutputs, model: str, dataset: str) -> SkillScore:
    """What the verdict `skill` rests on. Its `grade` is that verdict's answer."""
    benchmark, key = outputs.items.benchmarks[dataset], PredictionKey(model, dataset)
    shape = benchmark.shape
    score, discounted = outputs.main_score(key), {}
    if control := _guessing_control(shape):
        for card in outputs.cards.with_role("blind_rule"):
            if not card.takes(dataset):
                continue
            rule = PredictionKey(card.name, dataset)
            side = _side_of_chance(outputs.main_score(rule))
            if side > 0 or (side < 0 and card.name == _WORKS_REVERSED):
                logits = outputs.predictions[key], outputs.predictions[rule][0]
                discounted[card.name] = balanced_against(shape, *logits)
        if (guessing := key._replace(condition=control)) in outputs.predictions:
            guess = outputs.main_score(guessing)
            if _side_of_chance(guess) > 0:
                discounted[control] = beyond_guessing(score, guess)
    alpha, withheld = ALPHA / benchmark.looks, _cut_share(outputs, model, dataset) / 2
    return SkillScore(Uncertainty.of(score), discounted, alpha, score.n, withheld)


def is_graded(benchmark: Benchmark) -> bool:
    """The bands are for scores in which guessing gets one half, which need foils."""
    return benchmark.shape.asks in WITH_FOILS


def grade_needs(items: Items, card: ModelCard, seed: int) -> Iterator[Prediction]:
    """All that `skill_score` reads of a model, and so all that a round asks for."""
    for benchmark in filter(is_graded, items.judged):
        yield plain_prediction(items, benchmark.name)
        if card.budget and (condition := _guessing_control(benchmark.shape)):
            listed = controls(items, benchmark, card.budget, seed=seed)
            yield from (control for control in listed if control.condition == condition)


def _guessing_control(shape: Shape) -> str | None:
    """The control under which a model cannot use the photo. It is the one that tests reliance.

    Groups of two photos by two captions need none: there, whatever is blind scores exactly a half.
    """
    if isinstance(shape, Grid):
        return None
    return SHUFFLED_IMAGE if isinstance(shape, Labelled) else ADDITIVE


def _side_of_chance(score: Estimate) -> int:
    bounds = interval(score, _HINT_ALPHA)
    return 0 if bounds is None else int(bounds.low > 0.5) - int(bounds.high < 0.5)


def _cut_share(outputs: ModelOutputs, model: str, dataset: str) -> float:
    """The share of a set's foils that a model's token limit cuts to their true captions."""
    for row in outputs.counts:
        if (row.model, row.dataset, row.metric) == (model, dataset, "cut_foils") and row.n:
            return (row.value or 0) / row.n
    return 0
