"""The store of a model's outputs: each distinct input is encoded once, for all runs."""

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.keys import output_key
from hubspoke.cache.shards import Shards
from hubspoke.cache.spoke import Spoke, described, in_batches
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, require_writable_cache
from hubspoke.progress import progress

Input = TypeVar("Input")
_VERSION = 2
_SHARD, _PART, _MOST_PARTS = 512, 16_384, 64
Split = Callable[[Mapping[str, Input]], Iterable[list[str]]]
"""Groups the digests of inputs into shards."""


def in_order(inputs: Mapping[str, object]) -> Iterator[list[str]]:
    return in_batches(inputs, _SHARD)


class Store(Generic[Input]):
    """A store that keeps nothing, for a spoke whose vectors are in a file already."""

    def __init__(self, spoke: Spoke[Input]) -> None:
        self.spoke = spoke

    @cached_property
    def key(self) -> str:
        """Identifies how the vectors are made. Computed once, so that a Ray worker has the same."""
        return output_key(self.spoke.identity, "features", _VERSION)

    def missing(self, digests: Mapping[str, Input]) -> list[str]:
        """The digests that have no vector yet."""
        return list(digests)

    def vectors(self, inputs: Mapping[str, Input], *, description: str) -> NDArray[np.float32]:
        """(inputs, dims) for inputs keyed by digest."""
        return self._encode(list(inputs.values()))

    def in_parts(
        self, inputs: Mapping[str, Input], *, description: str
    ) -> Iterator[NDArray[np.float32]]:
        """As `vectors`, but never all in memory."""
        # Each part costs a look through the whole index, so their number is bounded.
        parts = list(in_batches(inputs, max(_PART, len(inputs) // _MOST_PARTS)))
        if len(parts) > 1:
            self._make_ready(inputs, description)
        width = None
        for names in parts:
            vectors = self.vectors({name: inputs[name] for name in names}, description=description)
            self._require_width(vectors, width)
            width = vectors.shape[1]
            yield vectors

    def _make_ready(self, inputs: Mapping[str, Input], description: str) -> None:
        """Does what needs all the inputs at once, such as listing those that a file lacks."""
        if hasattr(self.spoke, "require"):
            self.spoke.require(list(inputs.values()))

    def release(self) -> None:
        """Frees the spoke's weights until they are next used, if they are ours to free."""
        if hasattr(self.spoke, "release"):
            self.spoke.release()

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


class Cost(NamedTuple):
    counts: Mapping[str, int]
    """By what is counted, such as "requests"."""
    seconds: float


class KeepingStore(Store[Input], abc.ABC):
    """A store that encodes the inputs that it lacks, shard by shard, and keeps their vectors."""

    refused: Mapping[str, str] = MappingProxyType({})
    """The reason for each input that the spoke has refused. Its vector is zeros."""

    def __init__(
        self, spoke: Spoke[Input], *, split: Split[Input] = in_order, has_one_width: bool = False
    ) -> None:
        """If it `has_one_width`, vectors of another width than the kept ones are refused."""
        super().__init__(spoke)
        self._split, self._has_one_width = split, has_one_width
        self._width: int | None = None

    def vectors(self, inputs: Mapping[str, Input], *, description: str) -> NDArray[np.float32]:
        """(inputs, dims). The inputs that the store lacks are encoded first, in their order."""
        for _ in range(3):  # A shard may turn out to be damaged only when it is read.
            if (matrix := self._kept(list(inputs))) is not None:
                return matrix
            self._make_ready(inputs, description)
        raise InputError(f"{cache_dir()} was emptied during the run. Run it again.")

    def _make_ready(self, inputs: Mapping[str, Input], description: str) -> None:
        self.fill_all(self.shards_of(self.lacking(inputs)), description=description)

    def cost(self, inputs: Mapping[str, Input]) -> Cost | None:
        """What these inputs will take, or None if only timing a few of them can tell."""
        return None

    def expect(self, inputs: int) -> None:
        """Tells a spoke that cares how many inputs are coming."""
        if hasattr(self.spoke, "expect"):
            self.spoke.expect(inputs)

    def lacking(self, inputs: Mapping[str, Input]) -> dict[str, Input]:
        return {name: inputs[name] for name in self.missing(inputs)}

    def shards_of(self, inputs: Mapping[str, Input]) -> list[dict[str, Input]]:
        """The inputs in parts, each of which any process can `fill`."""
        return [{name: inputs[name] for name in names} for names in self._split(inputs)]

    def fill_all(self, shards: Sequence[Mapping[str, Input]], *, description: str) -> None:
        if shards:
            require_writable_cache()
            self.expect(sum(map(len, shards)))
            with progress(description, sum(map(len, shards))) as advance:
                for shard in shards:
                    self.fill(shard)
                    advance(len(shard))

    def fill(self, shard: Mapping[str, Input]) -> None:
        vectors = self._encode(list(shard.values()))
        if self._has_one_width:
            self._width = self._width or self._kept_width() or vectors.shape[1]
            self._require_width(vectors, self._width)
        self._keep(list(shard), vectors)

    def _kept_width(self) -> int | None:
        return None

    @abc.abstractmethod
    def _keep(self, names: list[str], vectors: NDArray[np.floating]) -> None: ...

    @abc.abstractmethod
    def _kept(self, names: list[str]) -> NDArray[Any] | None:
        """Their vectors, or None if any is missing."""


class MemoryStore(KeepingStore[Input]):
    """Keeps vectors in memory, for a spoke with no revision, which may differ in the next run."""

    @cached_property
    def rows(self) -> dict[str, NDArray[np.floating]]:
        """By their inputs' digests. Stores of one and the same spoke may share them."""
        return {}

    def missing(self, digests: Mapping[str, Input]) -> list[str]:
        return [name for name in digests if name not in self.rows]

    def _keep(self, names: list[str], vectors: NDArray[np.floating]) -> None:
        self.rows.update(zip(names, vectors, strict=True))

    def _kept(self, names: list[str]) -> NDArray[Any] | None:
        if not all(name in self.rows for name in names):
            return None
        rows = [self.rows[name] for name in names]
        self._require_width(max(rows, key=len)[None], min(map(len, rows)))
        return np.array(rows)


class FeatureStore(KeepingStore[Input]):
    """Keeps vectors in the cache, in shards that hold each input's digest beside its vector."""

    def __init__(
        self,
        spoke: Spoke[Input],
        *,
        split: Split[Input] = in_order,
        has_one_width: bool = False,
        folder: Path | None = None,
    ) -> None:
        super().__init__(spoke, split=split, has_one_width=has_one_width)
        self._shards = Shards(folder or cache_dir() / "features" / self.key)

    def missing(self, digests: Mapping[str, object]) -> list[str]:
        names, is_missing = list(digests), np.ones(len(digests), bool)
        for _, _, places in self._shards.find(names):
            is_missing[places] = False
        return list(itertools.compress(names, is_missing))

    def _kept_width(self) -> int | None:
        return self._shards.width()

    def _keep(self, names: list[str], vectors: NDArray[np.floating]) -> None:
        self._shards.write(names, vectors)

    def _kept(self, names: list[str]) -> NDArray[Any] | None:
        found = list(self._shards.find(names))
        if not found or sum(len(places) for _, _, places in found) < len(names):
            return None
        matrix, is_whole = None, True
        for path, rows, places in found:
            if (stored := self._shards.read(path)) is None:
                is_whole = False
                continue
            if matrix is None:
                matrix = np.zeros((len(names), stored.shape[1]), stored.dtype)
            self._require_width(stored, matrix.shape[1])
            if stored.itemsize > matrix.itemsize:
                matrix = matrix.astype(stored.dtype)
            matrix[places] = stored[rows]
        return matrix if is_whole else None


@dataclass(frozen=True)
class Work(Generic[Input]):
    """Inputs, by digest, that a model will ask a store for."""

    store: Store[Input]
    inputs: Mapping[str, Input]
    description: str
