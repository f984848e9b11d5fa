"""Counts an audit's photos that its models were trained on."""

from collections.abc import Mapping

from hubspoke.data.benchmark import DRAWN, Items
from hubspoke.data.seen_photos import seen_by_digest, seen_photos
from hubspoke.data.sets.photos import FoundPhotos
from hubspoke.data.trained_on import TrainingList
from hubspoke.models.model import ModelInfo
from hubspoke.runs.results import Row
from hubspoke.runs.training_photos import TrainingPhotos


def count_seen(
    items: Items, photos: FoundPhotos, models: Mapping[str, ModelInfo], listed: TrainingList | None
) -> tuple[list[Row], list[str]]:
    """For each set, a row with the count of its photos that were trained on, and any warnings.

    The `listed` photos hold for all the models. A hub from a run also brings a list with it.
    """
    found: dict[str | None, tuple[set[str], set[str]]] = {}
    if listed:
        found[None] = seen_photos(photos, listed)
    for name, model in models.items():
        if model.training_photos:
            found[name] = _seen_by_hub(photos, model.training_photos)
    rows, warnings = [], []
    for trained, (seen, namesakes) in found.items():
        by = f" by {trained}" if trained else ""
        for benchmark in items.judged:
            files, dataset = set(benchmark.rows["file"]), benchmark.name
            count, label = len(files & seen), Row("datasets", trained, dataset=dataset)
            rows.append(label._replace(metric="seen_photos", value=count, n=len(files)))
            if count:
                warnings.append(
                    f"{count:,} of the {len(files):,} photos of {dataset} were trained on{by}."
                )
            if doubtful := files & namesakes:
                warnings.append(
                    f'{len(doubtful):,} photos of {dataset}, such as "{min(doubtful)}", have the '
                    f"name of one that was trained on{by}, but other bytes. They are not "
                    "counted as seen."
                )
    is_drawn = all(benchmark.family == DRAWN for benchmark in items.judged)
    if listed is None and len(found) < len(models) and not is_drawn:
        warnings.append(
            "Overlap with the models' training photos is unchecked. Name them with --trained-on."
        )
    return rows, warnings


def _seen_by_hub(photos: FoundPhotos, trained: TrainingPhotos) -> tuple[set[str], set[str]]:
    if not trained.digests:
        return seen_photos(photos, TrainingList(names=set(trained.names)))
    return seen_by_digest(photos, trained.digests, trained.names)
