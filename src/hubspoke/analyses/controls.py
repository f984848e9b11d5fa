"""A model's logits on the test split: plain, and under each control."""

import numpy as np

from hubspoke.files import stream
from hubspoke.hubs.heads import Probe
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.interventions import additive_projection, one_of_each, strangers
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.scorers.frozen_hub import FrozenHub

_FEWEST_REFERENCES = 3


def controlled_logits(
    hub: FrozenHub, probe: Probe, truth: Truth, *, references: int, seed: int
) -> dict[str, Floats]:
    """The logits under each condition. Every model gets the same draws for a seed."""

    def logits(photos: Integers, texts: Integers) -> Floats:
        return hub.logits(probe, photos, texts)

    rng = np.random.default_rng(stream("controls", seed))
    rows = np.arange(len(truth.foiled))
    photos, texts = strangers(truth.clusters, rng), strangers(truth.clusters, rng)
    originals, foils = truth.pairs
    photos[foils] = photos[originals]
    conditions = {"shuffled_image": logits(photos, rows), "shuffled_text": logits(rows, texts)}
    chosen = one_of_each(truth.clusters, references, rng)
    if len(chosen) >= _FEWEST_REFERENCES:
        conditions["additive"] = additive_projection(logits, truth.clusters, chosen)
    return conditions
