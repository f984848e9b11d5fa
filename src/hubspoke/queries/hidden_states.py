"""A model's hidden states for some pairings, and how they are kept in a store."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


_MOST_SWAPS = 7


class HiddenStates(NamedTuple):
    """A model's states for some pairings. All but `states` need other photos, and may be None."""

    states: Vectors
    """(pairings, layers, dims): each joint layer's output. The last is the joint vector."""
    swapped: Vectors | None = None
    """The same with the other photo."""
    twin: Vectors | None = None
    """(pairings, dims): the joint vector of the default baseline, which has a random connector."""
    swaps: Vectors | None = None
    """(pairings, `swap_steps`): the score if the text reads the other photo after that layer."""
    vision: Vectors | None = None
    language: Vectors | None = None
    """(pairings, dims): what each tower makes of its input."""

    def arrays(self) -> dict[str, Vectors]:
        """The fields that it has, by name."""
        return {name: array for name, array in self._asdict().items() if array is not None}

    def packed(self) -> Vectors:
        """A row for each pairing. It starts with the two sizes of each field."""
        count = len(self.states)
        arrays = [np.empty((count, 0, 0)) if array is None else array for array in self]
        sizes = [size for array in arrays for size in (*array.shape[1:], 0)[:2]]
        flat = (array.reshape(count, array[0].size) for array in arrays)
        return np.hstack([np.tile(sizes, (count, 1)), *flat], dtype=np.float32)

    @classmethod
    def unpacked(cls, rows: Vectors) -> "HiddenStates":
        start = 2 * len(cls._fields)
        fields: list[Any] = []
        for first, second in rows[0, :start].astype(int).reshape(-1, 2):
            stop, shape = start + first * (second or 1), (first, second) if second else (first,)
            fields.append(rows[:, start:stop].reshape(len(rows), *shape) if first else None)
            start = stop
        return cls(*fields)


def swap_steps(layers: int) -> list[int]:
    """For each swap, how many layers read the pairing's photo before the other one takes over."""
    return sorted({round(step) for step in np.linspace(0, layers, _MOST_SWAPS)})
