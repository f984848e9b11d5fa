"""Multiplies each distinct token of a batch once.

Under causal attention, rows that start with the same tokens have the same states there, and no
state depends on the padding. A caption and its foil often differ only near their ends.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from hubspoke.linear import Linear
from hubspoke.models.widening import replaced_forward


@contextmanager
def each_token_once(
    part: nn.Module, rows: Sequence[Sequence[int]], pasts: Sequence[Hashable]
) -> Iterator[None]:
    """Until the block ends, the part's linear layers skip repeated tokens and padding.

    Args:
        part: a model, or one of its layers.
        rows: each row's tokens. The batch pads them at their ends, to the longest.
        pasts: equal for two rows only if all that they read before those tokens is equal.
    """
    twins = _first_twins(rows, pasts)
    distinct, places = twins.unique(return_inverse=True)
    with ExitStack() as stack:
        for layer in part.modules() if len(distinct) < twins.numel() else ():
            if type(layer) in (nn.Linear, Linear):
                forward = partial(_on_distinct, layer.forward, distinct, places)
                stack.enter_context(replaced_forward(layer, forward))
        yield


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


def _on_distinct(
    forward: Callable[[Tensor], Tensor], distinct: Tensor, places: Tensor, inputs: Tensor
) -> Tensor:
    if inputs.shape[:-1] != places.shape:  # It is not given one state for each token.
        return forward(inputs)
    outputs = forward(inputs.flatten(0, 1).index_select(0, distinct))
    return outputs.index_select(0, places.flatten()).view(*places.shape, -1)
