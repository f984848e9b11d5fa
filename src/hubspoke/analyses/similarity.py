"""Figure 4: RSA, and CKA beside it, between the spaces of one hub's models and its spokes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hubspoke.analyses.rows import score_rows
from hubspoke.hubs.hub import Hub
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Row
from hubspoke.spokes.features import Lookup

_MEASURES = {("rsa", "spearman"): rsa_jackknife, ("cka", "unbiased"): cka_jackknife}


def similarity(
    families: Sequence[Mapping[str, Sequence[Hub]]],
    vision: Lookup,
    language: Lookup,
    seeds: Sequence[int],
) -> Iterator[Row]:
    """Each family has a hub for each model and seed. Spaces are compared within a seed."""
    for (analysis, metric), jackknife in _MEASURES.items():
        label = Row(analysis, dataset="foil", metric=metric)
        # Both measures average zero over the reorderings of one space's items.
        yield label._replace(model=CHANCE, value=0.0, n=len(vision))
        for number, hubs in enumerate(families):
            matrices = []
            for index in range(len(seeds)):
                joints = [FrozenHub(own[index], vision, language).joint() for own in hubs.values()]
                matrices.append(jackknife([*joints, vision[:], language[:]]))
            stacked = np.stack(matrices)
            names = [*hubs, "vision", "language"]
            for (i, model), (j, versus) in itertools.combinations(enumerate(names), 2):
                estimate = from_jackknife(stacked[:, :, i, j], len(vision))
                if model != "vision" or number == 0:
                    pair = label._replace(model=model, versus=versus)
                    yield from score_rows(pair, estimate, seeds if model in hubs else ())
