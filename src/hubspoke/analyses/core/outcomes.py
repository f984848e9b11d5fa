"""Whether a model gets each item of a set right."""

import numpy as np
from numpy.typing import NDArray

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.measures.shapes.shape import IN_GALLERIES
from hubspoke.runs.cards import ModelCard
from hubspoke.scoring.needs import PredictionKey

FLIPS = MENDED, BROKEN = "mended", "broken"


def outcomes(outputs: ModelOutputs, card: ModelCard, dataset: str) -> NDArray[np.str_]:
    """Each item's "right", "wrong" or "tie", under the first seed.

    A caption that stands alone meets the threshold, or has "" if there is none.
    """
    shape, logits = (
        outputs.shape(dataset),
        outputs.predictions[PredictionKey(card.name, dataset)][0],
    )
    items = shape.items
    ordered, foiled = logits[items.rows], shape.foiled[items.rows]
    if shape.asks == "open" or shape.asks in IN_GALLERIES:
        return np.where(ordered < 0 if shape.asks == "open" else ordered == 0, "right", "wrong")
    foils = np.minimum.reduceat(np.where(foiled, ordered, np.inf), items.starts)
    trues = np.maximum.reduceat(np.where(foiled, -np.inf, ordered), items.starts)
    lead = np.where(np.isinf(foils), 0, foils) - np.where(np.isinf(trues), 0, trues)
    has_none = (items.sizes == 1) & (not card.has_threshold_on(shape))
    return np.select([has_none, lead > 0, lead < 0], ["", "right", "wrong"], "tie")


def flips(outputs: ModelOutputs, card: ModelCard, dataset: str) -> dict[str, NDArray[np.bool_]]:
    """Marks the items that only the model gets right, and those that only its base does."""
    if card.base is None or not (base := outputs.cards.model(card.base)).takes(dataset):
        return {}
    now, before = (outcomes(outputs, each, dataset) for each in (card, base))
    if "" in now or "" in before:
        return {}
    is_right, was_right = now == "right", before == "right"
    return {MENDED: is_right & ~was_right, BROKEN: was_right & ~is_right}
