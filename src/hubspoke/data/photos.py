"""Finds the file of each photo that an annotation names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from hubspoke.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
_COCO_NAME = re.compile(r"(?:COCO_(?:train|val|test)201[45]_)?(\d{12})\.jpg", re.IGNORECASE)


def photo_key(name: str) -> str:
    """The name by which data sets agree on a photo.

    COCO's 2014 and 2017 names for one photo give the same key. Any other name is kept.
    """
    path = PurePosixPath(name.strip().replace("\\", "/"))
    if coco := _COCO_NAME.fullmatch(path.name):
        return coco_key(int(coco[1]))
    return path.as_posix()


def coco_key(image_id: int) -> str:
    return f"{image_id:012d}.jpg"


class PhotoFolders:
    """The photos under some folders, at any depth."""

    def __init__(self, folders: Sequence[Path], setting: str = "data.images") -> None:
        self._folders, self._setting = folders, setting
        self._named: dict[str, list[Path]] = {}
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder. Correct it in {setting}.")
            for parent, children, names in os.walk(folder, followlinks=True):
                children.sort()
                for name in sorted(names):
                    if os.path.splitext(name)[1].lower() in SUFFIXES:
                        self._named.setdefault(photo_key(name), []).append(Path(parent, name))

    def __iter__(self) -> Iterator[Path]:
        """Every photo, but no hidden file."""
        paths = (path for named in self._named.values() for path in named)
        return iter(sorted(path for path in paths if not path.name.startswith(".")))

    def find(self, photo: str) -> Path | None:
        """The file whose path ends with the photo's key."""
        name = PurePosixPath(photo).name
        paths = self._named.get(name, [])
        if paths and _COCO_NAME.fullmatch(name):
            return paths[0]
        exact = [path for path in paths if any(path == root / photo for root in self._folders)]
        ending = [path for path in paths if path.as_posix().endswith(f"/{photo}")]
        found = sorted(set(exact or ending))
        if len(found) > 1:
            raise InputError(
                f'Photo "{photo}" could be {found[0]} or {found[1]}. '
                f"Name it with its folder, or list only one of the folders in {self._setting}."
            )
        return found[0] if found else None

    def locate(self, photos: Iterable[str], *, named_in: str) -> dict[str, Path]:
        """The file of every photo, or an error that counts the missing ones."""
        found = {photo: self.find(photo) for photo in sorted(set(photos))}
        if missing := [photo for photo, path in found.items() if path is None]:
            more = f" ({len(missing) - 1} more are missing)" if len(missing) > 1 else ""
            raise InputError(
                f'{named_in}: photo "{missing[0]}" is not under '
                f"{', '.join(map(str, self._folders))}{more}. "
                f"Add the photos, or add their folder to {self._setting}."
            )
        return {photo: path for photo, path in found.items() if path is not None}
