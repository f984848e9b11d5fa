"""Finds the file of each photo that an annotation names. docs/data.md has the rule."""

import filecmp
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from hubspoke.data.images.label_studio import as_uploaded, is_in_project, upload_parts
from hubspoke.data.images.names import (
    COCO_2014_NAME,
    COCO_2017_NAME,
    COCO_FOLDER,
    SUFFIXES,
    coco_key,
    endings,
    file_name,
    is_of_coco,
    photo_key,
)
from hubspoke.data.reading import is_in_litter
from hubspoke.errors import InputError
from hubspoke.litter import is_litter


class PhotoFolders:
    """The photos under some folders, at any depth. Litter is found only by its whole name.

    Attributes:
        passed_over: their other files.
        warnings: what had to be assumed, to find the names so far.
    """

    def __init__(
        self, folders: Sequence[Path], setting: str = "data.images", *, also: Sequence[str] = ()
    ) -> None:
        """Files with the suffixes in `also` count as photos too."""
        self._roots, self.setting = folders, setting
        self.passed_over: list[Path] = []
        self.warnings: list[str] = []
        self._suffixes = (*SUFFIXES, *also)
        self._named: dict[str, list[Path]] = {}
        self._endings: dict[str, dict[str, list[Path]]] = {}
        self._inner: set[str] = set()
        self._with_photos: set[str] = set()
        for root in folders:
            if not root.is_dir():
                raise InputError(f"{root} is not a folder. Correct it in {setting}.")
            for folder, names in _walk(root):
                self._add(folder, names)
        self._inner_names = set(map(file_name, self._inner))

    def __str__(self) -> str:
        return ", ".join(map(str, self._roots))

    def __iter__(self) -> Iterator[Path]:
        """Every photo that is no litter."""
        paths = (path for named in self._named.values() for path in named)
        return iter(sorted(path for path in paths if not is_litter(path)))

    def find(self, names: Collection[str], beside: Sequence[Path] = ()) -> dict[str, Path]:
        """The file of each name that has one. The names are from one source, in a folder `beside`.

        Raises:
            InputError: a name could mean two photos.
        """
        found = {
            name: self._only(name, paths) for name, paths in self.matches(names, beside).items()
        }
        claims = Counter(found.values())
        return {
            name: path
            for name, path in found.items()
            if claims[path] == 1 or not self._is_another_photo(name, path)
        }

    def matches(self, names: Collection[str], beside: Sequence[Path] = ()) -> dict[str, list[Path]]:
        """Every file that each name could mean."""
        found = {name: self._at(name, beside) or self._ending_in(name, beside) for name in names}
        if homes := self._homes(found, beside):
            # Where folders share their names, another one's namesake is no stand-in for a photo.
            found = {
                name: [p for p in paths if "/" in name or _key(p.parent) in homes]
                for name, paths in found.items()
            }
        lost = [name for name, paths in found.items() if not paths and "/" in name]
        for root in self._roots if lost else ():
            for name, paths in self._moved_to(root, lost, among=names).items():
                found[name] = [*found[name], *paths]
        namesakes = Counter(map(file_name, names))
        for name in lost:
            if not found[name] and namesakes[file_name(name)] == 1:
                found[name] = self._in_coco(name) or self._in_export(name)
        if not any(paths and upload_parts(name) for name, paths in found.items()):
            found |= self._before_upload([name for name in names if not found[name]])
        return {name: paths for name, paths in found.items() if paths}

    def why_missing(self, name: str) -> str:
        """What is there in its place, if anything is."""
        if namesakes := self._named.get(file_name(name).lower()):
            return f" {namesakes[0]} has its name, but is in another folder."
        suffix = os.path.splitext(name)[1].lower()
        if re.fullmatch(r"\.[a-z][a-z\d]{2,3}", suffix) and suffix not in self._suffixes:
            return f" hubspoke reads no {suffix} files: save them as JPEG or PNG."
        return ""

    def _add(self, folder: Path, names: list[str]) -> None:
        self._inner.add(place := _key(folder).lower())
        for name in sorted(names):
            path, is_photo = folder / name, os.path.splitext(name)[1].lower() in self._suffixes
            if is_photo:
                self._named.setdefault(photo_key(name).lower(), []).append(path)
            if is_litter(path):
                continue
            if is_photo:
                self._with_photos.add(place)
            else:
                self.passed_over.append(path)

    def _at(self, name: str, beside: Sequence[Path]) -> list[Path]:
        """The file of a name that is absolute, starts with `..`, or has a hidden folder."""
        folder = name.rpartition("/")[0]
        if not (os.path.isabs(name) or name.startswith("../") or is_in_litter(folder)):
            return []
        for bases in (beside, self._roots):
            paths = dict.fromkeys(Path(os.path.abspath(base / name)) for base in bases)
            if found := list(filter(os.path.isfile, paths)):
                return list(found)
        return []

    def _ending_in(self, name: str, beside: Sequence[Path]) -> list[Path]:
        """The files whose paths end with the name, narrowed to the closest."""
        spellings = [name]
        if os.path.splitext(name)[1].lower() not in self._suffixes:
            spellings = [name + suffix for suffix in self._suffixes]
            spellings += [coco_key(int(name))] if name.isdecimal() else []
        paths = [path for form in dict.fromkeys(spellings) for path in self._ended_by(form)]
        for bases in (self._roots, beside) if len(paths) > 1 else ():
            exact = {_key(base / form).lower() for base in bases for form in spellings}
            paths = [path for path in paths if _key(path).lower() in exact] or paths
        if len(paths) > 1:
            in_its_case = [path for path in paths if f"/{_key(path)}".endswith(f"/{name}")]
            return in_its_case or paths
        return paths

    def _ended_by(self, name: str) -> list[Path]:
        """The files whose paths end with the name, in any case. Namesakes get an index."""
        last = file_name(name := name.lower())
        namesakes = self._named.get(last, [])
        if name == last or not namesakes:
            return namesakes
        index = self._endings.get(last)
        if index is None:
            index = {}
            for path in namesakes:
                for ending in endings(_key(path).lower()):
                    index.setdefault(ending, []).append(path)
            if len(namesakes) > 1:
                self._endings[last] = index
        return index.get(name, [])

    def _homes(self, found: Mapping[str, list[Path]], beside: Sequence[Path]) -> set[str]:
        """The folders beside a source, if one had to settle which of several namesakes it means."""
        homes, roots = set(map(_key, beside)), set(map(_key, self._roots))
        settled = (
            paths[0] for name, paths in found.items() if paths and len(self._ended_by(name)) > 1
        )
        return homes if any(_key(path.parent) in homes - roots for path in settled) else set()

    def _moved_to(
        self, root: Path, names: Sequence[str], *, among: Collection[str]
    ) -> dict[str, list[Path]]:
        """Finds names that start with where the root once was, as on another machine.

        Only one place can stand for a root, so photos of two folders never merge.
        """
        place = _key(root).lower()

        def origin_of(folder: str) -> str:
            inside = (end for end in endings(folder) if f"{place}/{end}".lower() in self._inner)
            return folder.removesuffix(next(inside, "")).rstrip("/")

        origins = {at: origin_of(at) for at in {name.rpartition("/")[0] for name in among}}
        fits = {start: _shared_folders(start, place) for start in origins.values() if start}
        best = max(fits.values(), default=0)
        closest = [start for start in fits if fits[start] == best]
        if len(closest) != 1 or self._is_another_folder(origin := closest[0], root):
            return {}
        found = {}
        for name in names:
            if origins[name.rpartition("/")[0]] == origin:
                wanted = _key(root) + name.removeprefix(origin)
                if paths := self._ending_in(wanted, ()):
                    found[name] = paths
        if found and not best:
            self.warnings.append(
                f'The photos under "{origin}", such as "{min(found)}", were taken from {root}.'
            )
        return found

    def _is_another_folder(self, origin: str, root: Path) -> bool:
        """Whether a name's start fits a folder here, in or near the root, better than the root."""
        place = Path(os.path.abspath(root))
        for ending in endings(origin.lower()):
            if near := [folder for above in place.parents for folder in _folders_at(above, ending)]:
                return place not in near
        last = file_name(origin).lower()
        return last != place.name.lower() and last in self._inner_names

    def _in_coco(self, name: str) -> list[Path]:
        """The files with a name's COCO id, which COCO's editions keep in different folders."""
        *_, folder, last = name.lower().split("/")
        if not COCO_2017_NAME.fullmatch(last) or folder in self._inner_names:
            return []
        return [p for p in self._named.get(last, []) if COCO_FOLDER.match(folder) or is_of_coco(p)]

    def _in_export(self, name: str) -> list[Path]:
        """The files of a name whose folder is a Label Studio project, which exports leave off."""
        paths = self._named.get(file_name(name).lower(), []) if is_in_project(name) else []
        return [path for path in paths if not path.parent.name.isdecimal()]

    def _before_upload(self, names: Sequence[str]) -> dict[str, list[Path]]:
        """The files that were uploaded to Label Studio, where its renamed copies are not here."""
        uploads = {name: parts for name in names if (parts := upload_parts(name))}
        # Eight digits with no letter among them may be a date.
        if all(prefix.isdecimal() for prefix, _ in uploads.values()):
            return {}
        files: dict[str, list[Path]] = {}
        for path in self:
            files.setdefault(as_uploaded(path.name), []).append(path)
        originals = {name: as_uploaded(original) for name, (_, original) in uploads.items()}
        uses = Counter(originals.values())
        found = {n: files[old] for n, old in originals.items() if uses[old] == 1 and old in files}
        if found:
            self.warnings.append(
                f'{len(found):,} photos, such as "{file_name(min(found))}", were taken from the '
                "files with the names that they had before Label Studio's upload."
            )
        return found

    def _only(self, name: str, paths: list[Path]) -> Path:
        first, *rest = paths
        other = next((path for path in rest if not filecmp.cmp(first, path, shallow=False)), None)
        editions = {bool(COCO_2014_NAME.fullmatch(path.name)) for path in paths if is_of_coco(path)}
        if other and len(editions) < len(paths):
            raise InputError(
                f'Photo "{name}" could be {first} or {other}. '
                f"Name it with its folder, or list only one of the folders in {self.setting}."
            )
        return first

    def _is_another_photo(self, name: str, path: Path) -> bool:
        """Whether a name that shares its file with another more likely means a missing photo."""
        if file_name(name) != file_name(key := _key(path)):
            return os.path.splitext(name)[1].lower() in self._suffixes
        meant = [_key(root / name).rpartition("/")[0].lower() for root in self._roots]
        return key.rpartition("/")[0].lower() not in meant and not self._with_photos.isdisjoint(
            meant
        )


def _key(path: Path) -> str:
    folder, name = os.path.split(os.path.abspath(path))
    return f"{unicodedata.normalize('NFC', Path(folder).as_posix()).rstrip('/')}/{photo_key(name)}"


def _shared_folders(a: str, b: str) -> int:
    """How many folders two paths have in common at their ends."""
    return len(set(endings(a.lower())) & set(endings(b.lower())))


def _folders_at(above: Path, ending: str) -> list[Path]:
    """The folders with this path below another, whatever their case."""
    found = [above]
    for part in ending.split("/"):
        children = (at / name for at in found for name in next(os.walk(at), ("", [], []))[1])
        found = [child for child in children if child.name.lower() == part]
    return found


def _walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that is no litter, with its files. Links are followed, unless they loop."""
    if (real := os.path.realpath(folder)) in above:
        return
    _, children, names = next(os.walk(folder), (folder, [], []))
    yield folder, names
    for child in sorted(children):
        if not is_litter(folder / child):
            yield from _walk(folder / child, above | {real})
