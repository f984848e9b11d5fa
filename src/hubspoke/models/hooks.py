"""Records a torch model's modules as they run, and shuffles their weights for a while."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hubspoke.files import stream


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
