"""Does a model look where the word points? Hiding the object must cost more than another box."""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.audit.findings import GAIN, INSIDE, answer_from, gain_of, points
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import NOT_MEASURED, Answer, Gains
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.data.derived.box_test import ELSEWHERE, OBJECT, VIEWS, with_hidden_boxes
from hubspoke.display.table import Columns, Table, count, number, three_places
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.intervals import Margins
from hubspoke.measures.shapes.shape import above
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.needs import PredictionKey

GROUNDING = Question("grounding", "Does it look where the word points?")
_LOSS, _COSTS_MORE = "loss_of_margin", "object_costs_more"
_RULE = (
    "In over half of the pairs, hiding the object that the foil replaced must cost more of its "
    "margin than hiding a box of the same size elsewhere."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    gains = []
    for card, judged in itertools.product(outputs.cards.judged, outputs.items.judged):
        if not (hidden := outputs.items.benchmarks.get(with_hidden_boxes(judged.name))):
            continue
        logits = outputs.predictions[PredictionKey(card.name, hidden.name)]
        logits = logits.reshape(len(logits), -1, len(VIEWS), 2)
        plain, *margins = (logits[..., 1] - logits[..., 0]).transpose(2, 0, 1)
        clusters = hidden.shape.clusters[:: 2 * len(VIEWS)]
        label = Row(GROUNDING.name, model=card.name, dataset=judged.name, metric=_LOSS)
        for view, margin in zip((OBJECT, ELSEWHERE), margins, strict=True):
            yield from score_rows(label._replace(condition=view), mean_of(plain - margin, clusters))
        share = mean_of(above(margins[1], margins[0]), clusters, is_share=True)
        label = label._replace(metric=_COSTS_MORE)
        yield from score_rows(label, share)
        gains.append((label._replace(analysis=GAIN, versus=CHANCE), share - 0.5))
    yield from difference_rows(gains, margins=Margins(outputs.margin))


def _looks(gains: Gains, card: ModelCard) -> Answer:
    if not (gain := gain_of(gains, card, _COSTS_MORE)) or gain.low is None:
        return Answer(NOT_MEASURED, "too few of its foils replace an object that has a usable box")
    why = f"{points(gain)} over half, on {gain.n:,} pairs"
    return answer_from(gains, gain, [why], is_box_test=True)


def _judge(run: RunResults) -> Iterator[Verdict]:
    if run.results.all(GROUNDING.name):
        yield verdict(run, GROUNDING, rule=_RULE, ask=_looks, models=run.cards.judged)


def _table(run: RunResults) -> Table:
    """It leaves out each set whose verdict is "not measured"."""
    columns: Columns = {
        "object hidden": ({"condition": OBJECT}, three_places),
        "elsewhere hidden": ({"condition": ELSEWHERE}, three_places),
        "the object costs more, %": ({"metric": _COSTS_MORE}, number),
        "pairs": ({"metric": _COSTS_MORE}, count),
    }
    shares = run.results.all(GROUNDING.name, metric=_COSTS_MORE)
    measured = {(row.model, row.dataset) for row in shares if row.low is not None}
    rows = [row for row in run.results.all(GROUNDING.name) if (row.model, row.dataset) in measured]
    return Table(
        "grounding",
        "The box test: the loss of margin when a box is hidden",
        "A margin is the true caption's score minus the foil's, in the model's own units.",
        *run.pivot(rows, ("model", "dataset"), columns),
    )


ANALYSIS = Analysis(
    GROUNDING.name,
    labels=INSIDE | Labels((GROUNDING.name,), (_LOSS, _COSTS_MORE), (OBJECT, ELSEWHERE)),
    measure=_measure,
    judge=_judge,
    show=lambda run: [_table(run)],
)
