"""Counts an audit's photos that its models were trained on."""

import os
from collections.abc import Collection, Iterator, Mapping

from hubspoke.audits.photos import Photos
from hubspoke.data.benchmark import Items
from hubspoke.data.photo_names import coco_key, file_name
from hubspoke.models.model import Model
from hubspoke.runs.results import Row
from hubspoke.runs.training_photos import TrainingPhotos


def count_seen(
    items: Items, photos: Photos, models: Mapping[str, Model], listed: Collection[str] | None
) -> tuple[list[Row], list[str]]:
    """Rows and warnings. The `listed` photos hold for all models, and a run's hub has its own."""
    known: dict[str | None, TrainingPhotos] = {None: TrainingPhotos(listed)} if listed else {}
    known |= {name: own.training_photos for name, own in models.items() if own.training_photos}
    rows, warnings = [], []
    for model, trained in known.items():
        seen, namesakes = _seen(photos, trained)
        by = f" by {model}" if model else ""
        for benchmark in items.judged:
            own, dataset = set(benchmark.rows["file"]), benchmark.name
            count, label = len(own & seen), Row("datasets", model, dataset=dataset)
            rows.append(label._replace(metric="seen_photos", value=count, n=len(own)))
            if count:
                warnings.append(
                    f"{count:,} of the {len(own):,} photos of {dataset} were trained on{by}."
                )
            if doubtful := own & namesakes:
                warnings.append(
                    f'{len(doubtful):,} photos of {dataset}, such as "{min(doubtful)}", have the '
                    f"name of one that was trained on{by}, but other bytes. They are not "
                    "counted as seen."
                )
    is_drawn = all(own.family == "drawn" for own in items.judged)
    if listed is None and len(known) < len(models) and not is_drawn:
        warnings.append(
            "Overlap with the models' training photos is unchecked. Name them with --trained-on."
        )
    return rows, warnings


def _seen(photos: Photos, trained: TrainingPhotos) -> tuple[set[str], set[str]]:
    """The audit's photos that are among those, and others that have only the name of one."""

    def namesakes(names: Collection[str]) -> set[str]:
        stems = {own for name in names for own in _stems(name)}
        return {name for name in photos.usable if not stems.isdisjoint(_stems(name))}

    if trained.digests:
        digests = {name: own.digest for name, own in photos.usable.items()} | photos.survey.digests
        seen = {name for name, digest in digests.items() if digest in trained.digests}
        return seen, namesakes(trained.names) - seen
    matches = [own.matches(trained.names) for own in photos.folders]
    files = {os.path.abspath(path) for own in matches for found in own.values() for path in found}
    seen = {name for name, path in photos.survey.paths.items() if os.path.abspath(path) in files}
    # A name that leads to no file here may be that of a copy elsewhere.
    return seen | namesakes(set(trained.names).difference(*matches)), set()


def _stems(name: str) -> Iterator[str]:
    """Its file's name without the suffix. A number may also be a COCO id."""
    yield os.path.splitext(file_name(name))[0].lower()
    if name.isdecimal():
        yield os.path.splitext(coco_key(int(name)))[0]
