"""A model's logits on the test split: plain, and under each control."""

import numpy as np

from hubspoke.files import stream
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.interventions import (
    Logits,
    additive_projection,
    one_of_each,
    rows_of_other_photos,
)
from hubspoke.measures.spaces import Floats

_FEWEST_PHOTOS = 3


def controlled_logits(
    logits: Logits, truth: Truth, *, references: int, seed: int
) -> dict[str, Floats]:
    """The logits under each condition. Every model gets the same draws for a seed."""
    if len(set(truth.clusters)) < _FEWEST_PHOTOS:
        return {}
    rng = np.random.default_rng(stream("controls", seed))
    rows = np.arange(len(truth.foiled))
    photos, texts = (
        rows_of_other_photos(truth.clusters, rng),
        rows_of_other_photos(truth.clusters, rng),
    )
    originals, foils = truth.pairs
    photos[foils] = photos[originals]
    chosen = one_of_each(truth.clusters, references, rng)
    return {
        "shuffled_image": logits(photos, rows),
        "shuffled_text": logits(rows, texts),
        "additive": additive_projection(logits, truth.clusters, chosen),
    }
