"""Finds and tries the photos of an audit's sets, wherever each is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from hubspoke.audits.requested import Requested
from hubspoke.data.coco_folders import photo_folders
from hubspoke.data.decoding import inspect_photo, upright_size
from hubspoke.data.photo import MIRRORED, Photo, PhotoBytes, PhotoFile, VideoFrame, box_of
from hubspoke.data.photos import PhotoFolders
from hubspoke.data.reading import reading
from hubspoke.data.sets.cells import Given
from hubspoke.errors import InputError
from hubspoke.evaluation.survey import Survey, decode_photos, not_found, refusal, require_found
from hubspoke.files import file_digest
from hubspoke.threads import in_threads

# Boxes in published sets overshoot their photos by a pixel or two.
_SLACK = 5


@dataclass(frozen=True)
class Photos:
    sets: list[Requested]
    """In which one name means one photo."""
    usable: dict[str, Photo]
    survey: Survey
    folders: list[PhotoFolders]


def find_photos(sets: Sequence[Requested], images: Sequence[Path], *, skip_missing: bool) -> Photos:
    """With no `images`, each set's photos are looked for under its own file's folder."""
    indexed: dict[tuple[Path, ...], PhotoFolders] = {}
    given: dict[str, Given] = {}
    paths: dict[str, Path] = {}
    missing: dict[str, str] = {}
    renamed_sets = []
    for own in sets:
        named = set(own.contents.rows["photo"])
        given |= {name: photo for name, photo in own.given.items() if name in named}
        if wanted := named - set(own.given):
            roots = tuple(images) or (own.file.parent if own.file else Path(),)
            if roots not in indexed:
                indexed[roots] = PhotoFolders(roots, "--images", also=(".npy",))
            found = _files(own, wanted, indexed[roots])
            lost = not_found(indexed[roots], own.name, wanted, found)
            # Two sets may each have a 1.jpg of their own.
            earlier = wanted & (paths.keys() | missing.keys())
            new = {n: f"{own.name}/{n}" for n in earlier if paths.get(n) != found.get(n)}
            paths |= {new.get(name, name): found[name] for name in sorted(found)}
            missing = {new.get(name, name): why for name, why in lost.items()} | missing
            own = _renamed(own, new)
        renamed_sets.append(own)
    require_found(missing, "--images", can_skip=bool(paths), skips=skip_missing)
    paths |= {name: path for name, path in given.items() if isinstance(path, Path)}
    held = {name: photo for name, photo in given.items() if not isinstance(photo, Path)}
    held |= {name: _frame(paths.pop(name)) for name in list(paths) if paths[name].suffix == ".npy"}

    survey = decode_photos(paths, missing, skip_missing=skip_missing)
    damaged = _damaged(held)
    if damaged and not skip_missing:
        raise refusal(list(damaged.values()), "damaged", "Replace them", can_skip=True)
    aspects = {p: aspect for own in renamed_sets for p, aspect in own.contents.aspects.items()}
    # A photo whose boxes have the shape of its stored pixels is used as it is stored.
    as_stored = [p for p, own in survey.turned.items() if (own - 1) * (aspects.get(p, 1) - 1) > 0]
    usable = {name: photo for name, photo in held.items() if name not in damaged}
    usable |= survey.files(as_stored=as_stored)
    survey = replace(survey, unusable=survey.unusable | damaged)
    return Photos(renamed_sets, usable, survey, list(indexed.values()))


def check_crops(name: str, rows: pl.DataFrame, photos: Mapping[str, Photo]) -> list[str]:
    """Refuses a crop with nothing in it, and warns of those that reach outside their photos."""
    crops = rows.filter(pl.col("view") != MIRRORED).select("photo", "view").unique().sort(pl.all())
    names = crops["photo"].unique().to_list()
    sizes = dict(zip(names, in_threads(lambda own: _size(photos[own]), names), strict=True))
    mend = "Check that the photos have the size that the crops were made for."
    reaching = 0
    for photo, view in crops.rows():
        (left, top, right, bottom), (width, height) = box_of(view), sizes[photo]
        if left >= width or top >= height or right <= 0 or bottom <= 0:
            raise InputError(
                f"{name}: the crop from ({left}, {top}) to ({right}, {bottom}) is outside "
                f'"{photo}", which is {width} by {height}. {mend}'
            )
        reaching += max(-left, -top, right - width, bottom - height) > _SLACK
    warning = (
        f"{reaching:,} crops of {name} reach outside their photos, and are black there. {mend}"
    )
    return [warning] if reaching else []


def _files(own: Requested, names: set[str], folders: PhotoFolders) -> dict[str, Path]:
    beside = photo_folders(own.file) if own.file else []
    found = folders.find(names, beside)
    if suffix := own.contents.other_suffix:
        others = {PurePosixPath(n).with_suffix(suffix).as_posix(): n for n in names - set(found)}
        found |= {others[name]: path for name, path in folders.find(others, beside).items()}
    return found


def _renamed(own: Requested, new: Mapping[str, str]) -> Requested:
    if not new:
        return own
    contents = replace(
        own.contents,
        rows=own.contents.rows.with_columns(pl.col("photo").replace(new)),
        scenes={new.get(name, name): scene for name, scene in own.contents.scenes.items()},
        aspects={new.get(name, name): aspect for name, aspect in own.contents.aspects.items()},
    )
    return replace(own, contents=contents)


def _damaged(photos: Mapping[str, Photo]) -> dict[str, str]:
    stored = {name: own.stored for name, own in photos.items() if isinstance(own, PhotoBytes)}
    found = zip(stored, in_threads(inspect_photo, stored.values()), strict=True)
    return {name: inspection.problem for name, inspection in found if inspection.problem}


def _frame(path: Path) -> Photo:
    with reading(path, "a frame of a video"):
        array = np.load(path, mmap_mode="r")
        if array.dtype != np.uint8 or array.shape[2:] != (3,):
            raise ValueError(f"it has {array.dtype} in the shape {array.shape}")
    return VideoFrame(path, file_digest(path))


def _size(photo: Photo) -> tuple[int, int]:
    if isinstance(photo, PhotoFile):
        return upright_size(photo.path)
    return upright_size(photo.stored) if isinstance(photo, PhotoBytes) else photo.open().size
