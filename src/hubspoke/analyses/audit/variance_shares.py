"""Which modality shapes a ready-made model? Its variance and its neighbours, layer by layer."""

import math
from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.audit.conflict import CONFLICT, believed
from hubspoke.analyses.audit.findings import (
    INSIDE,
    LAYERS,
    ONLY_ANSWERS,
    SERVED,
    TOO_FEW,
    growth_needed,
    with_controls,
)
from hubspoke.analyses.audit.layer_plan import (
    MOST_GRID_PHOTOS,
    controls_for_grid,
    grid_of,
    looked_into,
    sample_queries,
    samples,
    states_of,
)
from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    Answer,
    judge,
)
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import LEAD_MARGINS, MODALITY
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import verdict_by_model
from hubspoke.data.benchmark import Items
from hubspoke.display.by_layer import Curve, Panel, layer_figure
from hubspoke.display.table import Table, metrics
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.estimates import Estimate, from_jackknife
from hubspoke.measures.grid_shares import grid_shares
from hubspoke.measures.interventions import one_of_each
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.measures.shapes.shape import JUDGED_TEXTS
from hubspoke.measures.spaces import Reals, standardised
from hubspoke.queries.query import Query
from hubspoke.runs.cards import LayerSettings, ModelCard
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval
from hubspoke.scoring.needs import Need

_RAW, _STANDARDISED, _SCORES = "raw", "standardised", "scores"
_TOWERS = "vision", "language"
_SOURCES = (*_TOWERS, "interaction")
_COLOURS = {"vision": "#0072B2", "language": "#E69F00", "interaction": "#009E73"}
_MOST_NEIGHBOURS, _K = 200, 10
_ALL = 0.99
_GRID = "grid"
_LEADERS = {YES: "vision", WORSE: "language", NO: "neither", CANNOT_TELL: CANNOT_TELL}
_RULE = (
    f"One must lead by over {100 * LEAD_MARGINS.beyond:g} points in the share of the last layer's "
    "variance, with each dimension standardised, and must not trail in the raw shares or in "
    f'neighbour overlap. "Neither" needs a lead within {100 * LEAD_MARGINS.within:g} points of '
    "zero. A model that shows no layer is judged on the variance of its scores. In a dual encoder "
    "neither tower shapes the other, so unless its scores ignore one modality, its answer is the "
    "input that it believes when the two disagree."
)


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Need]:
    yield from sample_queries(LAYERS)(items, card, seed)
    if card.looking and not card.is_served and (cells := grid_of(items, card.looking)):
        yield Query(_GRID, "layers" if card.looking.offers == LAYERS else "score", *cells)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    leads = []
    for card, settings in looked_into(outputs, LAYERS, "towers", _SCORES):
        if card.is_served or not (cells := grid_of(outputs.items, settings)):
            continue
        answer, side = outputs.answer(card.name, _GRID), math.isqrt(len(cells[0]))
        spaces: dict[tuple[str, int | None], Reals] = {}
        if settings.offers == LAYERS:
            for layer, states in enumerate(answer["states"].transpose(1, 0, 2), 1):
                spaces |= {(_RAW, layer): states, (_STANDARDISED, layer): standardised(states)}
            yield from _beside_towers(outputs, card, settings)
        else:
            spaces[_SCORES, None] = answer["score"][0]
        last = list(spaces)[-1][1]
        for (condition, step), space in spaces.items():
            if not (shares := grid_shares(space.reshape(side, side, -1))):
                continue
            label = Row(LAYERS, model=card.name, condition=condition, step=step)
            for source, share in zip(_SOURCES, shares, strict=True):
                yield from _share_rows(label._replace(metric=source), share)
            if step == last:
                lead = label._replace(analysis="vision_lead", metric="variance")
                leads.append((lead, shares[0] - shares[1]))
    yield from difference_rows(leads, margins=LEAD_MARGINS)


def _share_rows(label: Row, share: Estimate) -> Iterator[Row]:
    for row in score_rows(label, share):
        is_bounded = row.low is not None and row.high is not None
        yield (
            row._replace(low=max(row.low or 0, 0), high=min(row.high or 0, 1))
            if is_bounded
            else row
        )


def _beside_towers(
    outputs: ModelOutputs, card: ModelCard, settings: LayerSettings
) -> Iterator[Row]:
    """The paper's overlap and RSA, on true captions of different photos, in standardised spaces."""
    rows, parts = [], []
    for sample in samples(outputs.items, settings):
        hidden, true = states_of(outputs, card.name, sample), ~sample.shape.foiled
        if hidden.vision is None or hidden.language is None:
            return
        rows.append(sample.rows[true])
        parts.append([part[true] for part in (hidden.states, hidden.vision, hidden.language)])
    if not rows:
        return
    photos, rng = (
        outputs.items.photo_of[np.concatenate(rows)],
        np.random.default_rng(stream("towers")),
    )
    chosen = one_of_each(photos, _MOST_NEIGHBOURS, rng)
    states, *towers = (np.concatenate(by_sample)[chosen] for by_sample in zip(*parts, strict=True))
    towers = list(map(standardised, towers))
    for step, layer in enumerate(map(standardised, states.transpose(1, 0, 2)), 1):
        label = Row(LAYERS, model=card.name, condition=_STANDARDISED, step=step)
        try:
            alike = rsa_jackknife([layer, *towers])
        except InputError:  # A layer or a tower is constant, and has no neighbours.
            continue
        for place, tower in enumerate(_TOWERS, 1):
            estimate = from_jackknife(alike[None, :, 0, place], len(layer))
            yield from score_rows(label._replace(metric=f"{tower}_rsa"), estimate)
        if _K in useful_ks(len(layer)):
            shared = [overlap_estimate([layer], space, k=_K) for space in towers]
            for tower, estimate in zip(_TOWERS, shared, strict=True):
                yield from _share_rows(label._replace(metric=f"{tower}@{_K}"), estimate)
            if step == states.shape[1]:
                lead = label._replace(analysis="vision_lead", metric=f"overlap@{_K}")
                yield from difference_rows([(lead, shared[0] - shared[1])])


def _leader(run: RunResults, card: ModelCard) -> Answer:
    if card.looking is None:
        return Answer(NOT_MEASURED, "--no-inside was given")
    if card.is_served:
        return Answer(NOT_MEASURED, SERVED)
    if all(benchmark.asks not in JUDGED_TEXTS for benchmark in run.cards.judged_sets):
        is_dual = card.looking.offers == "towers"
        return believed(run, card)._replace(same_as=CONFLICT.name) if is_dual else ONLY_ANSWERS
    leads = {(r.metric, r.condition): r for r in run.results.all("vision_lead", model=card.name)}
    if not (lead := leads.get(("variance", _STANDARDISED)) or leads.get(("variance", _SCORES))):
        return TOO_FEW._replace(evidence=f"{TOO_FEW.evidence}, and outputs that vary")
    shares = run.results.all(LAYERS, model=card.name, condition=lead.condition, step=lead.step)
    shares = [row for row in shares if row.metric in _SOURCES]
    split = ", ".join(f"{row.metric} {format_interval(row, digits=0)}" for row in shares)
    why = (
        f"The variance of its {f'layer {lead.step:.0f}' if lead.step else 'scores'}, in %: {split}"
    )
    if card.looking.offers == "towers":
        alone = [str(row.metric) for row in shares[:2] if (row.value or 0) > _ALL]
        if alone:
            return Answer(alone[0], f"Neither tower shapes the other. {why}")
        return believed(run, card)._replace(same_as=CONFLICT.name)
    side = judge(lead, LEAD_MARGINS)
    why += f". Vision's lead is {_points(lead)}"
    answer = _LEADERS[side]
    for labels, title, objection in (
        ((f"overlap@{_K}", _STANDARDISED), "in overlap", "the measures disagree"),
        (("variance", _RAW), "raw", "depends on scale"),
    ):
        if other := leads.get(labels):
            why += f", {title} {_points(other)}"
            if {side, judge(other, LEAD_MARGINS)} == {YES, WORSE}:
                answer = objection
    if side == CANNOT_TELL:
        why += f". {_shortfall(run, lead, card.looking)}"
    return Answer(answer, why)


def _shortfall(run: RunResults, lead: Row, settings: LayerSettings) -> str:
    side = math.ceil((growth_needed(run, lead) or MOST_GRID_PHOTOS) * (lead.n or 1))
    if controls := controls_for_grid(settings, side):
        return (
            f"Short of photos: its grid has {lead.n}, and sets with about {side} unrelated ones "
            f"would settle it{with_controls(settings, controls)}"
        )
    return (
        f"Short of photos: its grid has {lead.n}, and the lead is too near a limit of the rule "
        f"for even the largest, of {MOST_GRID_PHOTOS}, to settle it"
    )


def _points(lead: Row) -> str:
    return format_interval(lead, digits=0, signed=True)


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict_by_model(run, MODALITY, rule=_RULE, ask=_leader)


def _show(run: RunResults) -> Iterator[Part]:
    for number, card in enumerate(run.cards.judged, 1):

        def curves(condition: str, suffix: str = "", model: str = card.name) -> list[Curve]:
            rows = run.results.all(LAYERS, model=model, condition=condition)
            return [
                Curve(source, colour, [row for row in rows if row.metric == source + suffix])
                for source, colour in _COLOURS.items()
            ]

        panels = [
            Panel("Shares of variance, raw", "%", curves(_RAW)),
            Panel("Shares of variance, standardised", "%", curves(_STANDARDISED)),
            Panel(
                "Neighbours shared with each tower", f"% of {_K}", curves(_STANDARDISED, f"@{_K}")
            ),
            Panel("RSA with each tower", "correlation x 100", curves(_STANDARDISED, "_rsa")),
        ]
        reading = (
            "Shares are on a grid of photos by captions, and interaction is what no sum of the two "
            "explains. A few huge dimensions can rule the raw shares. Bands are 95% intervals."
        )
        yield layer_figure(f"modality_{number}", f"What shapes {card.name}", reading, panels)
    columns = metrics(vision="vision", language="language", interaction="interaction")
    yield Table(
        "score_variance",
        "Shares of the variance of the scores, %",
        "On a grid of photos by captions, for models that show no joint layer. Vision and language "
        "are what a photo or a caption adds whatever it is paired with.",
        *run.pivot(run.results.all(LAYERS, condition=_SCORES), ("model",), columns),
    )


ANALYSIS = Analysis(
    "shaping",
    labels=INSIDE
    | Labels(
        ("vision_lead",),
        metrics=(
            *_SOURCES,
            *(f"{tower}{suffix}" for tower in _TOWERS for suffix in ("_rsa", f"@{_K}")),
        ),
        conditions=(_RAW, _STANDARDISED, _SCORES),
    ),
    needs=_needs,
    measure=_measure,
    judge=_judge,
    show=_show,
)
