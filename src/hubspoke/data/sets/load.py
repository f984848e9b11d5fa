"""The one way from `foils` to benchmarks: files and tables go in, and checked sets come out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hubspoke.data.account import BEYOND_LIMIT, UNUSABLE_PHOTO, item_numbers
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.names import portable_names
from hubspoke.data.images.photo import Photo, View
from hubspoke.data.limits import check_captions
from hubspoke.data.records import can_be_scored
from hubspoke.data.sets.as_pairs import too_few_photos
from hubspoke.data.sets.clusters import with_clusters
from hubspoke.data.sets.galleries import add_galleries
from hubspoke.data.sets.photos import FoundPhotos, check_crops, find_photos
from hubspoke.data.sets.question_rows import as_asked, count_as_asked
from hubspoke.data.sets.requested import ReadSet, ReadSets, read_foils
from hubspoke.data.sets.stowed import Stowed, fetch
from hubspoke.errors import InputError
from hubspoke.files import stream


@dataclass(frozen=True)
class LoadedSets:
    items: Items
    photos: FoundPhotos
    left_out: dict[str, list[str]]
    """For each set, the unusable photo of each row that it lost."""
    warnings: list[str]
    checksums: dict[str, str]
    """Of each file and table."""


def load_sets(
    foils: object,
    *,
    retrieval: object = None,
    classes: object = None,
    templates: Sequence[str] = (),
    images: Sequence[Path] = (),
    columns: Mapping[str, str] | None = None,
    limit: int | None = None,
    skip_missing: bool = False,
    reserved: Sequence[str] = (),
) -> LoadedSets:
    """Reads the sets, draws their items, finds and decodes their photos, and clusters them.

    Args:
        foils: paths, tables in memory, or a mapping of names to these. None gives the drawn sets,
            unless there are others.
        retrieval: files of captions.
        classes: folders with a folder for each class, or tables.
        templates: the texts that each class's name is put in.
        images: the folders of photos. With none, a set's photos are under its file's folder.
        columns: what a table calls each of our columns.
        limit: the most items to keep of each set.
        skip_missing: leaves out the items of a missing or damaged photo, and does not refuse them.
        reserved: names that no set may have.

    Raises:
        InputError: a set or a photo cannot be used.
    """
    read = ReadSets()
    if foils is not None or (retrieval is None and classes is None):
        read = read_foils(foils, columns or {}, has_images=bool(images), reserved=reserved)
    add_galleries(read, retrieval, classes, templates, has_images=bool(images))
    sets = [_limited(one, limit) for one in read.sets] if limit else read.sets
    check_captions(sum(count_as_asked(one.contents.rows) for one in sets))
    sets, photos = find_photos(_with_photos_fetched(sets), images, skip_missing=skip_missing)
    left_out = photos.checked.left_out({one.name: one.contents.rows["photo"] for one in sets})
    sets, on_emptied = _without_photos(sets, list(photos.checked.unusable))

    warnings = [*photos.checked.warnings, *on_emptied, *read.warnings]
    warnings += [warning for folders in photos.folders for warning in folders.warnings]
    for one in sets:
        warnings += one.contents.warnings
        warnings += check_crops(one.name, one.contents.rows, photos.usable)
    names = (name for one in sets for name in one.contents.rows["photo"])
    digests = {name: photos.usable[name].digest for name in dict.fromkeys(names)}
    clustered, on_clusters = with_clusters(sets, digests)
    items = Items(_benchmark(*both, photos.usable) for both in zip(sets, clustered, strict=True))
    warnings = list(dict.fromkeys(warnings + on_clusters))
    return LoadedSets(items, photos, left_out, warnings, read.checksums)


def _limited(read_set: ReadSet, limit: int) -> ReadSet:
    """At most that many items. Photos are drawn by a hash of their names, with all their items."""
    rows, scenes = read_set.contents.rows, read_set.contents.scenes
    items = item_numbers(rows)
    firsts = items.unique(maintain_order=True)
    photos = rows["photo"].gather(firsts).to_list()
    keys = portable_names(photos) | dict(scenes)
    order = {item: stream("limit", keys[photo]) for item, photo in zip(firsts, photos, strict=True)}
    kept = sorted(order, key=order.__getitem__)[:limit]
    limited = read_set.without(~items.is_in(kept), BEYOND_LIMIT)
    if not can_be_scored(limited.contents.rows):
        raise InputError(f"--limit {limit} leaves {read_set.name} with one label alone. Raise it.")
    return limited


def _without_photos(
    sets: Sequence[ReadSet], unusable: list[str]
) -> tuple[list[ReadSet], list[str]]:
    """The sets without the items of these photos, and a warning for each set that this empties."""
    sets = [one.without(pl.col("photo").is_in(unusable), UNUSABLE_PHOTO) for one in sets]
    emptied = [too_few_photos(one.name) for one in sets if not can_be_scored(one.contents.rows)]
    if not (kept := [one for one in sets if can_be_scored(one.contents.rows)]):
        raise InputError(f"{emptied[0]} Add the photos, or add their folder to --images.")
    return kept, emptied


def _with_photos_fetched(sets: Sequence[ReadSet]) -> list[ReadSet]:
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


def _benchmark(read_set: ReadSet, rows: pl.DataFrame, files: Mapping[str, Photo]) -> Benchmark:
    """The set as a benchmark. A crop becomes a photo, and `file` keeps the whole one's name."""
    name = pl.coalesce(pl.format("{} [{}]", "photo", "view"), "photo")
    rows = rows.with_columns(file="photo", photo=name)
    photos = {
        photo: View(files[file], view) if view else files[file]
        for photo, file, view in rows.select("photo", "file", "view").unique().rows()
    }
    if "question" in rows.columns:
        rows, photos = as_asked(rows, photos)
    return Benchmark(
        read_set.name,
        rows,
        photos,
        kind=read_set.contents.kind,
        family=read_set.family,
        account=read_set.account,
        skill=read_set.contents.skill,
        tests=read_set.contents.tests,
        class_texts=read_set.contents.class_texts,
    )
