"""A hub's shares of variance, and Table 3's neighbour overlap.

Rows marked `raw` are of a hub as it is used. Rows marked `equalised` show what is left of a lead
once the spokes' scale, mean and width play no part.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from hubspoke.analyses.core.questions import LEAD_MARGINS
from hubspoke.analyses.core.rows import difference_rows, score_rows
from hubspoke.analyses.core.study_outputs import Conditions, Spaces
from hubspoke.measures.estimates import shares_of
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.interventions import variance_parts
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import CHANCE, FOIL
from hubspoke.runs.results import Row

Family = Sequence[ModelCard]
"""One hub's judged models."""


def overlap(families: Sequence[Family], categories: Conditions) -> Iterator[Row]:
    n = len(categories.raw.vision)
    if not (ks := useful_ks(n)):
        return
    for condition, measured, spaces in _conditions(families, categories):
        spokes = {"vision": spaces.vision[:], "language": spaces.language[:]}
        label = Row("overlap", dataset="categories", condition=condition)
        for k, spoke in itertools.product(ks, spokes):
            yield label._replace(model=CHANCE, metric=f"{spoke}@{k}", value=k / (n - 1), n=n)
        for family in measured:
            leads = []
            for card in family:
                joints = [joint() for joint in spaces.joint(card.name)]
                of_model, shares = label._replace(model=card.name), {}
                for k, spoke in itertools.product(ks, spokes):
                    shares[spoke] = overlap_estimate(joints, spokes[spoke], k=k)
                    yield from score_rows(
                        of_model._replace(metric=f"{spoke}@{k}"), shares[spoke], card.seeds
                    )
                lead = of_model._replace(analysis="vision_lead", metric=f"overlap@{ks[-1]}")
                leads.append((lead, shares["vision"] - shares["language"]))
            yield from difference_rows(leads)


def variance_shares(
    families: Sequence[Family], originals: Conditions, standardising: Collection[str]
) -> Iterator[Row]:
    """How much of h varies with the photo, with the text, and only with the two together."""
    if len(originals.raw.vision) < FEWEST_CLUSTERS:
        return
    for condition, measured, spaces in _conditions(families, originals):
        for family in measured:
            rows = list(_variance_shares(family, spaces, condition))
            yield from rows
            # A trained hub that standardises its inputs is equalised as it is used.
            as_used = [c.name for c in family if c.role != "random" and c.name in standardising]
            yield from (row._replace(condition="equalised") for row in rows if row.model in as_used)


def _conditions(
    families: Sequence[Family], conditions: Conditions
) -> Iterator[tuple[str, Sequence[Family], Spaces]]:
    """Each condition with its models and spaces. Only untrained hubs get equalised inputs."""
    yield "raw", families, conditions.raw
    untrained = [[card] for family in families for card in family if card.role == "random"]
    yield "equalised", untrained, conditions.equalised


def _variance_shares(family: Family, spaces: Spaces, condition: str) -> Iterator[Row]:
    n, leads = len(spaces.vision), []
    for card in family:
        parts = np.stack([variance_parts(joint, n) for joint in spaces.joint(card.name)], 1)
        if not parts.any(axis=(0, 2)).all():  # A constant has no variance to share out.
            continue
        shares = shares_of(parts, n)
        label = Row("variance", model=card.name, dataset=FOIL, condition=condition)
        for source, share in zip(("vision", "language", "interaction"), shares, strict=True):
            yield from score_rows(label._replace(metric=source), share, card.seeds)
        lead = label._replace(analysis="vision_lead", metric="variance")
        leads.append((lead, shares[0] - shares[1]))
    yield from difference_rows(leads, margins=LEAD_MARGINS)
