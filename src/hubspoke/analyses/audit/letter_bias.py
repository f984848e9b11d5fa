"""Does a generative model like a letter, whatever option bears it?"""

from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.asking import LETTERS
from hubspoke.display.table import Table, metrics, number
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.shapes.options import MultipleChoice
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.needs import PredictionKey

_NAME, _PICKED, _RIGHT, _EXCESS = "letters", "picked", "is_right_answer", "picked_beyond_right"
_LEAST_EXCESS = 0.1


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """Over every order of the options, in which each letter is about as often right."""
    for card, benchmark in outputs.cases(outputs.cards.judged):
        if not (card.answers_questions and isinstance(shape := benchmark.shape, MultipleChoice)):
            continue
        picks = shape.picks(outputs.predictions[PredictionKey(card.name, benchmark.name)])[0]
        clusters, excesses = shape.clusters[shape.showings.first], []
        for letter in range(shape.letter.max() + 1):
            label = Row(_NAME, card.name, dataset=benchmark.name, condition=LETTERS[letter])
            picked, right = (
                mean_of(marks, clusters, is_share=True)
                for marks in (
                    (picks >= 0) & (shape.letter[picks] == letter),
                    shape.letter[~shape.foiled] == letter,
                )
            )
            yield from score_rows(label._replace(metric=_PICKED), picked)
            yield from score_rows(label._replace(metric=_RIGHT), right)
            excesses.append((label._replace(metric=_EXCESS), picked - right))
        yield from difference_rows(excesses)


def _warn(run: RunResults) -> Iterator[str]:
    """A warning for each model, on the letter and the set with the largest clear excess."""
    for card in run.cards.judged:
        excesses = run.results.all(_NAME, model=card.name, metric=_EXCESS)
        clear = [r for r in excesses if (r.low or 0) > 0 and (r.value or 0) >= _LEAST_EXCESS]
        if most := max(clear, key=lambda row: row.value or 0, default=None):
            rows = run.results.all(_NAME, model=card.name, dataset=most.dataset)
            shares = {row.metric: row.value for row in rows if row.condition == most.condition}
            yield (
                f"{card.name} likes the letter {most.condition}: on {most.dataset} it picks it "
                f"{shares[_PICKED]:.0%} of the time, where it is right {shares[_RIGHT]:.0%} of the "
                "time. Circular accuracy gives such a liking no credit."
            )


def _table(run: RunResults) -> Table:
    columns = metrics(picked="picked", is_right_answer="is the right answer")
    columns["excess"] = {"metric": _EXCESS}, lambda row: number(row, signed=True)
    header, rows = run.pivot(run.results.all(_NAME), ("model", "dataset", "condition"), columns)
    header[2] = "letter"
    reading = "Over every order of the options. A model with no liking has no excess."
    return Table(_NAME, "How often each letter is picked, %", reading, header, rows)


ANALYSIS = Analysis(
    _NAME,
    labels=Labels((_NAME,), (_PICKED, _RIGHT, _EXCESS)),
    measure=_measure,
    warn=_warn,
    show=lambda run: [_table(run)],
)
