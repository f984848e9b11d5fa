"""Multiplies each distinct token of a batch once.

Under causal attention, rows that start with the same tokens have the same states there, and no
state depends on the padding. A caption and its foil often differ only near their ends.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hubspoke.linear import FrozenLinear
from hubspoke.models.generative.anatomy import is_gated_mlp
from hubspoke.models.widening import replaced_forward

Forward = Callable[[Tensor], Tensor]


@contextmanager
def each_token_once(
    part: nn.Module, rows: Sequence[Sequence[int]], pasts: Sequence[Hashable]
) -> Iterator[None]:
    """Until the block ends, the part's linear layers and MLPs skip repeated tokens and padding.

    Args:
        part: a model, or some of its layers.
        rows: each row's tokens. The batch pads them at their ends, to the longest.
        pasts: equal for two rows only if all that they read before those tokens is equal.
    """
    twins = _first_twins(rows, pasts)
    distinct, places = twins.unique(return_inverse=True)
    shortcut = partial(_on_distinct, distinct, places)
    with ExitStack() as stack:
        for layer in _token_wise(part) if len(distinct) < twins.numel() else ():
            stack.enter_context(on_token_states(layer, places.shape, shortcut))
        yield


def on_token_states(
    layer: nn.Module, shape: Sequence[int], shortcut: Callable[[Forward, Tensor], Tensor]
) -> AbstractContextManager[None]:
    """Until the block ends, `shortcut` gets the layer's forward method and its input.

    That holds only for a call with one input, which has a state for each of `shape`'s tokens.
    """
    forward = layer.forward

    def chosen(*inputs: Any, **keywords: Any) -> Any:
        if keywords or len(inputs) != 1 or inputs[0].shape[:-1] != tuple(shape):
            return forward(*inputs, **keywords)
        return shortcut(forward, inputs[0])

    return replaced_forward(layer, chosen)


def _token_wise(part: nn.Module) -> Iterator[nn.Module]:
    """The largest modules that are known to take each token by itself."""
    if type(part) in (nn.Linear, FrozenLinear) or is_gated_mlp(part):
        yield part
    else:
        for child in part.children():
            yield from _token_wise(child)


def _first_twins(rows: Sequence[Sequence[int]], pasts: Sequence[Hashable]) -> Tensor:
    """(rows, tokens): the first place in the flat batch that has the same state.

    Padding gets the place of its row's last token.
    """
    longest, twins = max(map(len, rows)), []
    first: dict[tuple[Hashable, int | None, int], int] = {}
    for row, (tokens, past) in enumerate(zip(rows, pasts, strict=True)):
        twin = None
        for column, token in enumerate(tokens):
            twin = first.setdefault((past, twin, token), row * longest + column)
            twins.append(twin)
        twins += twins[-1:] * (longest - len(tokens))
    return torch.tensor(twins).view(len(rows), longest)


def _on_distinct(distinct: Tensor, places: Tensor, forward: Forward, states: Tensor) -> Tensor:
    outputs = forward(states.flatten(0, 1).index_select(0, distinct)[None])
    return outputs[0].index_select(0, places.flatten()).view(*places.shape, -1)
