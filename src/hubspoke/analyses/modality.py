"""Which modality shapes a hub: Table 3's neighbour overlap, and the shares of its variance."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hubspoke.analyses.rows import compared, summarised
from hubspoke.hubs.hub import Hub
from hubspoke.measures.estimates import mean_of, ratio_of
from hubspoke.measures.interventions import variance_parts
from hubspoke.measures.neighbours import overlap_by_item, useful_ks
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Row
from hubspoke.scorers.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup

_CONDITIONS = {"raw": False, "equalised": True}


def overlap(
    families: Sequence[Mapping[str, Sequence[Hub]]],
    vision: Lookup,
    language: Lookup,
    seeds: Sequence[int],
) -> Iterator[Row]:
    """The inputs are each category's mean image vector and its name's vector."""
    spokes = {"vision": vision[:], "language": language[:]}
    n = len(vision)
    ks = useful_ks(n)
    for condition, equalise in _CONDITIONS.items():
        label = Row("overlap", dataset="categories", condition=condition)
        for k in ks:
            for spoke in spokes:
                yield label._replace(model=CHANCE, metric=f"{spoke}@{k}", value=k / (n - 1), n=n)
        for hubs in families if ks else ():
            leads = []
            for model, own in hubs.items():
                joints = [
                    FrozenHub(hub, vision, language, equalise=equalise).joint() for hub in own
                ]
                shares = {}
                for k in ks:
                    for spoke, space in spokes.items():
                        by_item = [overlap_by_item(joint, space, k=k) for joint in joints]
                        shares[spoke] = mean_of(by_item, is_share=True)
                        own_label = label._replace(model=model, metric=f"{spoke}@{k}")
                        yield from summarised(own_label, shares[spoke], seeds)
                lead = Row("vision_lead", model, None, "categories", condition, f"overlap@{ks[-1]}")
                leads.append((lead, shares["vision"] - shares["language"]))
            yield from compared(leads)


def variance_shares(
    families: Sequence[Mapping[str, Sequence[Hub]]],
    vision: Lookup,
    language: Lookup,
    seeds: Sequence[int],
) -> Iterator[Row]:
    """How much of h varies with the photo, with the text, and only with the two together."""
    n = len(vision)
    for condition, equalise in _CONDITIONS.items():
        for hubs in families:
            leads = []
            for model, own in hubs.items():
                frozen = (FrozenHub(hub, vision, language, equalise=equalise) for hub in own)
                parts = np.stack([variance_parts(hub.joint, n) for hub in frozen], axis=1)
                shares = [ratio_of(part, parts.sum(axis=0), n) for part in parts]
                label = Row("variance", model, None, "foil", condition)
                for source, share in zip(
                    ("vision", "language", "interaction"), shares, strict=True
                ):
                    yield from summarised(label._replace(metric=source), share, seeds)
                lead = label._replace(analysis="vision_lead", metric="variance")
                leads.append((lead, shares[0] - shares[1]))
            yield from compared(leads)
