"""Helpers for the verdicts that rest on a model's hidden states, and for the box test."""

from collections.abc import Sequence

from hubspoke.analyses.audit.layer_plan import controls_for_sample
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    NOT_MEASURED,
    Answer,
    Gains,
    judge,
    rounded_up,
)
from hubspoke.analyses.core.differences import DIFFERENCES
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.cards import LayerSettings, ModelCard
from hubspoke.runs.results import IDENTITY, Labels, Row
from hubspoke.runs.verdicts import format_interval

LAYERS, GAIN = "layers", "inside_difference"
INSIDE = DIFFERENCES | Labels((LAYERS, GAIN))
TOO_FEW = Answer(NOT_MEASURED, f"it needs at least {FEWEST_CLUSTERS} unrelated photos")
_LACKS = {
    "towers": "a dual encoder has no joint layer",
    "scores": "it shows only its scores. An object can offer layer_vectors",
}


def unseen(card: ModelCard, *offers: str) -> Answer | None:
    """Returns why a model is not measured, or None if it is looked into and has one of `offers`."""
    if card.looking is None:
        return Answer(NOT_MEASURED, "--no-inside was given")
    if card.looking.offers not in offers:
        return Answer(NOT_MEASURED, _LACKS[card.looking.offers])
    return None


def gain_of(gains: Gains, card: ModelCard, metric: str, **labels: object) -> Row | None:
    defaults = {"model": card.name, "dataset": gains.benchmark.name, "metric": metric, "step": None}
    return gains.run.results.one(GAIN, **defaults | labels)


def points(gain: Row) -> str:
    return format_interval(gain, signed=True)


def answer_from(
    gains: Gains, gain: Row, evidence: Sequence[str], *, is_box_test: bool = False
) -> Answer:
    """Returns the answer that a difference gives, with what would settle it if it is open."""
    answer, sentences = judge(gain, gains.margins), list(evidence)
    if answer != CANNOT_TELL:
        return Answer(answer, ". ".join(sentences))
    settings, growth = (
        gains.run.cards.model(gain.model).looking,
        growth_needed(gains.run, gain),
    )
    if not (growth and gain.n and settings):
        return Answer(answer, ". ".join([*sentences, "Short of items, by more than any set has"]))
    items = rounded_up(growth * gain.n / (1 if is_box_test else gains.benchmark.comparisons))
    controls = items if is_box_test else controls_for_sample(settings, items)
    what = "pairs with a usable box" if is_box_test else "items"
    short = f"Short of items: a set of about {items:,} {what} would settle it"
    return Answer(answer, ". ".join([*sentences, short + with_controls(settings, controls)]))


def growth_needed(run: RunResults, difference: Row) -> float | None:
    """Returns the factor by which the photos must grow to settle an open difference."""
    labels = {name: getattr(difference, name) for name in IDENTITY[1:]}
    row = run.results.one("growth_needed", **labels)
    return row.value if row else None


def with_controls(settings: LayerSettings, controls: int) -> str:
    """Returns ", with --controls N", or nothing if the run's value is already high enough."""
    return f", with --controls {controls}" if controls > settings.controls else ""
