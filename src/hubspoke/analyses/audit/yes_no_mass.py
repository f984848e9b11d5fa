"""Does a generative model give an answer that is offered, and how much does the prompt matter?"""

import itertools
from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.display.table import Cell, Table, number
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.shapes.options import MultipleChoice
from hubspoke.measures.shapes.shape import JUDGED_TEXTS
from hubspoke.measures.spaces import Integers
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row

_ANSWERING, _SHARE = "answering", "yes_or_no"
_LITTLE = 0.5
_MENDS = {
    "caption": ('"Yes" and "no"', " Try another --prompt, or --scoring likelihood."),
    "question": ('"Yes" and "no"', " Check that the questions take a yes or a no."),
    "choice": ("The options' letters", ""),
}


def _asked_rows(card: ModelCard, benchmark: Benchmark) -> Integers | None:
    """The rows in each of which the model is asked for one of a few answers, if there are any."""
    if not (card.is_judged and card.answers_questions):
        return None
    if isinstance(shape := benchmark.shape, MultipleChoice):
        return shape.items.first
    is_asked = shape.asks in JUDGED_TEXTS and card.has_threshold_on(shape)
    return np.arange(len(shape.foiled)) if is_asked else None


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    for benchmark in items.judged:
        if (asked := _asked_rows(card, benchmark)) is not None:
            rows = items.rows_of(benchmark.name)[asked]
            yield Query(f"{_SHARE}/{benchmark.name}", "yes_or_no", rows, rows)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for card, benchmark in outputs.cases(outputs.cards.judged):
        if (asked := _asked_rows(card, benchmark)) is not None:
            shares = outputs.answer(card.name, f"{_SHARE}/{benchmark.name}")["yes_or_no"]
            label = Row(_ANSWERING, model=card.name, dataset=benchmark.name, metric=_SHARE)
            share = mean_of(shares.clip(0, 1), benchmark.shape.clusters[asked], is_share=True)
            yield from score_rows(label, share, card.seeds)


def _warn(run: RunResults) -> Iterator[str]:
    asks = {card.name: card.asks for card in run.cards.sets}
    for card, (kind, (answers, mend)) in itertools.product(run.cards.judged, _MENDS.items()):
        low = []
        for row in run.results.all(_ANSWERING, model=card.name):
            least = min(each.value or 0 for each in (row, *run.results.by_seed(row)))
            if least < _LITTLE and asks[str(row.dataset)] == kind:
                low.append(f"{row.dataset} ({100 * least:.0f}%)")
        if low:
            which = ", under its worst prompt" if card.seeds and kind == "caption" else ""
            yield (
                f"{answers} hold little of the probability of {card.name}{which}: "
                f"{', '.join(low)}. It would mostly answer something else, so its scores there "
                f"may mean little.{mend}"
            )


def _answers_table(run: RunResults) -> Table:
    return Table(
        "answering",
        'The probability that "yes" and "no", or the letters, hold together, %',
        "It is that of the answer's first token. Where it is low, the model is not answering.",
        *run.pivot(run.results.all(_ANSWERING), ("model", "dataset"), {"%": ({}, number)}),
        folded=True,
    )


def _prompts_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = [
        [card.name, str(row.dataset), prompt, number(by_prompt)]
        for card in run.cards.judged
        for row in run.main_scores()
        if row.model == card.name
        for by_prompt in run.results.by_seed(row)
        for prompt in [run.manifest["models"][card.name]["prompts"][by_prompt.seed]]
    ]
    return Table(
        "prompts",
        f"Each prompt's {run.score_title}, %",
        "All other figures are the mean over these prompts, and their intervals count the spread "
        "between them. Prompts are for captions, and do not change a question.",
        ["model", "data set", "prompt", "score"],
        rows,
    )


ANALYSIS = Analysis(
    _ANSWERING,
    labels=Labels((_ANSWERING,), metrics=(_SHARE,)),
    needs=_needs,
    measure=_measure,
    warn=_warn,
    show=lambda run: [_prompts_table(run), _answers_table(run)],
)
