"""Counts an audit's photos that its models were trained on."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from hubspoke.audits.photos import Photos
from hubspoke.audits.trained_on import Listed
from hubspoke.data.benchmark import Items
from hubspoke.data.images.decoding import Stored, open_photo, photo_shape
from hubspoke.data.images.names import coco_key, file_name, is_of_coco, photo_key
from hubspoke.data.images.photo import Photo, PhotoBytes, PhotoFile, Pixels, VideoFrame, size_of
from hubspoke.data.reading import reading
from hubspoke.data.sets.stowed import Stowed, fetch
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.models.model import ModelInfo
from hubspoke.runs.results import Row
from hubspoke.runs.training_photos import TrainingPhotos
from hubspoke.threads import in_threads


def count_seen(
    items: Items, photos: Photos, models: Mapping[str, ModelInfo], listed: Listed | None
) -> tuple[list[Row], list[str]]:
    """Rows and warnings. The `listed` photos hold for all models, and a run's hub has its own."""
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
    is_drawn = all(benchmark.family == "drawn" for benchmark in items.judged)
    if listed is None and len(found) < len(models) and not is_drawn:
        warnings.append(
            "Overlap with the models' training photos is unchecked. Name them with --trained-on."
        )
    return rows, warnings


def seen_photos(photos: Photos, listed: Listed) -> tuple[set[str], set[str]]:
    """The audit's photos that are among those listed, and others that have only the name of one.

    A listed photo that is at hand counts by its content. Any other counts by its name.
    """
    matches = [folders.matches(listed.names) for folders in photos.folders]
    elsewhere = listed.names.difference(*matches)
    files = listed.files.union(*(paths for found in matches for paths in found.values()))
    files.update(Path(name) for name in elsewhere if os.path.isfile(name))
    # COCO's editions have one photo under one id, not always with the same bytes.
    elsewhere.update(photo_key(path.name) for path in listed.files if is_of_coco(path))

    checksums = _checksums(photos)
    trained = {checksums[name] for name in _namesakes(photos, elsewhere)}
    trained.update(listed.checksums.values(), _file_checksums(photos, files))
    trained.update(photo.digest for photo in listed.held.values())
    trained.update(_same_pixels(photos, files, listed.held.values()))
    seen = {name for name, checksum in checksums.items() if checksum in trained}
    names = [*(photo_key(path.name) for path in listed.files), *listed.held, *listed.checksums]
    return seen, _namesakes(photos, names) - seen


def _seen_by_hub(photos: Photos, trained: TrainingPhotos) -> tuple[set[str], set[str]]:
    if not trained.digests:
        return seen_photos(photos, Listed(names=set(trained.names)))
    seen = {name for name, checksum in _checksums(photos).items() if checksum in trained.digests}
    return seen, _namesakes(photos, trained.names) - seen


def _checksums(photos: Photos) -> dict[str, str]:
    """The SHA-256 of each photo's bytes, or the digest of one that has only pixels."""
    return {name: photo.digest for name, photo in photos.usable.items()} | photos.survey.digests


def _file_checksums(photos: Photos, files: Collection[Path]) -> list[str]:
    """A training set is large, so only files of the size of one of the audit's are read."""
    sizes = set(map(_file_size, photos.usable.values()))

    def checksum(path: Path) -> str:
        with reading(path, "a training photo", limit=None):
            return file_digest(path) if path.stat().st_size in sizes else ""

    return in_threads(checksum, files)


def _file_size(photo: Photo) -> int | None:
    if isinstance(photo, PhotoFile | VideoFrame):
        with reading(photo.path, "a photo", limit=None):
            return photo.path.stat().st_size
    return len(photo.stored.content) if isinstance(photo, PhotoBytes) else None


def _same_pixels(photos: Photos, files: Iterable[Path], held: Collection[Photo]) -> set[str]:
    """An image in memory has no bytes, so on either side it is compared by its pixels."""
    found = set()
    if sizes := {size_of(photo) for photo in photos.usable.values() if isinstance(photo, Pixels)}:
        found.update(in_threads(lambda path: _pixel_digest(path, sizes), files))
        fetched = fetch(photo for photo in held if isinstance(photo, Stowed)).values()
        embedded = [photo.stored for photo in (*held, *fetched) if isinstance(photo, PhotoBytes)]
        found.update(in_threads(lambda stored: _pixel_digest(stored, sizes), embedded))
    if in_memory := {photo.digest: photo.image.size for photo in held if isinstance(photo, Pixels)}:
        sizes, checksums = set(in_memory.values()), _checksums(photos)
        for name, photo in photos.usable.items():
            if size_of(photo) in sizes and Pixels(photo.open()).digest in in_memory:
                found.add(checksums[name])
    return found


def _pixel_digest(stored: Stored, sizes: Collection[tuple[int, int]]) -> str:
    try:
        return Pixels(open_photo(stored)).digest if photo_shape(stored).size in sizes else ""
    except InputError:  # A training photo that does not decode is no copy of one that does.
        return ""


def _namesakes(photos: Photos, names: Iterable[str]) -> set[str]:
    stems = {stem for name in names for stem in _stems(name)}
    return {name for name in photos.usable if not stems.isdisjoint(_stems(photo_key(name)))}


def _stems(name: str) -> Iterator[str]:
    """Its file's name without the suffix. A number may also be a COCO id."""
    yield os.path.splitext(file_name(name))[0].lower()
    if name.isdecimal():
        yield os.path.splitext(coco_key(int(name)))[0]
