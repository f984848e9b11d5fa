"""Joins an audit's photos into clusters, which are the units of its intervals and folds."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from hubspoke.audits.requested import Requested
from hubspoke.data.mirrored_items import is_one_chain, mirrored_twins
from hubspoke.data.splits import FEWEST_GROUPS, are_units, cluster

_FIRST_PHOTO = (
    pl.when(pl.col("item").is_null()).then("photo").otherwise(pl.first("photo").over("item"))
)


def with_clusters(
    sets: Sequence[Requested], digests: Mapping[str, str]
) -> tuple[list[pl.DataFrame], list[str]]:
    """Each set's rows with their `cluster`, which is the same in every set, and any warnings."""
    frames = [own.contents.rows for own in sets]
    links = [_links(rows) for rows in frames]
    of_one_photo = (rows for rows, own in zip(frames, links, strict=True) if not own)
    twins, warnings = mirrored_twins(of_one_photo, digests)
    for own, linked in zip(sets, links, strict=True):
        if linked and _chain(own.contents.rows, linked, digests):
            warnings.append(
                f"The items of {own.name} share photos in one long chain. Its intervals take each "
                "item's first photo as the unit, and so may be too narrow."
            )
        else:
            twins += linked
    joined: list[tuple[str, str]] = []
    for own in sets:
        # Two sets may use one name for groups that have nothing to do with each other.
        scenes = own.contents.scenes.items()
        joined += [(photo, f"{own.name}/{scene}") for photo, scene in scenes if photo in digests]
        named = own.contents.rows.select("photo", "group").drop_nulls().unique().rows()
        if not (own.is_own_table and named):
            continue
        groups = [(photo, f"{own.name}/{group}") for photo, group in named]
        if are_units(groups, cluster(digests, [*joined, *groups], twins=twins)):
            joined += groups
        else:
            warnings.append(
                f"The groups of {own.name} are reported apart, but intervals take their photos as "
                f"independent, as fewer than {FEWEST_GROUPS} of them share no photo."
            )
    of_row = _FIRST_PHOTO.replace_strict(
        cluster(digests, joined, twins=twins), return_dtype=pl.String
    )
    return [rows.with_columns(cluster=of_row) for rows in frames], warnings


def _links(rows: pl.DataFrame) -> list[tuple[str, str]]:
    """Each further photo of an item, with the item's first."""
    pairs = rows.select("photo", first=_FIRST_PHOTO).filter(pl.col("photo") != pl.col("first"))
    return [(photo, first) for photo, first in pairs.unique(maintain_order=True).rows()]


def _chain(rows: pl.DataFrame, links: list[tuple[str, str]], digests: Mapping[str, str]) -> bool:
    own = {photo: digests[photo] for photo in rows["photo"]}
    return is_one_chain(Counter(cluster(own, twins=links).values()))
