"""The feature store: each distinct input is encoded once, for all studies."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError
from hubspoke.files import cache_dir
from hubspoke.progress import progress
from hubspoke.cache.keys import output_key
from hubspoke.cache.shards import Shards
from hubspoke.cache.spoke import Spoke
from hubspoke.cache.spoke import described
from hubspoke.cache.spoke import in_batches

Input = TypeVar("Input")
_VERSION = 2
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

    @cached_property
    def key(self) -> str:
        """Identifies how its vectors are made. It is kept, so that a worker has the same."""
        return output_key(self.spoke.identity, "features", _VERSION)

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
                self._require_width(parts[-1], parts[0].shape[1])
                advance(len(names))
        return np.concatenate(parts)

    def _encode(self, inputs: list[Input]) -> NDArray[np.float32]:
        vectors = self.spoke.encode(inputs)
        if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
            more = f", and for {len(bad) - 1:,} more" if len(bad) > 1 else ""
            raise InputError(
                f"{self.spoke.identity['model']} gave NaN or infinity for "
                f"{described(inputs[bad[0]])}{more}. Check that input and the model's weights."
            )
        return vectors

    def _require_width(self, vectors: NDArray[np.floating], width: int | None) -> None:
        if width in (None, vectors.shape[1]):
            return
        identity, mend = self.spoke.identity, "It must give as many for each input."
        if "revision" in identity:
            mend = f'If it has changed, change its revision, which is "{identity["revision"]}".'
        raise InputError(
            f"{identity['model']} gave {vectors.shape[1]:,} numbers for an input, where it gave "
            f"{width:,} before. {mend}"
        )


class FeatureStore(Store[Input]):
    """One spoke's vectors, in shards that hold each input's digest beside its vector."""

    def __init__(
        self, spoke: Spoke[Input], *, split: Split[Input] = in_order, has_one_width: bool = False
    ) -> None:
        """If it `has_one_width`, vectors of another width than the stored ones are refused."""
        super().__init__(spoke, split=split)
        self._shards = Shards(cache_dir() / "features" / self.key)
        self._has_one_width = has_one_width
        self._width: int | None = None

    def missing(self, digests: Mapping[str, Input]) -> list[str]:
        names, is_missing = list(digests), np.ones(len(digests), bool)
        for _, _, places in self._shards.find(names):
            is_missing[places] = False
        return list(itertools.compress(names, is_missing))

    def vectors(self, inputs: Mapping[str, Input], *, description: str) -> NDArray[np.float32]:
        """Inputs that are not stored are encoded, in their order."""
        for _ in range(2):  # A shard may turn out to be damaged only when it is read.
            self.complete(inputs, description=description)
            if (matrix := self._stored(list(inputs))) is not None:
                return matrix
        raise InputError(f"{self._shards.folder} was emptied during the run. Run it again.")

    def _stored(self, names: list[str]) -> NDArray[Any] | None:
        matrix, count = None, 0
        for path, rows, places in self._shards.find(names):
            if (stored := self._shards.read(path)) is None:
                continue
            if matrix is None:
                matrix = np.zeros((len(names), stored.shape[1]), stored.dtype)
            self._require_width(stored, matrix.shape[1])
            if stored.itemsize > matrix.itemsize:
                matrix = matrix.astype(stored.dtype)
            matrix[places] = stored[rows]
            count += len(places)
        return matrix if count == len(names) else None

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
        vectors = self._encode(list(shard.values()))
        if self._has_one_width:
            self._width = self._width or self._shards.width()
            self._require_width(vectors, self._width)
        self._shards.write(list(shard), vectors)


@dataclass(frozen=True)
class Work(Generic[Input]):
    """Inputs, by digest, that a model will ask a store for."""

    store: Store[Input]
    inputs: Mapping[str, Input]
    description: str
