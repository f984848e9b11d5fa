"""What does the photo add on a set of questions, and which of them are solved without it?"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.differences import DIFFERENCES, Comparison, difference, family_rows
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Cell, Number, Table, number
from hubspoke.measures.shapes.open_answers import OpenAnswers
from hubspoke.measures.shapes.options import MultipleChoice
from hubspoke.measures.shapes.questions import Questions
from hubspoke.measures.shapes.shape import NEED_ANSWERS, Shape
from hubspoke.measures.spaces import Floats
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.names import NO_PHOTO, SHUFFLED_IMAGE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import format_interval
from hubspoke.scoring.needs import Prediction

_SOLVED = "solved_blind"
_QUOTED = "choice_accuracy", "circular_accuracy", "vqa_accuracy", "exact_match", "accuracy"
_MOST_SENTENCES = 3
# Below this share, a few lucky items would be called a flaw of the set.
_MANY = 0.1


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Prediction]:
    """The photo is dropped in silence, since a model that is told to guess scores less."""
    for benchmark in items.judged if card.answers_without_photo else ():
        if isinstance(benchmark.shape, MultipleChoice | OpenAnswers | Questions):
            rows = items.rows_of(benchmark.name)
            pairings = [(np.full_like(rows, -1), rows)]
            yield Prediction(benchmark.name, NO_PHOTO, pairings.copy)


def solved_blind(shape: Shape, logits: Floats) -> NDArray[np.bool_]:
    """Marks the questions that these logits get right, and with options in every order."""
    right = shape.is_always_right(logits) if isinstance(shape, MultipleChoice) else logits < 0
    return np.asarray(right[0])


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    keys = [key for key in outputs.predictions if key.condition == NO_PHOTO]
    cases = [Comparison(key.model, key.model, key.dataset, NO_PHOTO) for key in keys]
    yield from family_rows(outputs, cases)
    for metric in _QUOTED:
        yield from difference_rows(
            [
                difference(outputs, case, metric=metric)
                for case in cases
                if metric in (shape := outputs.shape(case.dataset)).official
                if metric != shape.main_metric
            ]
        )
    for key in keys:
        if (shape := outputs.shape(key.dataset)).asks in NEED_ANSWERS:
            solved = solved_blind(shape, outputs.predictions[key])
            yield Row(_SOLVED, key.model, dataset=key.dataset, value=solved.sum(), n=len(solved))


def _cases(run: RunResults) -> Iterator[tuple[str, SetCard, str]]:
    """Each model, set of questions and quoted metric, with a set's own metric first."""
    for benchmark, card in itertools.product(run.cards.judged_sets, run.cards.judged):
        has_blind = _score(run, card.name, benchmark, benchmark.metric, NO_PHOTO)
        if card.takes(benchmark.name) and (has_blind or benchmark.asks in NEED_ANSWERS):
            yield from ((card.name, benchmark, m) for m in benchmark.official if m in _QUOTED)


def _score(
    run: RunResults, model: str, benchmark: SetCard, metric: str, condition: str | None = None
) -> Row | None:
    labels = {"model": model, "dataset": benchmark.name, "metric": metric}
    return run.results.one("foil", **labels, condition=condition)


def _gain(run: RunResults, model: str, benchmark: SetCard, metric: str) -> Row | None:
    labels = {"model": model, "dataset": benchmark.name, "metric": metric}
    return run.results.one("difference", **labels, condition=NO_PHOTO)


def gain_sentences(run: RunResults) -> str:
    """The gain in each set's first quoted metric, or "" if no model answered without a photo."""
    sentences: dict[tuple[str, str], str] = {}
    for model, benchmark, metric in _cases(run):
        plain, blind = (_score(run, model, benchmark, metric, c) for c in (None, NO_PHOTO))
        if plain and blind and (gain := _gain(run, model, benchmark, metric)):
            whose = f"the {METRIC_TITLES[metric]} of {model}"
            sentences.setdefault(
                (model, benchmark.name),
                f"On {benchmark.name}, {format_interval(gain, digits=0, signed=True)} points: "
                f"{whose if len(run.cards.judged) > 1 else f'its {METRIC_TITLES[metric]}'} is "
                f"{plain.value:.0%}, and {blind.value:.0%} with no photo.",
            )
    shown = list(sentences.values())
    rest = [f"The table has {len(shown) - _MOST_SENTENCES} more."] * (len(shown) > _MOST_SENTENCES)
    return " ".join(shown[:_MOST_SENTENCES] + rest)


def gain_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = []
    for model, benchmark, metric in _cases(run):
        scores = [
            _score(run, model, benchmark, metric, c) for c in (None, SHUFFLED_IMAGE, NO_PHOTO)
        ]
        gain = _gain(run, model, benchmark, metric)
        rows.append(
            [
                *(benchmark.name, model, METRIC_TITLES[metric]),
                *(number(row, digits=0) if row else "" for row in scores),
                number(gain, digits=0, signed=True) if gain else "",
            ]
        )
    reading = (
        "The gain is the score less that with no photo. Another photo is tried on a sample, with "
        "the options in their first order. Circular accuracy needs the right answer in every "
        "order, which plays no part for a model that scores the options as texts."
    )
    header = ["data set", "model", "metric", "score", "another photo", "no photo", "gain"]
    return Table("photo_gain", "What the photo adds to the answers, %", reading, header, rows)


def _solved_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = [
        [str(row.dataset), str(row.model), Number(f"{row.value:,.0f}"), Number(f"{row.n:,}")]
        for row in run.results.all(_SOLVED)
    ]
    reading = (
        "Answered rightly with no photo, and in every order of any options. They test knowledge, "
        "or give their answer away, or were trained on. solved_blind.csv lists them."
    )
    header = ["data set", "model", "solved blind", "questions"]
    return Table(_SOLVED, "Questions that need no photo", reading, header, rows)


def _warn(run: RunResults) -> Iterator[str]:
    """Warns where a model solves clearly more questions blind than luck would."""
    for benchmark in run.cards.judged_sets:
        metric = "circular_accuracy" if benchmark.asks == "choice" else "exact_match"
        luck = benchmark.official.get(metric) or 0
        solved = run.results.all(_SOLVED, dataset=benchmark.name)
        if not (most := max(solved, key=lambda row: row.value or 0, default=None)):
            continue
        blind = _score(run, str(most.model), benchmark, metric, NO_PHOTO)
        if blind and (blind.low or 0) > luck and (blind.value or 0) > luck + _MANY:
            orders = ", in every order of their options" if benchmark.asks == "choice" else ""
            yield (
                f"{most.model} answers {most.value:,.0f} of the {most.n:,} questions of "
                f"{benchmark.name} with no photo{orders}. solved_blind.csv lists them."
            )


ANALYSIS = Analysis(
    "photo_gain",
    labels=DIFFERENCES | Labels((_SOLVED,), conditions=(NO_PHOTO,)),
    needs=_needs,
    measure=_measure,
    warn=_warn,
    show=lambda run: [_solved_table(run)],
)
