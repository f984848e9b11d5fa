"""What the verdicts on a model's inside share."""

import math
from collections.abc import Sequence

from hubspoke.analyses.answers import CANNOT_TELL, NOT_MEASURED, Answer, Gains, judge
from hubspoke.analyses.differences import DIFFERENCES
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.cards import ModelCard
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


def answer_from(gains: Gains, gain: Row, evidence: Sequence[str]) -> Answer:
    """The answer of one difference. An open one says how many items would settle it."""
    answer, sentences = judge(gain, gains.margins), list(evidence)
    if answer == CANNOT_TELL:
        labels = {name: getattr(gain, name) for name in IDENTITY[1:]}
        growth = gains.record.results.one("growth_needed", **labels)
        short = "Short of items"
        if growth and growth.value:
            short += f": about {math.ceil(growth.value):,} times these {gain.n:,} would settle it"
        sentences.append(f"{short}. A larger set gives more, as far as --controls allows")
    return Answer(answer, ". ".join(sentences))
