"""Joins the photos of some sets into clusters, which are the units of intervals and folds."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from hubspoke.data.mirrored_items import is_one_chain, mirrored_links
from hubspoke.data.sets.requested import ReadSet
from hubspoke.data.splits import FEWEST_GROUPS, are_units, cluster

_FIRST_PHOTO = (
    pl.when(pl.col("item").is_null()).then("photo").otherwise(pl.first("photo").over("item"))
)


def with_clusters(
    sets: Sequence[ReadSet], digests: Mapping[str, str]
) -> tuple[list[pl.DataFrame], list[str]]:
    """Each set's rows with their `cluster`, which is the same in every set, and any warnings."""
    frames = [read_set.contents.rows for read_set in sets]
    links = [_links(rows) for rows in frames]
    of_one_photo = (
        rows
        for rows, linked in zip(frames, links, strict=True)
        if not linked and "question" not in rows.columns and rows["foiled"].any()
    )
    all_links, warnings = mirrored_links(of_one_photo, digests)
    for read_set, linked in zip(sets, links, strict=True):
        if linked and _is_chain(read_set.contents.rows, linked, digests):
            warnings.append(
                f"The items of {read_set.name} share photos in one long chain. Its intervals take "
                "each item's first photo as the unit, and so may be too narrow."
            )
        else:
            all_links += linked
    joined: list[tuple[str, str]] = []
    for read_set in sets:
        # Two sets may use one name for groups that have nothing to do with each other.
        scenes = read_set.contents.scenes.items()
        joined += [
            (photo, f"{read_set.name}/{scene}") for photo, scene in scenes if photo in digests
        ]
        named = read_set.contents.rows.select("photo", "group").drop_nulls().unique().rows()
        if not (read_set.has_own_groups and named):
            continue
        groups = [(photo, f"{read_set.name}/{group}") for photo, group in named]
        if are_units(groups, cluster(digests, [*joined, *groups], mirrored=all_links)):
            joined += groups
        else:
            warnings.append(
                f"The groups of {read_set.name} are reported apart, but intervals take their "
                f"photos as independent, as fewer than {FEWEST_GROUPS} of them share no photo."
            )
    of_row = _FIRST_PHOTO.replace_strict(
        cluster(digests, joined, mirrored=all_links), return_dtype=pl.String
    )
    return [rows.with_columns(cluster=of_row) for rows in frames], warnings


def _links(rows: pl.DataFrame) -> list[tuple[str, str]]:
    """Each further photo of an item, with the item's first."""
    pairs = rows.select("photo", first=_FIRST_PHOTO).filter(pl.col("photo") != pl.col("first"))
    return [(photo, first) for photo, first in pairs.unique(maintain_order=True).rows()]


def _is_chain(rows: pl.DataFrame, links: list[tuple[str, str]], digests: Mapping[str, str]) -> bool:
    """Whether the links would join most of a set's photos into one cluster."""
    of_set = {photo: digests[photo] for photo in rows["photo"]}
    return is_one_chain(Counter(cluster(of_set, mirrored=links).values()))
