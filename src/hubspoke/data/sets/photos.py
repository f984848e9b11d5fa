"""Finds and decodes the photos of some sets, whether they are files or are held in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import polars as pl

from hubspoke.data.derived.figures import SCENE_SIDE, Scene
from hubspoke.data.images.checking import (
    TOO_THIN,
    CheckedPhotos,
    decode_photos,
    not_found,
    require_found,
)
from hubspoke.data.images.coco_folders import photo_folders
from hubspoke.data.images.decoding import ChangedPhoto, Inspection, inspect_photo
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.limits import MOST_PIXELS, is_too_thin
from hubspoke.data.images.photo import (
    MIRRORED,
    Photo,
    PhotoBytes,
    VideoFrame,
    box_of,
    is_annotated_as_stored,
    size_of,
)
from hubspoke.data.reading import reading
from hubspoke.data.sets.cells import Given
from hubspoke.data.sets.requested import ReadSet
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.threads import in_threads

# Boxes in published sets overshoot their photos by a pixel or two.
_SLACK = 5


@dataclass(frozen=True)
class FoundPhotos:
    usable: dict[str, Photo]
    """By the names in the sets' rows."""
    checked: CheckedPhotos
    folders: list[PhotoFolders]
    """Those that were searched."""


def find_photos(
    sets: Sequence[ReadSet], images: Sequence[Path], *, skip_missing: bool
) -> tuple[list[ReadSet], FoundPhotos]:
    """The sets, renamed so that one name means one photo in all of them, and their photos.

    Items whose photo or crop is too thin are left out. With no `images`, each set's photos are
    looked for under the folder of its file.
    """
    indexed: dict[tuple[Path, ...], PhotoFolders] = {}
    given: dict[str, Given] = {}
    paths: dict[str, Path] = {}
    missing: dict[str, str] = {}
    renamed_sets = []
    for read_set in sets:
        named = set(read_set.contents.rows["photo"])
        given |= {name: photo for name, photo in read_set.given.items() if name in named}
        if wanted := named - set(read_set.given):
            roots = tuple(images) or (read_set.file.parent if read_set.file else Path(),)
            if roots not in indexed:
                indexed[roots] = PhotoFolders(roots, "--images", also=(".npy",))
            found = _files(read_set, wanted, indexed[roots])
            lost = not_found(indexed[roots], read_set.name, wanted, found)
            # Two sets may each have a 1.jpg of their own.
            earlier = wanted & (paths.keys() | missing.keys())
            new = {n: f"{read_set.name}/{n}" for n in earlier if paths.get(n) != found.get(n)}
            paths |= {new.get(name, name): found[name] for name in sorted(found)}
            missing = {new.get(name, name): why for name, why in lost.items()} | missing
            read_set = _renamed(read_set, new)
        renamed_sets.append(read_set)
    require_found(missing, "--images", can_skip=bool(paths), skips=skip_missing)
    paths |= {name: path for name, path in given.items() if isinstance(path, Path)}
    held = {name: photo for name, photo in given.items() if not isinstance(photo, Path)}
    held |= {name: _frame(paths.pop(name)) for name in list(paths) if paths[name].suffix == ".npy"}

    inspected = dict(zip(held, in_threads(_inspect, held.values()), strict=True))
    checked = decode_photos(paths, missing, skip_missing=skip_missing, held=inspected)
    aspects = {p: aspect for s in renamed_sets for p, aspect in s.contents.aspects.items()}
    as_stored = [
        name
        for name, aspect in checked.turned.items()
        if is_annotated_as_stored(aspect, aspects.get(name, 1))
    ]
    usable = {name: photo for name, photo in held.items() if name not in checked.unusable}
    usable |= checked.files(as_stored=as_stored)
    kept = [_without_thin(read_set, checked) for read_set in renamed_sets]
    return kept, FoundPhotos(usable, checked, list(indexed.values()))


def check_crops(name: str, rows: pl.DataFrame, photos: Mapping[str, Photo]) -> list[str]:
    """Refuses a crop with nothing in it, and warns of those that reach outside their photos."""
    crops = rows.filter(pl.col("view") != MIRRORED).select("photo", "view").unique().sort(pl.all())
    names = crops["photo"].unique().to_list()
    sizes = dict(zip(names, in_threads(lambda photo: size_of(photos[photo]), names), strict=True))
    mend = "Check that the photos have the size that the crops were made for."
    reaching = 0
    for photo, view in crops.rows():
        (left, top, right, bottom), (width, height) = box_of(view), sizes[photo]
        if left >= width or top >= height or right <= 0 or bottom <= 0:
            raise InputError(
                f"{name}: the crop from ({left}, {top}) to ({right}, {bottom}) is outside "
                f'"{photo}", which is {width} by {height}. {mend}'
            )
        if (right - left) * (bottom - top) > MOST_PIXELS:
            raise InputError(
                f'{name}: a crop of "{photo}", which is {width} by {height}, is {right - left} by '
                f"{bottom - top}. {mend}"
            )
        reaching += max(-left, -top, right - width, bottom - height) > _SLACK
    warning = (
        f"{reaching:,} crops of {name} reach outside their photos, and are black there. {mend}"
    )
    return [warning] if reaching else []


def _files(read_set: ReadSet, names: set[str], folders: PhotoFolders) -> dict[str, Path]:
    beside = photo_folders(read_set.file) if read_set.file else []
    found = folders.find(names, beside)
    if suffix := read_set.contents.other_suffix:
        others = {PurePosixPath(n).with_suffix(suffix).as_posix(): n for n in names - set(found)}
        found |= {others[name]: path for name, path in folders.find(others, beside).items()}
    return found


def _renamed(read_set: ReadSet, new: Mapping[str, str]) -> ReadSet:
    if not new:
        return read_set
    contents = replace(
        read_set.contents,
        rows=read_set.contents.rows.with_columns(pl.col("photo").replace(new)),
        scenes={new.get(name, name): scene for name, scene in read_set.contents.scenes.items()},
        aspects={new.get(name, name): aspect for name, aspect in read_set.contents.aspects.items()},
    )
    return replace(read_set, contents=contents)


def _without_thin(read_set: ReadSet, checked: CheckedPhotos) -> ReadSet:
    """Leaves out each item with a photo, or a crop, that is too thin for models."""
    photos = [name for name, reason in checked.unusable.items() if reason == TOO_THIN]
    read_set = read_set.without(pl.col("photo").is_in(photos), f"with a photo {TOO_THIN}")
    views = set(read_set.contents.rows["view"].drop_nulls()) - {MIRRORED}
    if not (crops := [view for view in views if is_too_thin(_crop_size(view))]):
        return read_set
    kept = read_set.without(pl.col("view").is_in(crops), f"with a crop {TOO_THIN}")
    if kept.contents.rows.is_empty():
        raise InputError(f"{read_set.name}: every item has a crop {TOO_THIN}. Widen the crops.")
    count = read_set.account.scored - kept.account.scored
    warning = f"{count:,} items of {kept.name} were left out, as their crops are {TOO_THIN}."
    contents = replace(kept.contents, warnings=[*kept.contents.warnings, warning])
    return replace(kept, contents=contents)


def _crop_size(view: str) -> tuple[int, int]:
    left, top, right, bottom = box_of(view)
    return right - left, bottom - top


def _inspect(photo: Photo) -> Inspection:
    if isinstance(photo, PhotoBytes):
        return inspect_photo(photo.stored)
    if isinstance(photo, Scene):
        return Inspection(None, SCENE_SIDE, SCENE_SIDE)
    try:
        return Inspection(None, *photo.open().size)
    except ChangedPhoto:
        raise
    except InputError as error:
        return Inspection(str(error))


def _frame(path: Path) -> Photo:
    with reading(path, "a frame of a video"):
        return VideoFrame(path, file_digest(path))
