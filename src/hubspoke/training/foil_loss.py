"""The loss of a hub and its FOIL layer, and the gradients of that loss."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hubspoke import devices
from hubspoke.devices import to_device
from hubspoke.hubs.fusions import Concat
from hubspoke.hubs.hub import Hub
from hubspoke.linear import matmul
from hubspoke.measures.spaces import Integers
from hubspoke.training.arrays import FoilExamples
from hubspoke.training.loop import Backward, by_autograd
from hubspoke.training.tanh_loss import loss_and_gradients, tanh_loss


def foil_loss(hub: Hub, layer: nn.Linear, data: FoilExamples, rows: Integers) -> Tensor:
    # A text-only model's one blank photo is projected once, and broadcast.
    vision = to_device(data.vision[rows[:1] if data.vision.is_blank else rows])
    language, foiled = to_device(data.language[rows]), data.truth.foiled[rows]
    if vision.is_cpu and isinstance(hub.fusion, Concat):
        return tanh_loss(hub.fusion.before_tanh(*hub.prepared(vision, language)), layer, foiled)
    return F.cross_entropy(layer(hub(vision, language)), to_device(foiled).long())


def foil_backward(hub: Hub, layer: nn.Linear, data: FoilExamples) -> Backward:
    """The gradients of `foil_loss`. Those of the paper's hub on a CPU are written out."""
    if isinstance(hub.fusion, Concat) and not (devices.on_gpu() or data.vision.is_blank):
        return partial(_concat_backward, hub, hub.fusion, layer, data)
    return by_autograd(partial(foil_loss, hub, layer, data))


@torch.no_grad()
def _concat_backward(
    hub: Hub, fusion: Concat, layer: nn.Linear, data: FoilExamples, rows: Integers
) -> Tensor:
    """Autograd would take a quarter of a small hub's step, and a twentieth of the paper's."""
    vision, language = torch.from_numpy(data.vision[rows]), torch.from_numpy(data.language[rows])
    inputs = hub.prepared(vision, language)
    sides = list(zip((fusion.vision, fusion.language), inputs, strict=True))
    projected = torch.cat([side.forward(given) for side, given in sides], dim=1)
    loss, (of_sums, layer.weight.grad, layer.bias.grad) = loss_and_gradients(
        fusion.merge.forward(projected), layer, data.truth.foiled[rows]
    )
    fusion.merge.weight.grad = matmul(of_sums.T, projected)
    of_projected = matmul(of_sums, fusion.merge.weight)
    for (side, given), of_side in zip(sides, of_projected.chunk(2, dim=1), strict=True):
        side.weight.grad, side.bias.grad = matmul(of_side.T, given), of_side.sum(0)
    return loss
