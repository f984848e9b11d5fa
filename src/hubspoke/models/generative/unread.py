"""Skips the work at the end of a pass whose results nothing reads."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor, nn

from hubspoke.models.generative.anatomy import is_gated_mlp
from hubspoke.models.widening import replaced_forward


def without_logits(head: nn.Module | None) -> AbstractContextManager[None]:
    """Until the block ends, the output layer gives zeros, and reads none of its weights."""
    if not isinstance(head, nn.Linear):
        return nullcontext()
    return replaced_forward(
        head, lambda given: given.new_zeros(*given.shape[:-1], head.out_features)
    )


def only_at(
    last_layer: nn.Module, shape: Sequence[int], places: Sequence[range]
) -> AbstractContextManager[None]:
    """Until the block ends, the last layer's MLP runs only at these places and the next.

    Args:
        last_layer: the language model's. No token reads another's output of it.
        shape: the rows and tokens of the pass.
        places: each row's, counted from its end.
    """
    mlp = getattr(last_layer, "mlp", None)
    if mlp is None or not is_gated_mlp(mlp):
        return nullcontext()
    # An answer's last token predicts nothing that is scored, but its state is read.
    wanted = [range(each.start, min(each.stop + 1, 0)) for each in places]
    rows = [row for row, each in enumerate(wanted) for _ in each]
    columns, forward = [column for each in wanted for column in each], mlp.forward

    def at_places(*inputs: Any, **keywords: Any) -> Tensor:
        if keywords or len(inputs) != 1 or inputs[0].shape[:-1] != tuple(shape):
            outputs: Tensor = forward(*inputs, **keywords)
        else:
            outputs = inputs[0].new_zeros(inputs[0].shape)
            outputs[rows, columns] = forward(inputs[0][rows, columns][None])[0]
        return outputs

    return replaced_forward(mlp, at_places)
