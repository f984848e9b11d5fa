"""One split of a study's photos, which all its data sets follow."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hubspoke.data.mirrored_items import mirrored_links
from hubspoke.data.splits import FEWEST_GROUPS, are_units, cluster, drawn, fixed_splits, read_split
from hubspoke.errors import InputError
from hubspoke.studies.settings import DataSettings


@dataclass(frozen=True)
class Split:
    side: dict[str, str]
    """Train, validation or test, for each photo."""
    clusters: dict[str, str]
    """For each photo, the unit that is split, and resampled, whole."""
    pretraining: set[str]
    """The photos that the retrieval tasks may use."""
    warnings: list[str]


def split_study(
    data: DataSettings,
    digests: Mapping[str, str],
    foil: pl.DataFrame | None,
    *,
    foil_photos: Collection[str],
    task_photos: Collection[str],
    diagnostics: Collection[pl.DataFrame],
) -> Split:
    """Follows the splits that the files name, draws the rest, and holds out `diagnostics`."""
    named, warnings = _split_table(data.split, digests) if data.split else ([], [])
    if foil is not None:
        named += foil.select("photo", "split").drop_nulls().unique(maintain_order=True).rows()
    mirrored, on_mirrored = _mirrored_photos(
        [*diagnostics] if foil is None else [foil, *diagnostics], digests, named
    )
    clusters, on_groups = _clusters(digests, foil, named, mirrored)
    warnings += on_mirrored + on_groups
    side, moved = fixed_splits(named, clusters)
    if moved:
        warnings.append(
            f"{moved:,} photos have the same bytes as a photo in a more held-out split, "
            "and were moved to that split."
        )

    if "test" not in side.values():
        with_foils = {clusters[photo] for photo in foil_photos}
        free = with_foils - set(side) or {name for name in with_foils if side[name] == "train"}
        side |= dict.fromkeys(drawn(free, data.test_share, "test", data.seed), "test")
    held_out = {photo for rows in diagnostics for photo in rows["photo"]}
    added = {clusters[photo] for photo in held_out if side.get(clusters[photo]) != "test"}
    side |= dict.fromkeys(added, "test")
    if lost := sum(clusters[photo] in added for photo in {*foil_photos, *task_photos}):
        warnings.append(f"{lost:,} photos are in a diagnostic set, and moved to the test split.")

    pretraining = {clusters[photo] for photo in task_photos if side.get(clusters[photo]) != "test"}
    if data.max_pretraining_photos and len(pretraining) > data.max_pretraining_photos:
        warnings.append(
            f"Pre-training on the retrieval tasks is capped at {data.max_pretraining_photos:,} of "
            f"{len(pretraining):,} photos by data.max_pretraining_photos."
        )
        share = data.max_pretraining_photos / len(pretraining)
        pretraining = drawn(pretraining, share, "cap", data.seed)

    # Photos named "train" give up a validation share only if none is named "validation".
    taken = set(side) if "validation" in side.values() else {c for c in side if side[c] == "test"}
    rest = {clusters[photo] for photo in foil_photos} - pretraining
    for part in (pretraining - taken, rest - taken):
        validation = drawn(part, data.validation_share, "validation", data.seed)
        side |= dict.fromkeys(validation, "validation")
    return Split(
        {photo: side.get(name, "train") for photo, name in clusters.items()},
        clusters,
        {photo for photo in task_photos if clusters[photo] in pretraining},
        warnings,
    )


def _split_table(path: Path, photos: Collection[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Returns each photo and side of a table of splits, and a warning of unknown photos.

    A misnamed photo would otherwise get a random side in silence.
    """
    named = read_split(path, photos)
    unknown = [photo for photo, _ in named if photo not in photos]
    if len(unknown) == len(named):
        raise InputError(
            f"{path} names no photo of the study. Name them as its other files do, "
            f'such as "{min(photos)}".'
        )
    if not unknown:
        return named, []
    return named, [
        f'{len(unknown):,} of the {len(named):,} photos in {path.name}, such as "{unknown[0]}", '
        "are not in the study under that name."
    ]


def _mirrored_photos(
    sets: Iterable[pl.DataFrame], digests: Mapping[str, str], named: list[tuple[str, str]]
) -> tuple[list[tuple[str, str]], list[str]]:
    """Returns the pairs of photos with swapped captions, which must stay on one side.

    A pair that the user's split parts is left out, with a warning.
    """
    mirrored, warnings = mirrored_links(sets, digests)
    side = dict(named)
    together = [(a, b) for a, b in mirrored if side.get(a) == side.get(b)]
    if apart := {photo for pair in set(mirrored) - set(together) for photo in pair}:
        warnings.append(
            f'The named split parts {len(apart):,} photos, such as "{min(apart)}", from a twin '
            "that has their captions the other way round. That pulls blind models below chance."
        )
    return together, warnings


def _clusters(
    digests: Mapping[str, str],
    foil: pl.DataFrame | None,
    named: list[tuple[str, str]],
    mirrored: list[tuple[str, str]],
) -> tuple[dict[str, str], list[str]]:
    """Returns each photo's cluster. A group is kept whole if it can be a scene, not a foil type."""
    groups = [] if foil is None else foil.select("photo", "group").drop_nulls().unique().rows()
    plain = cluster(digests, mirrored=mirrored)
    if not groups:
        return plain, []
    whole = cluster(digests, groups, mirrored=mirrored)
    if not are_units(groups, whole):
        reason = f"fewer than {FEWEST_GROUPS} of them share no photo"
    elif fixed_splits(named, whole)[1] > fixed_splits(named, plain)[1]:
        reason = "the named split cuts through them"
    else:
        return whole, []
    return plain, [
        f"The table's groups are reported apart but not kept to one side of the split, as {reason}."
    ]
