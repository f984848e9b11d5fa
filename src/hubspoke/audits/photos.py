"""Finds and tries the photos of an audit's sets, wherever each is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from hubspoke.audits.requested import Requested
from hubspoke.data.decoding import inspect_photo, upright_size
from hubspoke.data.photo import MIRRORED, Photo, PhotoBytes, PhotoFile, VideoFrame, box_of
from hubspoke.data.photos import PhotoFolders
from hubspoke.data.reading import reading
from hubspoke.errors import InputError
from hubspoke.evaluation.survey import Survey, decode_photos, find_files, refusal
from hubspoke.files import file_digest
from hubspoke.threads import in_threads

# Boxes in published sets overshoot their photos by a pixel or two.
_SLACK = 5


@dataclass(frozen=True)
class Photos:
    usable: dict[str, Photo]
    survey: Survey


def find_photos(sets: Sequence[Requested], images: Sequence[Path], *, skip_missing: bool) -> Photos:
    """With no `images`, photos are looked for beside the sets' files."""
    named = {own.name: set(own.contents.rows["photo"]) for own in sets}
    given = {n: photo for own in sets for n, photo in own.given.items() if n in named[own.name]}
    wanted = {name: photos - set(given) for name, photos in named.items()}
    beside = [own.folder or Path() for own in sets if wanted[own.name]]
    folders = PhotoFolders(images or list(dict.fromkeys(beside)), "--images", also=(".npy",))
    renamed = _under_other_suffixes(sets, folders)
    wanted = {name: photos - set(renamed) for name, photos in wanted.items()}
    paths, missing = find_files(folders, wanted, skip_missing=skip_missing)
    paths |= renamed
    paths |= {name: path for name, path in given.items() if isinstance(path, Path)}
    held = {name: photo for name, photo in given.items() if not isinstance(photo, Path)}
    held |= {name: _frame(paths.pop(name)) for name in list(paths) if paths[name].suffix == ".npy"}

    survey = decode_photos(paths, missing, skip_missing=skip_missing)
    damaged = _damaged(held)
    if damaged and not skip_missing:
        raise refusal(list(damaged.values()), "damaged", "Replace them", can_skip=True)
    aspects = {photo: aspect for own in sets for photo, aspect in own.contents.aspects.items()}
    # A photo whose boxes have the shape of its stored pixels is used as it is stored.
    as_stored = [p for p, own in survey.turned.items() if (own - 1) * (aspects.get(p, 1) - 1) > 0]
    usable = {name: photo for name, photo in held.items() if name not in damaged}
    usable |= survey.files(as_stored=as_stored)
    return Photos(usable, replace(survey, unusable=survey.unusable | damaged))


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


def _under_other_suffixes(sets: Sequence[Requested], folders: PhotoFolders) -> dict[str, Path]:
    return {
        photo: path
        for own in sets
        if (suffix := own.contents.other_suffix)
        for photo in set(own.contents.rows["photo"])
        if not folders.find(photo)
        if (path := folders.find(PurePosixPath(photo).with_suffix(suffix).as_posix()))
    }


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
