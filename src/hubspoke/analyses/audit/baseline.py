"""Does what a ready-made model learned transfer? A probe on it must beat one on its twin."""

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

_TWIN, _PROBE, _BITS = "twin", "joint_probe", "bits_per_label"
_RULE = (
    "A probe on its frozen joint vector must beat the same probe on its twin, and must code the "
    "labels in fewer bits. The joint vector of a dual encoder is the product of its two."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    scores, savings = [], []
    for card, looking in looked_into(outputs, LAYERS, "towers"):
        for sample in samples(outputs.items, looking):
            inside = states_of(outputs, card.name, sample)
            if looking.twin:
                twin, vectors = (
                    looking.twin,
                    states_of(outputs, looking.twin, sample).states[:, -1],
                )
            elif inside.twin is not None:
                twin = "a random connector" if looking.offers == LAYERS else "a rotated tower"
                vectors = inside.twin
            else:
                assert inside.swapped is not None
                twin, vectors = "swapped photos", inside.swapped[:, -1]
            both = inside.states[:, -1], vectors
            probes = [probe_layers(own[:, None], sample.shape).chosen for own in both]
            bits = [description_length(own, sample.shape) for own in both]
            label = Row("transfer", model=card.name, dataset=sample.dataset)
            for metric, estimates in ((_PROBE, probes), (_BITS, bits)):
                for condition, own in zip((None, _TWIN), estimates, strict=True):
                    yield from score_rows(label._replace(metric=metric, condition=condition), own)
            gain = label._replace(analysis=GAIN, versus=twin)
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


def _judge(record: RunResults) -> Iterator[Verdict]:
    yield verdict(record, TRANSFERS, rule=_RULE, ask=_transfers, models=record.cards.judged)


def _table(record: RunResults) -> Table:
    columns: Columns = {
        "probe, %": ({"metric": _PROBE, "condition": None}, number),
        "on the twin, %": ({"metric": _PROBE, "condition": _TWIN}, number),
        "bits a label": ({"metric": _BITS, "condition": None}, two_places),
        "bits on the twin": ({"metric": _BITS, "condition": _TWIN}, two_places),
    }
    return Table(
        "transfer",
        "A probe on the frozen joint vector, and on its twin's",
        f"The probe's score is {record.score_title}, on items that it was not fitted on. Bits are "
        "the online description length, where guessing costs 1. A twin above chance has found "
        "the foils by their wording.",
        *record.pivot(record.results.all("transfer"), ("model", "dataset"), columns),
    )


ANALYSIS = Analysis(
    "twins",
    labels=INSIDE | Labels(("transfer",), metrics=(_PROBE, _BITS), conditions=(_TWIN,)),
    needs=sample_queries(LAYERS, "towers"),
    measure=_measure,
    judge=_judge,
    show=lambda record: [_table(record)],
)
