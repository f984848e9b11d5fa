"""An audit's foil sets as benchmarks, and what is counted in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.photos import PhotoFolders
from hubspoke.data.sets.catalogue import read_foil_sets, without_photos
from hubspoke.data.splits import FEWEST_GROUPS, are_units, cluster
from hubspoke.data.twins import mirrored_twins
from hubspoke.errors import InputError
from hubspoke.evaluation.survey import survey
from hubspoke.models.model import Model
from hubspoke.runs.names import MEAN_OVER_PAIRS, MEAN_OVER_SETS
from hubspoke.runs.results import Row


@dataclass(frozen=True)
class Sets:
    items: Items
    left_out: list[Row]
    warnings: list[str]


def read_sets(foils: Sequence[Path], images: Sequence[Path], *, skip_missing: bool) -> Sets:
    frames, warnings = read_foil_sets(foils, reserved=(MEAN_OVER_SETS, MEAN_OVER_PAIRS))
    named = {name: frame["photo"].to_list() for name, frame in frames.items()}
    found = survey(PhotoFolders(images, "--images"), named, skip_missing=skip_missing)
    frames, emptied = without_photos(frames, found.unusable)
    if not frames:
        raise InputError(f"{emptied[0]} Add the photos, or add their folder to --images.")
    digests = {photo: found.digests[photo] for own in frames.values() for photo in own["photo"]}
    (clusters, on_clusters), photos = _clusters(frames, digests), found.files()
    of_photo = pl.col("photo").replace_strict(clusters, return_dtype=pl.String)
    return Sets(
        Items(
            Benchmark(n, rows.with_columns(cluster=of_photo), photos) for n, rows in frames.items()
        ),
        left_out=list(found.left_out(named)),
        warnings=found.warnings + emptied + warnings + on_clusters,
    )


def _clusters(
    frames: Mapping[str, pl.DataFrame], digests: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Each photo's cluster, which is the same in every set, and any warnings."""
    twins, warnings = mirrored_twins(frames.values(), digests)
    joined: list[tuple[str, str]] = []
    for name, rows in frames.items():
        # Two sets may use one name for groups that have nothing to do with each other.
        named = rows.select("photo", "group").drop_nulls().unique().rows()
        if not (groups := [(photo, f"{name}/{group}") for photo, group in named]):
            continue
        if are_units(groups, cluster(digests, [*joined, *groups], twins=twins)):
            joined += groups
        else:
            warnings.append(
                f"The groups of {name} are reported apart, but intervals take their photos as "
                f"independent, as fewer than {FEWEST_GROUPS} of them share no photo."
            )
    return cluster(digests, joined, twins=twins), warnings


def count_rows(items: Items, models: Mapping[str, Model], seen: set[str] | None) -> Iterator[Row]:
    """Each set's size, its photos among those `seen` in training, and the captions that are cut."""
    cut = {name: model.too_long(items.texts) for name, model in models.items()}
    for dataset, benchmark in items.benchmarks.items():
        label, photos = Row("datasets", dataset=dataset), set(benchmark.rows["photo"])
        texts = items.text_of[items.rows_of(dataset)]
        yield label._replace(metric="photos", value=len(photos))
        yield label._replace(metric="items", value=len(texts))
        yield label._replace(metric="pairs", value=len(benchmark.shape.pairs[0]))
        if seen is not None:
            shared = sum(PurePosixPath(photo).name in seen for photo in photos)
            yield label._replace(metric="seen_photos", value=shared, n=len(photos))
        for name, too_long in cut.items():
            if too_long is not None:
                count = int(too_long[texts].sum())
                yield label._replace(model=name, metric="cut_captions", value=count, n=len(texts))


def count_warnings(counts: Sequence[Row]) -> Iterator[str]:
    for row in counts:
        if row.metric == "cut_captions" and row.value:
            yield f"{row.model} cuts {row.value:,.0f} of {row.n:,} captions short in {row.dataset}."
    seen = [row for row in counts if row.metric == "seen_photos"]
    if not seen:
        yield "Overlap with the models' training photos is unchecked. Name them with --trained-on."
    for row in seen:
        if row.value:
            yield f"{row.value:,.0f} of the {row.n:,} photos of {row.dataset} were trained on."
