"""Does a generative model answer with yes or no, and how much does the prompt matter?"""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Cell, Table, number
from hubspoke.measures.estimates import mean_of
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row

_ANSWERING, _SHARE = "answering", "yes_or_no"
_LITTLE = 0.5
_MENDS = {
    "caption": "Try another --prompt, or --scoring likelihood.",
    "question": 'A question is asked as it is written, so end each with "Answer yes or no."',
}


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    for benchmark in items.judged:
        if card.is_judged and card.has_threshold_on(benchmark.shape):
            rows = items.rows_of(benchmark.name)
            yield Query(f"{_SHARE}/{benchmark.name}", "yes_or_no", rows, rows)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for card, benchmark in itertools.product(outputs.cards.judged, outputs.items.judged):
        if card.has_threshold_on(benchmark.shape):
            shares = outputs.answer(card.name, f"{_SHARE}/{benchmark.name}").get("yes_or_no")
            if shares is not None:
                label = Row(_ANSWERING, model=card.name, dataset=benchmark.name, metric=_SHARE)
                share = mean_of(shares.clip(0, 1), benchmark.shape.clusters, is_share=True)
                yield from score_rows(label, share, card.seeds)


def _warn(run: RunResults) -> Iterator[str]:
    asks = {card.name: card.asks for card in run.cards.sets}
    for card, (kind, mend) in itertools.product(run.cards.judged, _MENDS.items()):
        low = []
        for row in run.results.all(_ANSWERING, model=card.name):
            least = min(each.value or 0 for each in (row, *run.results.by_seed(row)))
            if least < _LITTLE and asks[str(row.dataset)] == kind:
                low.append(f"{row.dataset} ({100 * least:.0f}%)")
        if low:
            which = ", under its worst prompt" if card.seeds and kind == "caption" else ""
            yield (
                f'"Yes" and "no" hold little of the probability of {card.name}{which}: '
                f"{', '.join(low)}. It would mostly answer something else, so its scores there "
                f"may mean little. {mend}"
            )


def _answers_table(run: RunResults) -> Table:
    return Table(
        "answering",
        'The probability that "yes" and "no" hold together, %',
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
        "between them. A question is asked as it is written, so prompts do not change it.",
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
