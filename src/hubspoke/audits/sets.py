"""An audit's sets as benchmarks, with their photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hubspoke.audits.clusters import with_clusters
from hubspoke.audits.photos import Photos, check_crops, find_photos
from hubspoke.audits.requested import Request, Requested
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.photo import Photo, View
from hubspoke.data.sets.as_pairs import without_photos
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.runs.results import Row


@dataclass(frozen=True)
class Sets:
    items: Items
    photos: Photos
    left_out: list[Row]
    warnings: list[str]


def prepare_sets(
    request: Request, images: Sequence[Path], *, limit: int | None, skip_missing: bool
) -> Sets:
    sets = [_limited(own, limit) for own in request.sets] if limit else request.sets
    photos = find_photos(sets, images, skip_missing=skip_missing)
    sets = photos.sets
    frames = {own.name: own.contents.rows for own in sets}
    left_out = list(photos.survey.left_out({name: rows["photo"] for name, rows in frames.items()}))
    frames, emptied = without_photos(frames, photos.survey.unusable)
    if not frames:
        raise InputError(f"{emptied[0]} Add the photos, or add their folder to --images.")
    sets = [_with_rows(own, frames[own.name]) for own in sets if own.name in frames]

    warnings = [*photos.survey.warnings, *emptied, *request.warnings]
    warnings += [own for folders in photos.folders for own in folders.warnings]
    for own in sets:
        warnings += [
            *own.contents.warnings,
            *check_crops(own.name, frames[own.name], photos.usable),
        ]
    digests = {name: photos.usable[name].digest for own in frames.values() for name in own["photo"]}
    clustered, on_clusters = with_clusters(sets, digests)
    benchmarks = (_benchmark(*own, photos.usable) for own in zip(sets, clustered, strict=True))
    return Sets(Items(benchmarks), photos, left_out, list(dict.fromkeys(warnings + on_clusters)))


def _limited(own: Requested, limit: int) -> Requested:
    """At most that many items. Photos are taken in an order of their own, with all their items."""
    rows, scenes = own.contents.rows, own.contents.scenes
    keys = [
        ("item", item) if item is not None else ("pair", pair) if pair is not None else number
        for number, (item, pair) in enumerate(rows.select("item", "pair").rows())
    ]
    first_photo: dict[object, str] = {}
    for key, photo in zip(keys, rows["photo"], strict=True):
        first_photo.setdefault(key, scenes.get(photo, photo))
    kept = set(sorted(first_photo, key=lambda key: stream("limit", first_photo[key]))[:limit])
    rows = rows.filter(pl.Series([key in kept for key in keys]))
    if rows["foiled"].n_unique() < 2:
        raise InputError(f"--limit {limit} leaves {own.name} with one label alone. Raise it.")
    return _with_rows(own, rows)


def _with_rows(own: Requested, rows: pl.DataFrame) -> Requested:
    return replace(own, contents=replace(own.contents, rows=rows))


def _benchmark(own: Requested, rows: pl.DataFrame, files: Mapping[str, Photo]) -> Benchmark:
    """A view of a photo becomes a photo of its own, and `file` keeps the name of the whole one."""
    name = pl.coalesce(pl.format("{} [{}]", "photo", "view"), "photo")
    rows = rows.with_columns(file="photo", photo=name)
    photos = {
        photo: View(files[file], view) if view else files[file]
        for photo, file, view in rows.select("photo", "file", "view").unique().rows()
    }
    return Benchmark(own.name, rows, photos, kind=own.contents.kind, family=own.family)
