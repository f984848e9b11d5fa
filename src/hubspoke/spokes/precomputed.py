"""Vectors in a file: `NAME.npy`, with the name of each row on a line of `NAME.names.txt`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.lists import read_lines
from hubspoke.data.photo import Crop, Photo, PhotoFile, uncropped
from hubspoke.data.photos import photo_key
from hubspoke.data.reading import reading
from hubspoke.errors import InputError
from hubspoke.files import atomic, digest, file_digest, write_listing, write_text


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


class _Precomputed:
    def __init__(self, path: Path) -> None:
        self._path, rows = path, len(load_vectors(path))
        names = read_lines(names_file(path))
        if len(names) != rows:
            raise InputError(
                f"{path} has {rows:,} rows, and {names_file(path).name} has "
                f"{len(names):,} lines. Give each row one line."
            )
        self._rows = {self._key(name): row for row, name in enumerate(names)}
        weights = digest(file_digest(path), names)
        self.identity = {"model": path.name, "weights": weights, "precision": "float32"}

    def _key(self, name: str) -> str:
        return " ".join(name.split())

    def _gather(self, names: Sequence[str]) -> NDArray[np.float32]:
        if missing := [name for name in names if name not in self._rows]:
            listing = write_listing(missing)
            raise InputError(
                f'{self._path} has no vector for {len(missing):,} inputs, such as "{missing[0]}". '
                f"They are listed in {listing}. Add a row for each."
            )
        # The file is mapped only for now, or its pages would stay in memory beside their copy.
        vectors = load_vectors(self._path)[[self._rows[name] for name in names]]
        return vectors.astype(np.float32, copy=False)


class PrecomputedTexts(_Precomputed):
    """A row's name is its text."""

    def encode(self, inputs: Sequence[str]) -> NDArray[np.float32]:
        return self._gather([self._key(text) for text in inputs])


class PrecomputedImages(_Precomputed):
    """A row's name is the end of a photo's path, and for a box then #left,top,right,bottom."""

    def encode(self, inputs: Sequence[Photo]) -> NDArray[np.float32]:
        return self._gather([self._name(photo) for photo in inputs])

    def _key(self, name: str) -> str:
        photo, mark, edges = name.rpartition("#")
        return photo_key(photo) + mark + edges if edges.count(",") == 3 else photo_key(name)

    def _name(self, photo: Photo) -> str:
        """The longest ending of the path that has a row, or else the file's name."""
        file = uncropped(photo)
        assert isinstance(file, PhotoFile)
        parts, box = file.path.parts, box_suffix(photo)
        endings = [photo_key("/".join(parts[start:])) + box for start in range(1, len(parts))]
        endings = [photo_key(str(file.path)) + box, *endings]
        return next((name for name in endings if name in self._rows), endings[-1])
