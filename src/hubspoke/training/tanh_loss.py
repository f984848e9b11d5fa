"""The end of a training step on a CPU: tanh, the FOIL layer and its loss, in one compiled pass."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hubspoke.hubs.tanh import apply_tanh
from hubspoke.measures.compiling import compiled

Floats32 = NDArray[np.float32]


def tanh_loss(sums: Tensor, layer: nn.Linear, foiled: NDArray[np.bool_]) -> Tensor:
    """The mean cross-entropy of `layer(tanh(sums))`."""
    loss, gradients = loss_and_gradients(sums, layer, foiled)
    known: Tensor = _Known.apply(loss, gradients, sums, layer.weight, layer.bias)
    return known


def loss_and_gradients(
    sums: Tensor, layer: nn.Linear, foiled: NDArray[np.bool_]
) -> tuple[Tensor, list[Tensor]]:
    """That loss, and its gradients by the sums, by the layer's weight and by its bias."""
    weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
    loss, *gradients = _in_one_pass(sums.detach().contiguous().numpy(), weight, bias, foiled)
    return torch.scalar_tensor(loss, dtype=torch.float32), list(map(torch.from_numpy, gradients))


class _Known(torch.autograd.Function):
    """Hands torch a value of some tensors, whose gradients are already worked out."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *tensors: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value

    @staticmethod
    def backward(ctx: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(weights[0] * each for each in ctx.gradients)


@compiled(fastmath={"reassoc", "contract"})
def _in_one_pass(
    sums: Floats32, weight: Floats32, bias: Floats32, foiled: NDArray[np.bool_]
) -> tuple[float, Floats32, Floats32, Floats32]:
    rows, width = sums.shape
    of_sums, of_weight, of_bias = np.empty_like(sums), np.zeros_like(weight), np.zeros_like(bias)
    h, probe, loss = np.empty(width, np.float32), np.empty(width, np.float32), 0.0
    # Softmax uses only the second output minus the first, so their gradients are opposite.
    for i in range(width):
        probe[i] = weight[1, i] - weight[0, i]
    for row in range(rows):
        for i in range(width):
            h[i] = sums[row, i]
        apply_tanh(h)
        logit = bias[1] - bias[0]
        for i in range(width):
            logit += probe[i] * h[i]
        loss += float(np.logaddexp(0.0, -logit if foiled[row] else logit))
        error = np.float32((1 / (1 + math.exp(-logit)) - foiled[row]) / rows)
        for i in range(width):
            of_weight[1, i] += error * h[i]
            of_sums[row, i] = error * probe[i] * (np.float32(1) - h[i] * h[i])
        of_bias[1] += error
    for i in range(width):
        of_weight[0, i] = -of_weight[1, i]
    of_bias[0] = -of_bias[1]
    return loss / rows, of_sums, of_weight, of_bias
