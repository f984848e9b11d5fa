"""Where does a model merge photo and text? By a swap of photos, and by a probe at each layer."""

from collections.abc import Iterator, Sequence

import numpy as np

from hubspoke.analyses.audit.findings import (
    GAIN,
    INSIDE,
    LAYERS,
    answer_from,
    gain_of,
    points,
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
from hubspoke.analyses.audit.probe_margins import NO_RULE, SMALL_GAIN, for_probes
from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NO, WORSE, YES, Answer, Gains, judge
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict
from hubspoke.display.by_layer import Curve, Panel, layer_figure
from hubspoke.display.styles import GREY
from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.intervals import Margins
from hubspoke.measures.probing import probe_layers
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats
from hubspoke.queries.hidden_states import swap_steps
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import SHUFFLED_IMAGE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.needs import PredictionKey

WHERE = Question("layers", "In which layers does it merge?")
_PROBE, _SWAP, _MARGIN = "probe", "photo_swap", "photo_swap_margin"
_MODELS_ANSWER, _CHOSEN = "own_answer", "chosen_layer"
_ONSET = 0.1
_RULE = (
    "A generative model must score better when its text reads its own photo than another. The "
    f"layers named are those over which that gain in margin rises from {_ONSET:.0%} to "
    f"{1 - _ONSET:.0%}. For any other, a probe must do better than with swapped photos, and the "
    "layer named is the first at which it does. What a probe can read, the model may not use. "
    f"{NO_RULE} Nor may the probe of any one layer gain that much."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    families: dict[tuple[str | None, ...], list[tuple[Row, Estimate]]] = {}
    for card, settings in looked_into(outputs, LAYERS):
        for sample in samples(outputs.items, settings):
            rows, gains = _of_sample(outputs, card.name, sample)
            yield from rows
            for label, gain in gains:
                families.setdefault((label.metric, label.condition), []).append((label, gain))
    for family in families.values():
        yield from difference_rows(family, margins=for_probes(Margins(outputs.margin)))


def _of_sample(
    outputs: ModelOutputs, model: str, sample: Sample
) -> tuple[list[Row], list[tuple[Row, Estimate]]]:
    """Returns a sample's rows, and its differences, which are corrected with other samples'."""
    hidden, shape = states_of(outputs, model, sample), sample.shape
    assert hidden.swapped is not None
    plain, swapped = (probe_layers(states, shape) for states in (hidden.states, hidden.swapped))
    label = Row(LAYERS, model=model, dataset=sample.dataset, metric=_PROBE)
    rows: list[Row] = []
    for condition, probed in ((None, plain), (SHUFFLED_IMAGE, swapped)):
        for step, score in (*enumerate(probed.by_layer, 1), (None, probed.chosen)):
            rows += score_rows(label._replace(condition=condition, step=step), score)
    rows.append(label._replace(metric=_CHOSEN, value=float(np.median(plain.layers))))
    gain = label._replace(analysis=GAIN, versus=model, condition=SHUFFLED_IMAGE)
    by_layer = enumerate(zip(plain.by_layer, swapped.by_layer, strict=True), 1)
    rows += difference_rows([(gain._replace(step=step), a - b) for step, (a, b) in by_layer])

    first = outputs.items.rows_of(sample.dataset)[0]
    said = outputs.predictions[PredictionKey(model, sample.dataset)][:1, sample.rows - first]
    gains = [
        (gain, plain.chosen - swapped.chosen),
        (gain._replace(condition=_MODELS_ANSWER), plain.chosen - shape.main_score(said)),
    ]
    if hidden.swaps is not None:
        logits = -hidden.swaps.T.astype(np.float64)
        scores = [shape.main_score(by_row[None]) for by_row in logits]
        steps = swap_steps(hidden.states.shape[1])
        for step, score, step_logits in zip(steps, scores, logits, strict=True):
            rows += score_rows(label._replace(metric=_SWAP, step=step), score)
            rows += score_rows(
                label._replace(metric=_MARGIN, step=step), _margin(shape, step_logits)
            )
        gains.append((gain._replace(metric=_SWAP), scores[-1] - scores[0]))
    return rows, gains


def _margin(shape: Shape, logits: Floats) -> Estimate:
    """How far a foil's logit is above a true caption's, on average."""
    if shape.main_metric != Labelled.main_metric:
        true, foils = shape.pairs
        return mean_of(logits[foils] - logits[true], shape.clusters[foils])
    weights = np.where(shape.foiled, 1 / shape.foiled.mean(), -1 / (~shape.foiled).mean())
    return mean_of((logits - logits.mean()) * weights, shape.clusters)


def _where(gains: Gains, card: ModelCard) -> Answer:
    if reason := unseen(card, LAYERS):
        return reason
    results, labels = gains.run.results, {"model": card.name, "dataset": gains.benchmark.name}
    swap, probe = (gain_of(gains, card, m, condition=SHUFFLED_IMAGE) for m in (_SWAP, _PROBE))
    over_answer = gain_of(gains, card, _PROBE, condition=_MODELS_ANSWER)
    chosen = results.one(LAYERS, **labels, metric=_CHOSEN)
    if not (probe and over_answer and chosen):
        return unsampled(gains, card)
    evidence = [f"A probe near layer {chosen.value:.0f} gains {points(probe)} over swapped photos"]
    if swap:
        evidence.insert(0, f"Reading its own photo gains {points(swap)}")
    if judge(probe, gains.margins) == judge(over_answer, gains.margins) == YES:
        evidence.append(
            f"It knows more than it says: the probe beats its own answer by {points(over_answer)}"
        )
    answer = answer_from(gains, swap or probe, evidence)
    by_layer = [row for row in results.all(GAIN, **labels, metric=_PROBE) if row.step]
    if answer.answer in (NO, WORSE) and not swap and (doubt := _doubt(by_layer)):
        return Answer(CANNOT_TELL, f"{answer.evidence}. {doubt}")
    if answer.answer != YES:
        return answer
    if swap:
        return answer._replace(answer=_rise(results.all(LAYERS, **labels, metric=_MARGIN)))
    first = next((row.step for row in by_layer if judge(row, gains.margins) == YES), None)
    return answer._replace(answer=f"from layer {first:.0f}" if first else "in no single layer")


def _doubt(by_layer: Sequence[Row]) -> str | None:
    """Says which layer speaks against a "no", if one does.

    On few items the probe may choose a layer that has no photo, and miss the one that merges.
    """
    best = max(by_layer, key=lambda row: row.value or 0)
    if (best.value or 0) < SMALL_GAIN:
        return None
    return (
        f"But one at layer {best.step:.0f} gains {points(best)}. Short of items to choose among "
        "the layers: a larger set, with a higher --controls, may settle it"
    )


def _rise(margins: Sequence[Row]) -> str:
    """Names the layers over which the margin rises from a swapped photo's to the right photo's."""
    steps, values = [int(row.step or 0) for row in margins], [row.value or 0 for row in margins]
    if values[-1] <= values[0]:
        return "in no single layer"
    gained = (np.array(values) - values[0]) / (values[-1] - values[0])
    first = steps[np.flatnonzero(gained > _ONSET)[0] - 1] + 1
    last = steps[np.flatnonzero(gained < 1 - _ONSET)[-1] + 1]
    return f"layer {last}" if first == last else f"layers {first} to {last}"


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict(run, WHERE, rule=_RULE, ask=_where, models=run.cards.judged)


def _show(run: RunResults) -> Iterator[Part]:
    for number, card in enumerate(run.cards.judged, 1):
        panels = []
        for benchmark in run.cards.judged_sets:
            rows = run.results.all(LAYERS, model=card.name, dataset=benchmark.name)
            curves = [
                Curve(title, colour, [r for r in rows if (r.metric, r.condition) == labels])
                for title, colour, labels in (
                    ("its score, with another photo after this layer", "#0072B2", (_SWAP, None)),
                    ("a probe on this layer", "#D55E00", (_PROBE, None)),
                    ("the probe with swapped photos", GREY, (_PROBE, SHUFFLED_IMAGE)),
                )
            ]
            panels.append(Panel(benchmark.name, f"{run.score_title}, %", curves, benchmark.chance))
        reading = (
            "The photo is used where the blue curve rises, and can be read where the orange one "
            "leaves the grey. The grey probe has only the wording. Bands are 95% intervals."
        )
        yield layer_figure(f"merging_{number}", f"Where {card.name} merges", reading, panels)


ANALYSIS = Analysis(
    "where",
    version=2,
    labels=INSIDE | Labels(metrics=(_PROBE, _SWAP, _MARGIN, _CHOSEN), conditions=(_MODELS_ANSWER,)),
    needs=sample_queries(LAYERS),
    measure=_measure,
    judge=_judge,
    show=_show,
)
