"""Helpers for the verdicts that rest on a model's hidden states, and for the box test."""

from collections.abc import Sequence

from hubspoke.analyses.audit.layer_plan import controls_for_sample
from hubspoke.analyses.audit.probe_margins import FEWEST_ITEMS_FOR_NO, for_probes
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
from hubspoke.measures.shapes.shape import JUDGED_TEXTS
from hubspoke.runs.cards import LayerSettings, ModelCard
from hubspoke.runs.names import listed
from hubspoke.runs.results import IDENTITY, Labels, Row
from hubspoke.runs.verdicts import format_interval

LAYERS, TOWERS, GAIN = "layers", "towers", "inside_difference"
UNTRAINED = "the untrained model"
INSIDE = DIFFERENCES | Labels((LAYERS, GAIN))
TOO_FEW = Answer(NOT_MEASURED, f"it needs at least {FEWEST_CLUSTERS} unrelated photos")
SERVED = "that needs its layers, which a server does not show"
ONLY_ANSWERS = Answer(
    NOT_MEASURED, "it is looked into on captions and yes/no questions, and not on other sets"
)
_LACKS = {
    TOWERS: "a dual encoder has no joint layer",
    "scores": "it shows only its scores. An object can offer layer_vectors",
}


def unseen(card: ModelCard, *offers: str) -> Answer | None:
    """Returns why a model is not measured, or None if it is looked into and has one of `offers`."""
    if card.looking is None:
        return Answer(NOT_MEASURED, "--no-inside was given")
    if card.looking.offers not in offers:
        return Answer(NOT_MEASURED, SERVED if card.is_served else _LACKS[card.looking.offers])
    return None


def unsampled(gains: Gains, card: ModelCard) -> Answer:
    """Returns why a model that is looked into has no sample of this set."""
    if gains.benchmark.asks not in JUDGED_TEXTS:
        return ONLY_ANSWERS
    sets = card.looking and card.looking.sets
    if sets and gains.benchmark.name not in sets:
        why = f"to save time, it is looked into only on {listed(sets)}"
        return Answer(NOT_MEASURED, f"{why}. With --no-rounds it is on every set")
    return TOO_FEW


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
    if not is_box_test and answer == CANNOT_TELL and _items(gains, gain) >= FEWEST_ITEMS_FOR_NO:
        answer = judge(gain, for_probes(gains.margins))
    if answer == CANNOT_TELL:
        sentences.append(shortfall(gains, gain, is_box_test=is_box_test))
    return Answer(answer, ". ".join(sentences))


def shortfall(gains: Gains, gain: Row, *, is_box_test: bool = False) -> str:
    """Returns a sentence on the items, and the flag, that would settle an open difference."""
    settings, growth = gains.run.cards.model(gain.model).looking, growth_needed(gains.run, gain)
    has = (gain.n or 0) if is_box_test else _items(gains, gain)
    needed = (growth or 0) * has
    lacks_only_items = not is_box_test and has < FEWEST_ITEMS_FOR_NO
    if not ((needed or lacks_only_items) and has and settings):
        return "Short of items, by more than any set has"
    if settings.sets and not is_box_test:
        return f"Short of items: a set of over {has:.0f} items may settle it, with --no-rounds"
    items = rounded_up(needed if is_box_test else max(needed, FEWEST_ITEMS_FOR_NO))
    if is_box_test:
        what, controls = "pairs with a usable box", items
    elif gain.versus == UNTRAINED and not settings.twin:
        what, controls = "items", rounded_up(max(settings.controls * items / has, items))
    else:
        what, controls = "items", controls_for_sample(settings, items)
    short = f"Short of items: a set of about {items:,} {what} would settle it"
    return short + with_controls(settings, controls)


def _items(gains: Gains, gain: Row) -> float:
    return (gain.n or 0) / gains.benchmark.comparisons


def growth_needed(run: RunResults, difference: Row) -> float | None:
    """Returns the factor by which the photos must grow to settle an open difference."""
    labels = {name: getattr(difference, name) for name in IDENTITY[1:]}
    row = run.results.one("growth_needed", **labels)
    return row.value if row else None


def with_controls(settings: LayerSettings, controls: int) -> str:
    """Returns ", with --controls N", or nothing if the run's value is already high enough."""
    return f", with --controls {controls}" if controls > settings.controls else ""
