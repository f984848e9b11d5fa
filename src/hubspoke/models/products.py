"""Runs a torch model's linear layers in the faster of torch's two libraries for matrix products."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from hubspoke.hubs.linear import linear, prefers_onednn
from hubspoke.models.widening import replaced_forward


@contextmanager
def faster_products(model: nn.Module) -> Iterator[None]:
    """Until the block ends, plain layers in float32 on the CPU multiply by `hubs.linear`."""
    with ExitStack() as stack:
        if prefers_onednn() and not torch.is_autocast_enabled("cpu"):
            for layer in filter(_is_plain, model.modules()):
                stack.enter_context(replaced_forward(layer, partial(_forward, layer)))
        yield


def _is_plain(layer: nn.Module) -> bool:
    """A quantised or offloaded layer has another class, weight or `forward`."""
    if type(layer) is not nn.Linear or "forward" in vars(layer):
        return False
    weight = layer.weight
    return type(weight) is nn.Parameter and weight.is_cpu and weight.dtype == torch.float32


def _forward(layer: nn.Module, input: Tensor) -> Tensor:
    assert isinstance(layer, nn.Linear)
    outputs = linear(input.reshape(-1, input.shape[-1]), layer.weight, layer.bias)
    return outputs.reshape(*input.shape[:-1], layer.out_features)
