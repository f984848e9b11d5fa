"""The feature store: each distinct input is encoded once, for all studies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hubspoke.errors import InputError
from hubspoke.files import cache_dir, digest, write_bytes
from hubspoke.progress import progress
from hubspoke.spokes.spoke import Spoke, in_batches

Input = TypeVar("Input")
_VERSION = 1
_SHARD = 512
Split = Callable[[Mapping[str, Input]], Iterable[list[str]]]
"""Deals the digests of inputs into shards."""


def in_order(inputs: Mapping[str, object]) -> Iterator[list[str]]:
    return in_batches(inputs, _SHARD)


class Store(Generic[Input]):
    """A spoke's vectors, kept nowhere: for a spoke that is a file already, or has no revision."""

    def __init__(self, spoke: Spoke[Input], *, split: Split[Input] | None = None) -> None:
        """With no `split`, it encodes all at once, and shows no progress."""
        self.spoke, self._split = spoke, split

    @property
    def key(self) -> str:
        """Identifies how its vectors are made."""
        return digest("features", _VERSION, self.spoke.identity)

    def missing(self, digests: Mapping[str, Input]) -> list[str]:
        """The digests that have no vector yet."""
        return list(digests)

    def vectors(self, inputs: Mapping[str, Input], *, description: str) -> NDArray[np.float32]:
        """(inputs, dims) for inputs keyed by digest."""
        if self._split is None:
            return self._encode(list(inputs.values()))
        parts = []
        with progress(description, len(inputs)) as advance:
            for names in self._split(inputs):
                parts.append(self._encode([inputs[name] for name in names]))
                advance(len(names))
        return np.concatenate(parts)

    def _encode(self, inputs: list[Input]) -> NDArray[np.float32]:
        vectors = self.spoke.encode(inputs)
        if not np.isfinite(vectors).all():
            raise InputError(
                f"{self.spoke.identity['model']} gave NaN or infinity. "
                "Check its weights, or choose another model."
            )
        return vectors


class FeatureStore(Store[Input]):
    """One spoke's vectors, in shards that hold each input's digest beside its vector."""

    def __init__(self, spoke: Spoke[Input], *, split: Split[Input] = in_order) -> None:
        super().__init__(spoke, split=split)
        self._folder = cache_dir() / "features" / self.key

    def missing(self, digests: Mapping[str, Input]) -> list[str]:
        stored = {name for _, names in self._shards() for name in names}
        return [name for name in digests if name not in stored]

    def vectors(self, inputs: Mapping[str, Input], *, description: str) -> NDArray[np.float32]:
        """Inputs that are not stored are encoded, in their order."""
        self.complete(inputs, description=description)
        rows = {name: row for row, name in enumerate(inputs)}
        matrix = None
        for path, names in self._shards():
            if wanted := [(i, rows.pop(name)) for i, name in enumerate(names) if name in rows]:
                with safe_open(path, "np") as file:
                    stored = file.get_tensor("vectors")
                if matrix is None:
                    matrix = np.empty((len(inputs), stored.shape[1]), stored.dtype)
                source, target = np.array(wanted).T
                matrix[target] = stored[source]
        if matrix is None or rows:
            raise InputError(f"{self._folder} was emptied during the run. Run it again.")
        return matrix

    def complete(self, inputs: Mapping[str, Input], *, description: str) -> None:
        if shards := self.missing_shards(inputs):
            with progress(description, sum(map(len, shards))) as advance:
                for shard in shards:
                    self.fill(shard)
                    advance(len(shard))

    def missing_shards(self, inputs: Mapping[str, Input]) -> list[dict[str, Input]]:
        """The inputs that have no vector yet, in parts that any process can `fill`."""
        assert self._split is not None
        parts = self._split({name: inputs[name] for name in self.missing(inputs)})
        return [{name: inputs[name] for name in names} for names in parts]

    def fill(self, shard: Mapping[str, Input]) -> None:
        digests = np.frombuffer(bytes.fromhex("".join(shard)), np.uint8).reshape(len(shard), -1)
        vectors = np.ascontiguousarray(self._encode(list(shard.values())))
        content = save({"digests": digests, "vectors": vectors})
        write_bytes(self._folder / f"{digest(list(shard))}.safetensors", content)

    def _shards(self) -> Iterator[tuple[Path, list[str]]]:
        for path in sorted(self._folder.glob("*.safetensors")):
            try:
                with safe_open(path, "np") as shard:
                    names = [row.tobytes().hex() for row in shard.get_tensor("digests")]
            except (SafetensorError, FileNotFoundError):
                continue  # A truncated shard's inputs count as missing, and are encoded again.
            yield path, names


@dataclass(frozen=True)
class Work(Generic[Input]):
    """Inputs, by digest, that a model will ask a store for."""

    store: Store[Input]
    inputs: Mapping[str, Input]
    description: str
