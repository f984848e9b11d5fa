"""Skips the work at the end of a pass whose results nothing reads."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from torch import Tensor, nn

from hubspoke.models.generative.anatomy import is_gated_mlp
from hubspoke.models.generative.distinct_tokens import Forward, on_token_states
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
    columns = [column for each in wanted for column in each]

    def at_places(forward: Forward, states: Tensor) -> Tensor:
        outputs = states.new_zeros(states.shape)
        outputs[rows, columns] = forward(states[rows, columns][None])[0]
        return outputs

    return on_token_states(mlp, shape, at_places)
