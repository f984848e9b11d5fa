"""Which modality shapes a hub: the shares of its variance, and Table 3's neighbour overlap.

Rows marked `raw` are of a hub as it is used. Rows marked `equalised` show what is left of a lead
once the spokes' scale, mean and width play no part.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hubspoke.analyses.answers import (
    CANNOT_TELL,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    Answer,
    Evidence,
    judge,
)
from hubspoke.analyses.rows import difference_rows, score_rows
from hubspoke.hubs.hub import Hub, hub_from_weights, weights_of
from hubspoke.measures.estimates import shares_of
from hubspoke.measures.intervals import FEWEST_CLUSTERS, Margins
from hubspoke.measures.interventions import variance_parts
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.runs.names import CHANCE, hub_of, model_name, setting_of
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import format_interval
from hubspoke.spokes.features import Lookup

Families = Sequence[Mapping[str, Sequence[Hub]]]
"""For each hub, each model's weights for each seed."""

# A lead of five points is a split of 52.5 to 47.5, which is too little to name a leader.
_MARGINS = Margins(within=0.1, beyond=0.05)
RULE = (
    f"One must lead by over {100 * _MARGINS.beyond:g} points in the share of the hub's variance, "
    "and not trail in neighbour overlap. Where the spokes' scale gives the untrained hub that lead "
    f'already, it depends on scale. "Neither" needs a lead within {100 * _MARGINS.within:g} points '
    "of zero."
)
_DEPENDS = "depends on scale"
_LEADERS = {YES: "vision", WORSE: "language", NO: "neither"}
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


def overlap(
    families: Families, vision: Lookup, language: Lookup, seeds: Sequence[int]
) -> Iterator[Row]:
    """The inputs are each category's mean image vector and its name's vector."""
    n = len(vision)
    if not (ks := useful_ks(n)):
        return
    for condition, hubs_by_family, inputs in _conditions(families, vision, language):
        spokes = {"vision": inputs[0][:], "language": inputs[1][:]}
        label = Row("overlap", dataset="categories", condition=condition)
        for k in ks:
            for spoke in spokes:
                yield label._replace(model=CHANCE, metric=f"{spoke}@{k}", value=k / (n - 1), n=n)
        for hubs in hubs_by_family:
            leads = []
            for model, own in hubs.items():
                joints = [FrozenHub(hub, *inputs).joint() for hub in own]
                shares = {}
                for k in ks:
                    for spoke, space in spokes.items():
                        shares[spoke] = overlap_estimate(joints, space, k=k)
                        own_label = label._replace(model=model, metric=f"{spoke}@{k}")
                        yield from score_rows(own_label, shares[spoke], seeds)
                lead = Row("vision_lead", model, None, "categories", condition, f"overlap@{ks[-1]}")
                leads.append((lead, shares["vision"] - shares["language"]))
            yield from difference_rows(leads)


def variance_shares(
    families: Families, vision: Lookup, language: Lookup, seeds: Sequence[int]
) -> Iterator[Row]:
    """How much of h varies with the photo, with the text, and only with the two together."""
    for condition, hubs_by_family, inputs in _conditions(families, vision, language):
        for hubs in hubs_by_family:
            rows = list(_variance_shares(hubs, *inputs, condition, seeds))
            yield from rows
            if condition == "raw":
                # A hub that standardises its inputs is equalised as it is used.
                yield from (
                    row._replace(condition="equalised")
                    for row in rows
                    if not _is_untrained(str(row.model))
                    and hubs[str(row.model)][0].architecture.scaling == "standardise"
                )


def leader(evidence: Evidence, model: str) -> Answer:
    """From the model's lead as it is used, and its hub's leads before training."""
    results, untrained = evidence.results, model_name(hub_of(model), "random")
    lead, before, before_equalised = (
        results.one("vision_lead", model=name, condition=condition, metric="variance")
        for name, condition in ((model, "raw"), (untrained, "raw"), (untrained, "equalised"))
    )
    if not (lead and before and before_equalised):
        return Answer(NOT_MEASURED, "too few test photos")
    overlap_lead = results.one("vision_lead", model=model, condition="raw", dataset="categories")
    why = f"vision's lead in variance is {_points(lead)}"
    if model != untrained:
        why += f", before training {_points(before)}"
    why += f", untrained on equalised inputs {_points(before_equalised)}"
    if overlap_lead:
        why += f"; in overlap it is {_points(overlap_lead)}"
    if lead.low is None or lead.high is None:
        return Answer(
            CANNOT_TELL, f"{why}. Short of photos: it needs at least {4 * FEWEST_CLUSTERS}"
        )

    side = judge(lead, _MARGINS)
    if side == CANNOT_TELL:
        return Answer(CANNOT_TELL, f"{why}. {evidence.shortfall([lead])}")
    if overlap_lead and {side, judge(overlap_lead, _MARGINS)} == {YES, WORSE}:
        return Answer("the measures disagree", why)
    if model == untrained and judge(before_equalised, _MARGINS) == side:
        return Answer(_LEADERS[side], why)
    from_scale = (before.value or 0) - (before_equalised.value or 0)
    may_be_scale = {
        YES: from_scale > min(lead.low, _MARGINS.within),
        WORSE: from_scale < max(lead.high, -_MARGINS.within),
        NO: abs(from_scale) > _MARGINS.within,
    }
    return Answer(_DEPENDS if may_be_scale[side] else _LEADERS[side], why)


def _conditions(
    families: Families, vision: Lookup, language: Lookup
) -> Iterator[tuple[str, Families, tuple[Lookup, Lookup]]]:
    """Only untrained hubs get equalised inputs, which a trained one has never seen."""
    yield "raw", families, (vision, language)
    untrained = [
        {
            name: list(map(_without_scaling, own))
            for name, own in hubs.items()
            if _is_untrained(name)
        }
        for hubs in families
    ]
    yield "equalised", untrained, (equalised(vision), equalised(language))


def _variance_shares(
    hubs: Mapping[str, Sequence[Hub]],
    vision: Lookup,
    language: Lookup,
    condition: str,
    seeds: Sequence[int],
) -> Iterator[Row]:
    n, leads = len(vision), []
    for model, own in hubs.items():
        parts = np.stack([variance_parts(FrozenHub(h, vision, language).joint, n) for h in own], 1)
        if not parts.any(axis=(0, 2)).all():  # A constant has no variance to share out.
            continue
        shares = shares_of(parts, n)
        label = Row("variance", model, None, "foil", condition)
        for source, share in zip(("vision", "language", "interaction"), shares, strict=True):
            yield from score_rows(label._replace(metric=source), share, seeds)
        lead = label._replace(analysis="vision_lead", metric="variance")
        leads.append((lead, shares[0] - shares[1]))
    yield from difference_rows(leads, margins=_MARGINS)


def _is_untrained(model: str) -> bool:
    return setting_of(model) == "random"


def _without_scaling(hub: Hub) -> Hub:
    return hub_from_weights(replace(hub.architecture, scaling="none"), weights_of(hub))


def _points(lead: Row) -> str:
    return format_interval(lead, digits=0, signed=True)
