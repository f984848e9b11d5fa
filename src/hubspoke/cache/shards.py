"""A folder of shards, each with some inputs' digests beside their vectors, and its index."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from hubspoke.errors import InputError
from hubspoke.files import digest, write_bytes
from hubspoke.measures.spaces import Integers

INDEX = "index"
_MOST_OUTSIDE_THE_INDEX = 32
_Digests = NDArray[np.uint8]


class Shards:
    """A store's files. An index lists each shard's inputs, so a lookup need not open them all.

    A shard is named for its inputs, so an entry of the index is right as long as a file of that
    name and size exists. Any process may therefore replace the index, and it may lag or be lost.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, names: Sequence[str], vectors: NDArray[np.floating]) -> None:
        content = save({"digests": _as_bytes(names), "vectors": np.ascontiguousarray(vectors)})
        write_bytes(self.folder / f"{digest(list(names))}.safetensors", content)

    def find(self, names: Sequence[str]) -> Iterator[tuple[Path, Integers, Integers]]:
        """Each shard that has some of the digests, their rows in it, and their places in `names`.

        A digest that two shards have is given once.
        """
        if not names or not (shards := self._listed()):
            return
        wanted = _as_strings(_as_bytes(names))
        stored = np.concatenate([_as_strings(digests) for digests in shards.values()])
        order = np.argsort(stored, kind="stable")
        rows = order[np.searchsorted(stored[order], wanted).clip(max=len(stored) - 1)]
        places = np.flatnonzero(stored[rows] == wanted)
        places = places[np.argsort(rows[places])]
        starts = np.cumsum([0, *map(len, shards.values())])
        parts = np.split(places, np.searchsorted(rows[places], starts[1:-1]))
        for entry, start, part in zip(shards, starts, parts, strict=False):
            if len(part):
                yield self.folder / entry.partition(" ")[0], rows[part] - start, part

    def read(self, path: Path) -> NDArray[np.floating] | None:
        """A shard's vectors. One that does not open is removed, and then counts as missing."""
        try:
            with safe_open(path, "np") as shard:
                return np.asarray(shard.get_tensor("vectors"))
        except (SafetensorError, FileNotFoundError):
            path.unlink(missing_ok=True)
            return None

    def width(self) -> int | None:
        """The width of one shard's vectors, or None if there is no shard."""
        for path in self.folder.glob("*.safetensors"):
            with suppress(SafetensorError, FileNotFoundError), safe_open(path, "np") as shard:
                return int(shard.get_slice("vectors").get_shape()[1])
        return None

    def _listed(self) -> dict[str, _Digests]:
        """The digests in each shard, by its name and size."""
        indexed, shards = {}, {}
        with suppress(SafetensorError, OSError):
            indexed = load_file(self.folder / INDEX)
        for path in sorted(self.folder.glob("*.safetensors")):
            # A truncated shard's inputs count as missing, and are encoded again.
            with suppress(SafetensorError, FileNotFoundError):
                entry = f"{path.name} {path.stat().st_size}"
                shards[entry] = indexed[entry] if entry in indexed else _digests_in(path)
        if len(shards.keys() - indexed.keys()) > _MOST_OUTSIDE_THE_INDEX:
            with suppress(InputError):  # A cache that takes no files can still be read.
                write_bytes(self.folder / INDEX, save(shards))
        return shards


def _digests_in(path: Path) -> _Digests:
    with safe_open(path, "np") as shard:
        return np.asarray(shard.get_tensor("digests"))


def _as_bytes(names: Sequence[str]) -> _Digests:
    return np.frombuffer(bytes.fromhex("".join(names)), np.uint8).reshape(len(names), -1)


def _as_strings(digests: _Digests) -> NDArray[np.bytes_]:
    return digests.view(f"S{digests.shape[1]}")[:, 0]
