"""What the verdicts on a model's inside share."""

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
    """Why a model is not measured, unless it is looked into and offers one of these."""
    if card.looking is None:
        return Answer(NOT_MEASURED, "--no-inside was given")
    if card.looking.offers not in offers:
        return Answer(NOT_MEASURED, _LACKS[card.looking.offers])
    return None


def gain_of(gains: Gains, card: ModelCard, metric: str, **labels: object) -> Row | None:
    own = {"model": card.name, "dataset": gains.benchmark.name, "metric": metric, "step": None}
    return gains.record.results.one(GAIN, **own | labels)


def points(gain: Row) -> str:
    return format_interval(gain, signed=True)


def answer_from(
    gains: Gains, gain: Row, evidence: Sequence[str], *, is_box_test: bool = False
) -> Answer:
    """The answer of one difference. An open one says what would settle it."""
    answer, sentences = judge(gain, gains.margins), list(evidence)
    if answer != CANNOT_TELL:
        return Answer(answer, ". ".join(sentences))
    looking, growth = (
        gains.record.cards.model(gain.model).looking,
        growth_needed(gains.record, gain),
    )
    if not (growth and gain.n and looking):
        return Answer(answer, ". ".join([*sentences, "Short of items, by more than any set has"]))
    items = rounded_up(growth * gain.n / (1 if is_box_test else gains.benchmark.comparisons))
    controls = items if is_box_test else controls_for_sample(looking, items)
    what = "pairs with a usable box" if is_box_test else "items"
    short = f"Short of items: a set of about {items:,} {what} would settle it"
    return Answer(answer, ". ".join([*sentences, short + with_controls(looking, controls)]))


def growth_needed(record: RunResults, difference: Row) -> float | None:
    """How many times its photos would settle an open difference."""
    labels = {name: getattr(difference, name) for name in IDENTITY[1:]}
    row = record.results.one("growth_needed", **labels)
    return row.value if row else None


def with_controls(looking: LayerSettings, controls: int) -> str:
    """Names the flag only where its present value is too low."""
    return f", with --controls {controls}" if controls > looking.controls else ""
