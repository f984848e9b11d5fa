"""Adam, through torch's function for one step."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from hubspoke import devices
from hubspoke.training.probe_kernel import BETA1, BETA2, EPSILON


class Adam:
    """Takes the steps of a fused `torch.optim.Adam`.

    That class would have each worker import torch's compiler, and doubles a small hub's update.
    """

    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        """Moves the model to the current device."""
        self._weights: list[Tensor] = list(model.to(devices.current()).parameters())
        self._rate = learning_rate
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}
        """Each weight's two moments, and its number of steps."""

    @torch.no_grad()
    def step(self) -> None:
        """Moves each weight that has a gradient, and then clears that gradient."""
        gradients = {weight: weight.grad for weight in self._weights if weight.grad is not None}
        for weight in gradients.keys() - self._state.keys():
            count = torch.zeros((), device=weight.device)
            self._state[weight] = torch.zeros_like(weight), torch.zeros_like(weight), count
        first, second, steps = map(list, zip(*(self._state[w] for w in gradients), strict=True))
        adam(
            *([*gradients], [*gradients.values()], first, second, [], steps),
            fused=True,
            lr=self._rate,
            beta1=BETA1,
            beta2=BETA2,
            eps=EPSILON,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
        for weight in gradients:
            weight.grad = None
