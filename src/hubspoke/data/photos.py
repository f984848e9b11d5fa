"""Finds the file of each photo that an annotation names."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hubspoke.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif"}
_COCO_NAME = re.compile(r"(?:COCO_(?:train|val|test)201[45]_)?(\d{12})\.jpg", re.IGNORECASE)


def photo_key(name: str) -> str:
    """The name by which data sets agree on a photo.

    COCO's 2014 and 2017 names for one photo give the same key. Any other name is kept,
    with its accents in one form, since macOS stores them in another.
    """
    path = PurePosixPath(unicodedata.normalize("NFC", name).strip().replace("\\", "/"))
    if coco := _COCO_NAME.fullmatch(path.name):
        return coco_key(int(coco[1]))
    return path.as_posix()


def coco_key(image_id: int) -> str:
    return f"{image_id:012d}.jpg"


class PhotoFolders:
    """The photos under some folders, at any depth."""

    def __init__(
        self, folders: Sequence[Path], setting: str = "data.images", *, also: Sequence[str] = ()
    ) -> None:
        """Files with the suffixes in `also` count as photos too."""
        self._folders, self.setting = folders, setting
        self._named: dict[str, list[Path]] = {}
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder. Correct it in {setting}.")
            for parent, names in _walk(folder):
                for name in sorted(names):
                    if os.path.splitext(name)[1].lower() in (*SUFFIXES, *also):
                        self._named.setdefault(_folded(photo_key(name)), []).append(
                            Path(parent, name)
                        )

    def __str__(self) -> str:
        return ", ".join(map(str, self._folders))

    def __iter__(self) -> Iterator[Path]:
        """Every photo, but no hidden file."""
        paths = (path for named in self._named.values() for path in named)
        return iter(sorted(path for path in paths if not path.name.startswith(".")))

    def find(self, photo: str) -> Path | None:
        """The file whose path ends with the photo's key, but for the case of its extension."""
        name = PurePosixPath(photo).name
        paths = self._named.get(_folded(name), [])
        if paths and ((name == photo and len(paths) == 1) or _COCO_NAME.fullmatch(name)):
            return paths[0]
        keys = {path: _folded(photo_key(path.absolute().as_posix())) for path in paths}
        ending = [path for path in paths if f"/{keys[path]}".endswith(f"/{_folded(photo)}")]
        ending = [path for path in ending if path.suffix == PurePosixPath(name).suffix] or ending
        wanted = {
            _folded(photo_key((root / photo).absolute().as_posix())) for root in self._folders
        }
        exact = [path for path in ending if keys[path] in wanted]
        found = sorted(set(exact or ending))
        if len(found) > 1:
            raise InputError(
                f'Photo "{photo}" could be {found[0]} or {found[1]}. '
                f"Name it with its folder, or list only one of the folders in {self.setting}."
            )
        return found[0] if found else None


def _walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files. Links are followed, unless back to a folder that they are in."""
    if (real := os.path.realpath(folder)) in above:
        return
    _, children, names = next(os.walk(folder), (folder, [], []))
    yield folder, names
    for child in sorted(children):
        yield from _walk(folder / child, above | {real})


def _folded(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem + suffix.lower()
