"""What a model shows of its inside, and how that is kept in a store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubspoke.files import stream

Vectors = NDArray[np.float32]
_MOST_SWAPS = 7


class Inside(NamedTuple):
    """For some pairings. All but `states` need each pairing's other photo, and may be absent."""

    states: Vectors
    """(pairings, layers, dims): each joint layer's output. The last is the joint vector."""
    swapped: Vectors | None = None
    """The same with the other photo."""
    twin: Vectors | None = None
    """(pairings, dims): the joint vector of its default twin."""
    swaps: Vectors | None = None
    """(pairings, `swap_steps`): the score if the text reads the other photo after that layer."""
    vision: Vectors | None = None
    language: Vectors | None = None
    """(pairings, dims): what each tower makes of its input."""

    def packed(self) -> Vectors:
        """A row for each pairing. It starts with the two sizes of each field."""
        count = len(self.states)
        arrays = [np.empty((count, 0, 0)) if own is None else own for own in self]
        sizes = [size for own in arrays for size in (*own.shape[1:], 0)[:2]]
        flat = (own.reshape(count, own[0].size) for own in arrays)
        return np.hstack([np.tile(sizes, (count, 1)), *flat], dtype=np.float32)

    @classmethod
    def unpacked(cls, rows: Vectors) -> "Inside":
        start = 2 * len(cls._fields)
        fields: list[Any] = []
        for first, second in rows[0, :start].astype(int).reshape(-1, 2):
            stop, shape = start + first * (second or 1), (first, second) if second else (first,)
            fields.append(rows[:, start:stop].reshape(len(rows), *shape) if first else None)
            start = stop
        return cls(*fields)


def swap_steps(layers: int) -> list[int]:
    """How many layers read their own photo in each swap, from none to all."""
    return sorted({round(step) for step in np.linspace(0, layers, _MOST_SWAPS)})


class RandomWeights:
    """Some weights of a model, each with its values in a random order. That keeps its scale."""

    def __init__(self, modules: Sequence[Any]) -> None:
        import torch

        generator = torch.Generator().manual_seed(stream("twin"))
        # A weight that two of the modules share is exchanged once.
        weights = {id(weight): weight for module in modules for weight in module.parameters()}
        self._weights = [weight for weight in weights.values() if weight.ndim > 1]
        self._others = [
            weight.data.flatten()[torch.randperm(weight.numel(), generator=generator)].view_as(
                weight
            )
            for weight in self._weights
        ]

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """The model has them until the block ends."""
        self._exchange()
        try:
            yield
        finally:
            self._exchange()

    def _exchange(self) -> None:
        for place, weight in enumerate(self._weights):
            weight.data, self._others[place] = self._others[place], weight.data


@contextmanager
def recording(modules: Sequence[Any], keep: Callable[[Any, Any], Any]) -> Iterator[list[Any]]:
    """Yields a list that gets `keep(inputs, output)` each time that one of the modules runs.

    The inputs are those given by position, and then those given by keyword.
    """
    kept: list[Any] = []

    def record(_: object, inputs: Sequence[Any], keywords: dict[str, Any], output: Any) -> None:
        kept.append(keep((*inputs, *keywords.values()), output))

    hooks = [module.register_forward_hook(record, with_kwargs=True) for module in modules]
    try:
        yield kept
    finally:
        for hook in hooks:
            hook.remove()


def hidden_of(output: Any) -> Any:
    """A layer gives its states alone, or first."""
    return output if hasattr(output, "ndim") else output[0]
