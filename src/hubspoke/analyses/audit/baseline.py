"""Does what a ready-made model learned transfer? A probe on it must beat one on its baseline.

The manual and the stored rows call this baseline the model's twin.
"""

from collections.abc import Iterator

from hubspoke.analyses.audit.findings import (
    GAIN,
    INSIDE,
    LAYERS,
    TOO_FEW,
    answer_from,
    gain_of,
    points,
    unseen,
)
from hubspoke.analyses.audit.layer_plan import looked_into, sample_queries, samples, states_of
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, YES, Answer, Gains
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import TRANSFERS
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import verdict
from hubspoke.display.table import Columns, Table, number, two_places
from hubspoke.measures.intervals import Margins
from hubspoke.measures.probing import description_length, probe_layers
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval

_ON_BASELINE, _PROBE, _BITS = "twin", "joint_probe", "bits_per_label"
_RULE = (
    "A probe on its frozen joint vector must beat the same probe on its twin, and must code the "
    "labels in fewer bits. The joint vector of a dual encoder is the product of its two."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    scores, savings = [], []
    for card, settings in looked_into(outputs, LAYERS, "towers"):
        for sample in samples(outputs.items, settings):
            hidden = states_of(outputs, card.name, sample)
            if settings.twin:
                baseline, vectors = (
                    settings.twin,
                    states_of(outputs, settings.twin, sample).states[:, -1],
                )
            elif hidden.twin is not None:
                baseline = "a random connector" if settings.offers == LAYERS else "a rotated tower"
                vectors = hidden.twin
            else:
                assert hidden.swapped is not None
                baseline, vectors = "swapped photos", hidden.swapped[:, -1]
            both = hidden.states[:, -1], vectors
            probes = [probe_layers(space[:, None], sample.shape).chosen for space in both]
            bits = [description_length(space, sample.shape) for space in both]
            label = Row("transfer", model=card.name, dataset=sample.dataset)
            for metric, estimates in ((_PROBE, probes), (_BITS, bits)):
                for condition, estimate in zip((None, _ON_BASELINE), estimates, strict=True):
                    yield from score_rows(
                        label._replace(metric=metric, condition=condition), estimate
                    )
            gain = label._replace(analysis=GAIN, versus=baseline)
            scores.append((gain._replace(metric=_PROBE), probes[0] - probes[1]))
            savings.append((gain._replace(metric=_BITS), bits[0] - bits[1]))
    yield from difference_rows(scores, margins=Margins(outputs.margin))
    yield from difference_rows(savings)


def _transfers(gains: Gains, card: ModelCard) -> Answer:
    if reason := unseen(card, LAYERS, "towers"):
        return reason
    score, bits = (gain_of(gains, card, metric) for metric in (_PROBE, _BITS))
    if not (score and bits):
        return TOO_FEW
    cost = format_interval(bits, scale=1, digits=2, signed=True)
    why = f"{points(score)} over {score.versus}, at {cost} bits a label"
    answer = answer_from(gains, score, [why])
    if answer.answer == YES and (bits.value or 0) >= 0:
        return Answer(CANNOT_TELL, f"{why}. The two measures disagree")
    return answer


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict(run, TRANSFERS, rule=_RULE, ask=_transfers, models=run.cards.judged)


def _table(run: RunResults) -> Table:
    columns: Columns = {
        "probe, %": ({"metric": _PROBE, "condition": None}, number),
        "on the twin, %": ({"metric": _PROBE, "condition": _ON_BASELINE}, number),
        "bits a label": ({"metric": _BITS, "condition": None}, two_places),
        "bits on the twin": ({"metric": _BITS, "condition": _ON_BASELINE}, two_places),
    }
    return Table(
        "transfer",
        "A probe on the frozen joint vector, and on its twin's",
        f"The probe's score is {run.score_title}, on items that it was not fitted on. Bits are "
        "the online description length, where guessing costs 1. A twin above chance has found "
        "the foils by their wording.",
        *run.pivot(run.results.all("transfer"), ("model", "dataset"), columns),
    )


ANALYSIS = Analysis(
    "twins",
    labels=INSIDE | Labels(("transfer",), metrics=(_PROBE, _BITS), conditions=(_ON_BASELINE,)),
    needs=sample_queries(LAYERS, "towers"),
    measure=_measure,
    judge=_judge,
    show=lambda run: [_table(run)],
)
