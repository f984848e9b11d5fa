"""A hub's shares of variance, and Table 3's neighbour overlap.

Rows marked `raw` are of a hub as it is used. Rows marked `equalised` show what is left of a lead
once the spokes' scale, mean and width play no part.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.measures.estimates import shares_of
from hubspoke.measures.intervals import FEWEST_CLUSTERS, Margins
from hubspoke.measures.interventions import variance_parts
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import CHANCE, FOIL
from hubspoke.analyses.core.questions import LEAD_MARGINS
from hubspoke.runs.results import Row
from hubspoke.spokes.features import Lookup

if TYPE_CHECKING:
    from hubspoke.models.frozen_hub import HubWeights

Family = Mapping[ModelCard, Sequence["HubWeights"]]
"""The weights of one hub's models, for each seed."""

_SMALLEST_SPREAD = 0.05


def equalised(spoke: Lookup) -> Lookup:
    """Vectors whose dimensions are standardised, and have a variance of 1 on average.

    Initial weights have a variance of 1 / fan-in, so it is the variance for each dimension, and
    not the vector's norm, that must be equal for two spokes to weigh the same.
    """
    mean, spread = spoke.moments
    scaled = (spoke.matrix - mean) / np.maximum(spread, _SMALLEST_SPREAD * spread.mean() or 1)
    scaled /= np.sqrt(np.square(scaled).mean()) or 1
    return Lookup(scaled.astype(np.float32), spoke.rows)


def overlap(families: Sequence[Family], vision: Lookup, language: Lookup) -> Iterator[Row]:
    """The inputs are each category's mean image vector and its name's vector."""
    n = len(vision)
    if not (ks := useful_ks(n)):
        return
    for condition, own_families, inputs in _conditions(families, vision, language):
        spokes = {"vision": inputs[0][:], "language": inputs[1][:]}
        label = Row("overlap", dataset="categories", condition=condition)
        for k, spoke in itertools.product(ks, spokes):
            yield label._replace(model=CHANCE, metric=f"{spoke}@{k}", value=k / (n - 1), n=n)
        for family in own_families:
            leads = []
            for card, hubs in family.items():
                joints = [hub.on(*inputs).joint() for hub in hubs]
                own, shares = label._replace(model=card.name), {}
                for k, spoke in itertools.product(ks, spokes):
                    shares[spoke] = overlap_estimate(joints, spokes[spoke], k=k)
                    yield from score_rows(
                        own._replace(metric=f"{spoke}@{k}"), shares[spoke], card.seeds
                    )
                lead = own._replace(analysis="vision_lead", metric=f"overlap@{ks[-1]}")
                leads.append((lead, shares["vision"] - shares["language"]))
            yield from difference_rows(leads)


def variance_shares(families: Sequence[Family], vision: Lookup, language: Lookup) -> Iterator[Row]:
    """How much of h varies with the photo, with the text, and only with the two together."""
    if len(vision) < FEWEST_CLUSTERS:
        return
    for condition, own_families, inputs in _conditions(families, vision, language):
        for family in own_families:
            rows = list(_variance_shares(family, *inputs, condition))
            yield from rows
            # A trained hub that standardises its inputs is equalised as it is used.
            as_used = [
                c.name for c, hubs in family.items() if c.role != "random" and hubs[0].standardises
            ]
            yield from (row._replace(condition="equalised") for row in rows if row.model in as_used)


def _conditions(
    families: Sequence[Family], vision: Lookup, language: Lookup
) -> Iterator[tuple[str, Sequence[Family], tuple[Lookup, Lookup]]]:
    """Each condition with its hubs and inputs. Only untrained hubs get equalised inputs."""
    yield "raw", families, (vision, language)
    untrained = [
        {card: [hub.without_scaling() for hub in hubs]}
        for family in families
        for card, hubs in family.items()
        if card.role == "random"
    ]
    yield "equalised", untrained, (equalised(vision), equalised(language))


def _variance_shares(
    family: Family, vision: Lookup, language: Lookup, condition: str
) -> Iterator[Row]:
    n, leads = len(vision), []
    for card, hubs in family.items():
        parts = np.stack([variance_parts(hub.on(vision, language).joint, n) for hub in hubs], 1)
        if not parts.any(axis=(0, 2)).all():  # A constant has no variance to share out.
            continue
        shares = shares_of(parts, n)
        label = Row("variance", model=card.name, dataset=FOIL, condition=condition)
        for source, share in zip(("vision", "language", "interaction"), shares, strict=True):
            yield from score_rows(label._replace(metric=source), share, card.seeds)
        lead = label._replace(analysis="vision_lead", metric="variance")
        leads.append((lead, shares[0] - shares[1]))
    yield from difference_rows(leads, margins=LEAD_MARGINS)
