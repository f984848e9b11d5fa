"""Does what a ready-made model learned transfer? A probe on it must beat one on its baseline.

The baseline is the model without its training, or the one that `--twin` names. The manual and the
stored rows call either the model's twin.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hubspoke.analyses.audit.findings import (
    GAIN,
    INSIDE,
    LAYERS,
    TOWERS,
    UNTRAINED,
    answer_from,
    gain_of,
    points,
    shortfall,
    unsampled,
    unseen,
)
from hubspoke.analyses.audit.layer_plan import (
    Sample,
    looked_into,
    sample_queries,
    samples,
    states_of,
)
from hubspoke.analyses.audit.probe_margins import NO_RULE, for_probes
from hubspoke.analyses.audit.untrained_sample import untrained_samples
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    Answer,
    Gains,
)
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import TRANSFERS
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import verdict
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Columns, Table, count, number, two_places
from hubspoke.measures.folds import by_captions
from hubspoke.measures.intervals import Margins
from hubspoke.measures.probing import description_length, probe_layers
from hubspoke.measures.spaces import Floats, Reals
from hubspoke.queries.query import Answer as Arrays
from hubspoke.queries.query import Query
from hubspoke.runs.cards import Cards, LayerSettings, ModelCard
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval
from hubspoke.scoring.needs import Need

_ON_BASELINE, _PROBE, _BITS = "twin", "joint_probe", "bits_per_label"
_RANDOM_CONNECTOR = "a random connector"
_DISAGREE = "The two measures disagree. A larger set, or harder foils, may settle it"
_RULE = (
    "A probe on its frozen joint vector must beat the same probe on its twin, and must code the "
    "labels in fewer bits, each by its whole interval. Unless --twin names one, a dual encoder's "
    "twin is the untrained model, and its joint vector is the product of its two. Any other keeps "
    f"its trained parts, and has random weights where they are joined. {NO_RULE}"
)
_NO_BASELINE = Answer(
    NOT_MEASURED,
    "no untrained version of it can be built. Name a model to compare it with in --twin, such as "
    "the same one before its training",
)
_ONLY_SCORES = Answer(
    NOT_MEASURED,
    "it shows only its scores. An object can offer layer_vectors, and name its untrained self in "
    "--twin",
)


class _Compared(NamedTuple):
    """The joint vectors of a model and of its baseline, on one set's sample."""

    sample: Sample
    baseline: str
    vectors: tuple[Reals, Reals]


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Need]:
    yield from sample_queries(LAYERS)(items, card, seed)
    if not (settings := card.looking) or settings.offers != TOWERS:
        return
    for dataset, _, rows, _ in samples(items, settings):
        yield Query(f"towers/{dataset}", "vectors", rows, rows)
    if settings.untrained_photos and not settings.twin:
        for dataset, _, rows, _ in untrained_samples(items, settings):
            yield Query(f"trained/{dataset}", "vectors", rows, rows)
            yield Query(f"untrained/{dataset}", "untrained", rows, rows)


def _comparisons(outputs: ModelOutputs, model: str, settings: LayerSettings) -> Iterator[_Compared]:
    if twin := settings.twin:
        for sample in (
            samples(outputs.items, settings) if _shows_vectors(outputs.cards, twin) else ()
        ):
            vectors = _joint(outputs, model, sample), _joint(outputs, twin, sample)
            yield _Compared(sample, twin, vectors)
    elif settings.offers == LAYERS:
        for sample in samples(outputs.items, settings):
            if (hidden := states_of(outputs, model, sample)).twin is not None:
                yield _Compared(sample, _RANDOM_CONNECTOR, (hidden.states[:, -1], hidden.twin))
    elif settings.untrained_photos:
        for sample in untrained_samples(outputs.items, settings):
            trained, untrained = (
                _product(outputs.answer(model, f"{state}/{sample.dataset}"))
                for state in ("trained", "untrained")
            )
            yield _Compared(sample, UNTRAINED, (trained, untrained))


def _shows_vectors(cards: Cards, model: str) -> bool:
    settings = cards.model(model).looking
    return settings is not None and settings.offers != "scores"


def _joint(outputs: ModelOutputs, model: str, sample: Sample) -> Reals:
    settings = outputs.cards.model(model).looking
    if settings and settings.offers == TOWERS:
        return _product(outputs.answer(model, f"towers/{sample.dataset}"))
    return states_of(outputs, model, sample).states[:, -1]


def _product(towers: Arrays) -> Floats:
    """A dual encoder's joint vector: the product of its two, each less its mean over the sample.

    With their means, most of the product would be the text's vector times a constant, from which
    a probe learns only the wording.
    """
    vision, language = (towers[side].astype(np.float64) for side in ("vision", "language"))
    return np.asarray((vision - vision.mean(axis=0)) * (language - language.mean(axis=0)))


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    scores, savings = [], []
    for card, settings in looked_into(outputs, LAYERS, TOWERS):
        for sample, baseline, both in _comparisons(outputs, card.name, settings):
            shape = sample.shape
            units = by_captions(shape.clusters, outputs.items.text_of[sample.rows], shape.pairs)
            probes = [probe_layers(space[:, None], shape, units).chosen for space in both]
            bits = [description_length(space, shape, units) for space in both]
            label = Row("transfer", model=card.name, dataset=sample.dataset)
            for metric, estimates in ((_PROBE, probes), (_BITS, bits)):
                for condition, estimate in zip((None, _ON_BASELINE), estimates, strict=True):
                    yield from score_rows(
                        label._replace(metric=metric, condition=condition), estimate
                    )
            gain = label._replace(analysis=GAIN, versus=baseline)
            scores.append((gain._replace(metric=_PROBE), probes[0] - probes[1]))
            savings.append((gain._replace(metric=_BITS), bits[0] - bits[1]))
    yield from difference_rows(scores, margins=for_probes(Margins(outputs.margin)))
    # A yes needs both tests, so correcting the first for the number of sets is enough.
    for saving in savings:
        yield from difference_rows([saving], margins=Margins(0))


def _transfers(gains: Gains, card: ModelCard) -> Answer:
    if card.looking and card.looking.offers == "scores" and not card.is_served:
        return _ONLY_SCORES
    if reason := unseen(card, LAYERS, TOWERS):
        return reason
    if card.base and not _shows_vectors(gains.run.cards, card.base):
        return Answer(NOT_MEASURED, f"{card.base} shows only its scores, and a probe needs more")
    score, bits = (gain_of(gains, card, metric) for metric in (_PROBE, _BITS))
    if not (score and bits):
        return unsampled(gains, card) if _has_baseline(gains.run, card) else _NO_BASELINE
    cost = format_interval(bits, scale=1, digits=2, signed=True)
    why = f"{points(score)} over {score.versus}, at {cost} bits a label"
    answer = answer_from(gains, score, [why])
    saves_bits = bits.high is not None and bits.high < 0
    if answer.answer == YES and not saves_bits:
        if (bits.value or 0) >= 0:
            return Answer(CANNOT_TELL, f"{why}. {_DISAGREE}")
        return Answer(CANNOT_TELL, f"{why}. The bits are still open. {shortfall(gains, bits)}")
    if answer.answer in (NO, WORSE) and saves_bits:
        return Answer(CANNOT_TELL, f"{why}. {_DISAGREE}")
    return answer


def _has_baseline(run: RunResults, card: ModelCard) -> bool:
    """Of a model with layers this shows in its rows: if they were probed, so was any baseline."""
    assert card.looking is not None
    if card.looking.twin or card.looking.untrained_photos:
        return True
    if card.looking.offers == TOWERS:
        return False
    is_probed = run.results.all(LAYERS, model=card.name, metric="probe")
    return not is_probed or bool(run.results.all("transfer", model=card.name))


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict(run, TRANSFERS, rule=_RULE, ask=_transfers, models=run.cards.judged)


def _table(run: RunResults) -> Table:
    columns: Columns = {
        "probe, %": ({"metric": _PROBE, "condition": None}, number),
        "on the twin, %": ({"metric": _PROBE, "condition": _ON_BASELINE}, number),
        "bits a label": ({"metric": _BITS, "condition": None}, two_places),
        "bits on the twin": ({"metric": _BITS, "condition": _ON_BASELINE}, two_places),
        "n": ({"metric": _PROBE, "condition": None}, count),
    }
    return Table(
        "transfer",
        "A probe on the frozen joint vector, and on its twin's",
        f"The probe's score is {run.score_title}, on items that it was not fitted on. Bits are "
        "the online description length, where guessing costs 1. What a twin gets above chance "
        "owes nothing to the training that it lacks.",
        *run.pivot(run.results.all("transfer"), ("model", "dataset"), columns),
    )


ANALYSIS = Analysis(
    "twins",
    version=3,
    labels=INSIDE | Labels(("transfer",), metrics=(_PROBE, _BITS), conditions=(_ON_BASELINE,)),
    needs=_needs,
    measure=_measure,
    judge=_judge,
    show=lambda run: [_table(run)],
)
