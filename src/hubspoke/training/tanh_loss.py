"""The end of a training step on a CPU: tanh, the FOIL layer and its loss, in one compiled pass."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hubspoke.hubs.heads import Probe, as_probe
from hubspoke.hubs.tanh import apply_tanh
from hubspoke.measures.compiling import compiled


def tanh_loss(sums: Tensor, layer: nn.Linear, foiled: NDArray[np.bool_]) -> Tensor:
    """The mean cross-entropy of `layer(tanh(sums))`."""
    loss, gradients = loss_and_gradients(sums, layer, foiled)
    known: Tensor = _Known.apply(loss, gradients, sums, layer.weight, layer.bias)
    return known


def loss_and_gradients(
    sums: Tensor, layer: nn.Linear, foiled: NDArray[np.bool_]
) -> tuple[Tensor, list[Tensor]]:
    """That loss, and its gradients by the sums, by the layer's weight and by its bias."""
    values = sums.detach().contiguous().numpy()
    loss, of_sums, of_probe = _in_one_pass(values, as_probe(layer), foiled)
    # The probe is the layer's second output minus its first.
    of_layer = np.array([-of_probe, of_probe])
    gradients = of_sums, of_layer[:, :-1].copy(), of_layer[:, -1].copy()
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
    sums: NDArray[np.float32], probe: Probe, foiled: NDArray[np.bool_]
) -> tuple[float, NDArray[np.float32], Probe]:
    """The mean loss, and its gradients by the sums and by the probe."""
    rows, width = sums.shape
    of_sums, of_probe, loss = np.empty_like(sums), np.zeros_like(probe), 0.0
    h = np.empty(width, np.float32)
    for row in range(rows):
        for i in range(width):
            h[i] = sums[row, i]
        apply_tanh(h)
        logit = probe[width]
        for i in range(width):
            logit += probe[i] * h[i]
        loss += float(np.logaddexp(0.0, -logit if foiled[row] else logit))
        error = np.float32((1 / (1 + math.exp(-logit)) - foiled[row]) / rows)
        for i in range(width):
            of_probe[i] += error * h[i]
            of_sums[row, i] = error * probe[i] * (np.float32(1) - h[i] * h[i])
        of_probe[width] += error
    return loss / rows, of_sums, of_probe
