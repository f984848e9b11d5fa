"""An audit's sets as benchmarks, with their photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hubspoke.audits.clusters import with_clusters
from hubspoke.audits.photos import Photos, check_crops, find_photos
from hubspoke.audits.requested import LoadedSets, Requested
from hubspoke.data.account import BEYOND_LIMIT, UNUSABLE_PHOTO, item_numbers
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Photo, View
from hubspoke.data.limits import check_captions
from hubspoke.data.records import has_both_labels
from hubspoke.data.sets.as_pairs import too_few_photos
from hubspoke.data.sets.stowed import Stowed, fetch
from hubspoke.errors import InputError
from hubspoke.files import stream


@dataclass(frozen=True)
class Sets:
    items: Items
    photos: Photos
    left_out: dict[str, list[str]]
    warnings: list[str]


def prepare_sets(
    request: LoadedSets, images: Sequence[Path], *, limit: int | None, skip_missing: bool
) -> Sets:
    sets = [_limited(one, limit) for one in request.sets] if limit else request.sets
    check_captions(sum(len(one.contents.rows) for one in sets))
    photos = find_photos(_with_photos_fetched(sets), images, skip_missing=skip_missing)
    survey = photos.survey
    left_out = survey.left_out({one.name: one.contents.rows["photo"] for one in photos.sets})
    is_unusable = pl.col("photo").is_in(list(survey.unusable))
    sets = [one.without(is_unusable, UNUSABLE_PHOTO) for one in photos.sets]
    emptied = [too_few_photos(one.name) for one in sets if not has_both_labels(one.contents.rows)]
    if not (sets := [one for one in sets if has_both_labels(one.contents.rows)]):
        raise InputError(f"{emptied[0]} Add the photos, or add their folder to --images.")

    warnings = [*survey.warnings, *emptied, *request.warnings]
    warnings += [warning for folders in photos.folders for warning in folders.warnings]
    for one in sets:
        warnings += one.contents.warnings
        warnings += check_crops(one.name, one.contents.rows, photos.usable)
    names = (name for one in sets for name in one.contents.rows["photo"])
    digests = {name: photos.usable[name].digest for name in dict.fromkeys(names)}
    clustered, on_clusters = with_clusters(sets, digests)
    benchmarks = (_benchmark(*both, photos.usable) for both in zip(sets, clustered, strict=True))
    return Sets(Items(benchmarks), photos, left_out, list(dict.fromkeys(warnings + on_clusters)))


def _limited(requested: Requested, limit: int) -> Requested:
    """At most that many items. Photos are taken in an order of their own, with all their items."""
    rows, scenes = requested.contents.rows, requested.contents.scenes
    items = item_numbers(rows)
    firsts = items.unique(maintain_order=True)
    order = {
        item: stream("limit", scenes.get(photo, photo))
        for item, photo in zip(firsts, rows["photo"].gather(firsts), strict=True)
    }
    kept = sorted(order, key=order.__getitem__)[:limit]
    limited = requested.without(~items.is_in(kept), BEYOND_LIMIT)
    if not has_both_labels(limited.contents.rows):
        raise InputError(f"--limit {limit} leaves {requested.name} with one label alone. Raise it.")
    return limited


def _with_photos_fetched(sets: Sequence[Requested]) -> list[Requested]:
    """Takes the photos that are to be scored out of their tables, and no others."""
    needed = [
        {name: one.given[name] for name in one.contents.rows["photo"] if name in one.given}
        for one in sets
    ]
    fetched = fetch(p for given in needed for p in given.values() if isinstance(p, Stowed))
    return [
        replace(
            one, given={n: fetched[p] if isinstance(p, Stowed) else p for n, p in given.items()}
        )
        for one, given in zip(sets, needed, strict=True)
    ]


def _benchmark(requested: Requested, rows: pl.DataFrame, files: Mapping[str, Photo]) -> Benchmark:
    """A view of a photo becomes a photo of its own, and `file` keeps the name of the whole one."""
    name = pl.coalesce(pl.format("{} [{}]", "photo", "view"), "photo")
    rows = rows.with_columns(file="photo", photo=name)
    photos = {
        photo: View(files[file], view) if view else files[file]
        for photo, file, view in rows.select("photo", "file", "view").unique().rows()
    }
    return Benchmark(
        requested.name,
        rows,
        photos,
        kind=requested.contents.kind,
        family=requested.family,
        account=requested.account,
    )
