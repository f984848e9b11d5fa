"""Gives a model of transformers layers that compute the same values sooner on a CPU."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hubspoke import linear

Model = TypeVar("Model", bound=nn.Module)
_SLOPE, _CUBIC = 2 * math.sqrt(2 / math.pi), 0.044715


def with_faster_layers(model: Model) -> Model:
    """Changes the model in place. A linear layer with a class of its own is left as it is."""
    for layer in model.modules():
        kind = type(layer)
        if kind is nn.Linear and type(layer.weight) is nn.Parameter and linear.is_amd():
            layer.__class__ = linear.FrozenLinear
        elif kind.__name__ == "GELUTanh":  # To import that class would take a second.
            layer.forward = _gelu
        elif kind.__name__.endswith("VisionEmbeddings"):
            layer.register_forward_hook(_token_by_token)
    return model


def _gelu(inputs: Tensor) -> Tensor:
    """GELU's (1 + tanh(u)) / 2 is sigmoid(2u), which torch computes in half the time."""
    is_followed = inputs.requires_grad or torch.compiler.is_exporting()
    if is_followed or not inputs.is_cpu or inputs.dtype != torch.float32:
        return F.gelu(inputs, approximate="tanh")
    slope = torch.addcmul(inputs.new_tensor(_SLOPE), inputs, inputs, value=_SLOPE * _CUBIC)
    return slope.mul_(inputs).sigmoid_().mul_(inputs)


def _token_by_token(layer: nn.Module, inputs: object, patches: object) -> object:
    """Patches come transposed, and every layer's norm and sum would then have to reorder them."""
    return patches.contiguous() if isinstance(patches, Tensor) else patches
