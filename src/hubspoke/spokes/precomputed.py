"""Vectors in a file: `NAME.npy`, with the name of each row on a line of `NAME.names.txt`."""

import abc
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.images.names import endings, file_name, is_of_coco, photo_key
from hubspoke.data.images.photo import Crop, Photo, PhotoFile, uncropped
from hubspoke.data.lists import read_lines
from hubspoke.data.reading import reading
from hubspoke.errors import InputError
from hubspoke.files import atomic, digest, write_listing, write_text
from hubspoke.spokes.watched import WatchedFiles

Input = TypeVar("Input")
_SAME = 0.01
_PART = 2048


def names_file(path: Path) -> Path:
    return path.with_suffix(".names.txt")


def load_vectors(path: Path) -> NDArray[np.generic]:
    """An (items, dims) array of numbers. It is mapped and never unpickled, so it runs no code."""
    with reading(path, "a .npy file of numbers", limit=None):
        vectors = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {vectors.dtype} in the shape {vectors.shape}. "
            "Save numbers, with a row for each item."
        )
    return vectors


def save_vectors(path: Path, vectors: NDArray[np.float32], names: Sequence[str]) -> None:
    write_text(names_file(path), "".join(f"{name}\n" for name in names))
    with atomic(path) as file:
        np.save(file, vectors)


def box_suffix(photo: Photo) -> str:
    if not isinstance(photo, Crop):
        return ""
    return "#" + ",".join(f"{abs(edge):.6f}" for edge in photo.edges)


def _alone(path: Path) -> list[Path]:
    return [path] if path.is_file() else []


class _Precomputed(abc.ABC, Generic[Input]):
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, WatchedFiles(path, _alone)
        with self._file.unchanged():
            names = self._read_names()
        weights = digest(self._file.digests[path], names)
        self.identity = {"model": path.name, "weights": weights, "precision": "float32"}

    def _read_names(self) -> list[str]:
        path = self._path
        rows, names = len(load_vectors(path)), read_lines(names_file(path))
        if len(names) != rows:
            raise InputError(
                f"{path} has {rows:,} rows, and {names_file(path).name} has "
                f"{len(names):,} lines. Give each row one line."
            )
        self._rows = {self._key(name): row for row, name in enumerate(names)}
        if len(self._rows) < rows:
            self._require_equal_repeats(names)
        return names

    def _key(self, name: str) -> str:
        return " ".join(name.split())

    def _require_equal_repeats(self, names: Sequence[str]) -> None:
        """Raises `InputError` if a name has two vectors that differ by more than rounding."""
        vectors = load_vectors(self._path)
        for row, name in enumerate(names):
            if (last := self._rows[self._key(name)]) != row:
                vector, other = vectors[[row, last]].astype(np.float64)
                if np.linalg.norm(vector - other) > _SAME * np.linalg.norm(vector):
                    raise InputError(
                        f'{names_file(self._path)}, lines {row + 1} and {last + 1}: "{name}" has '
                        "two different vectors. Give each input one, and each photo its folder."
                    )

    def require(self, inputs: Sequence[Input]) -> list[int]:
        """Returns each input's row, or raises `InputError` with a list of those that have none."""
        names = self._names(inputs)
        if missing := [name for name in names if name not in self._rows]:
            listing = write_listing(missing)
            raise InputError(
                f'{self._path} has no vector for {len(missing):,} inputs, such as "{missing[0]}". '
                f"They are listed in {listing}. Add a row for each."
            )
        return [self._rows[name] for name in names]

    def encode(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        rows = self.require(inputs)
        with self._file.unchanged():
            vectors = np.empty((len(rows), load_vectors(self._path).shape[1]), np.float32)
            # Each part maps the file anew, or its pages would stay in memory beside their copy.
            for start in range(0, len(rows), _PART):
                part = slice(start, start + _PART)
                vectors[part] = load_vectors(self._path)[rows[part]]
        return vectors

    @abc.abstractmethod
    def _names(self, inputs: Sequence[Input]) -> list[str]: ...


class PrecomputedTexts(_Precomputed[str]):
    """Stored vectors of texts. A row's name is its text."""

    def _names(self, inputs: Sequence[str]) -> list[str]:
        return [self._key(text) for text in inputs]


class PrecomputedImages(_Precomputed[Photo]):
    """A row's name is the end of a photo's path, and for a box then #left,top,right,bottom."""

    def _names(self, inputs: Sequence[Photo]) -> list[str]:
        names, owners = [self._name(photo) for photo in inputs], dict[str, PhotoFile]()
        for name, file in zip(names, map(_file, inputs), strict=True):
            if name in self._rows and owners.setdefault(name, file).checksum != file.checksum:
                raise InputError(
                    f'{names_file(self._path)}: "{name}" could be {owners[name].path} or '
                    f"{file.path}. Give each a row, and name it with its folder."
                )
        return names

    def _key(self, name: str) -> str:
        photo, mark, edges = name.rpartition("#")
        return photo_key(photo) + mark + edges if edges.count(",") == 3 else photo_key(name)

    def _name(self, photo: Photo) -> str:
        """The longest ending of its path that has a row, or else the name that its row needs."""
        path, box = _file(photo).path.absolute(), box_suffix(photo)
        names = [ending + box for ending in endings(photo_key(str(path)))]
        if found := next((name for name in names if name in self._rows), None):
            return found
        # COCO's editions have one photo in different folders.
        others = self._by_file_name.get(names[-1], []) if is_of_coco(path) else []
        return others[0] if len(others) == 1 else names[-1]

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._rows:
            found.setdefault(file_name(name), []).append(name)
        return found


def _file(photo: Photo) -> PhotoFile:
    if not isinstance(file := uncropped(photo), PhotoFile):
        raise InputError(
            "Stored vectors stand only for photos that are files, not for drawn, embedded or "
            "cropped ones. Audit the hub on a table of files, or train it on spokes that encode."
        )
    return file
