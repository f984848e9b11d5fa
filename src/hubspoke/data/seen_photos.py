"""Finds the photos of some sets that are also among a model's training photos."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hubspoke.data.images.decoding import Stored, open_photo, photo_shape
from hubspoke.data.images.names import coco_key, file_name, is_of_coco, photo_key
from hubspoke.data.images.photo import Photo, PhotoBytes, PhotoFile, Pixels, VideoFrame, size_of
from hubspoke.data.reading import reading
from hubspoke.data.sets.photos import FoundPhotos
from hubspoke.data.sets.stowed import Stowed, fetch
from hubspoke.data.trained_on import TrainingList
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.threads import in_threads


def seen_photos(photos: FoundPhotos, listed: TrainingList) -> tuple[set[str], set[str]]:
    """The photos that are among those listed, and others that have only the name of one.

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


def seen_by_digest(
    photos: FoundPhotos, digests: Collection[str], names: Iterable[str]
) -> tuple[set[str], set[str]]:
    """The same two sets, for training photos whose digests are known."""
    seen = {name for name, checksum in _checksums(photos).items() if checksum in digests}
    return seen, _namesakes(photos, names) - seen


def _checksums(photos: FoundPhotos) -> dict[str, str]:
    """The SHA-256 of each photo's bytes, or the digest of one that has only pixels."""
    return {name: photo.digest for name, photo in photos.usable.items()} | photos.checked.digests


def _file_checksums(photos: FoundPhotos, files: Collection[Path]) -> list[str]:
    """The SHA-256 of each file that has the size of one of the photos. The others are not read."""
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


def _same_pixels(photos: FoundPhotos, files: Iterable[Path], held: Collection[Photo]) -> set[str]:
    """The digests of photos that match by their pixels, since an image in memory has no bytes."""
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


def _namesakes(photos: FoundPhotos, names: Iterable[str]) -> set[str]:
    stems = {stem for name in names for stem in _stems(name)}
    return {name for name in photos.usable if not stems.isdisjoint(_stems(photo_key(name)))}


def _stems(name: str) -> Iterator[str]:
    """A photo's file name without the suffix, and for a number also that of its COCO id."""
    yield os.path.splitext(file_name(name))[0].lower()
    if name.isdecimal():
        yield os.path.splitext(coco_key(int(name)))[0]
