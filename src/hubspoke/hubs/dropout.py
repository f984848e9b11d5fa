"""Dropout whose masks are quick to draw, and the same on every kind of CPU."""

import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Dropout with a quicker mask. On AMD's CPUs, torch's is a third of a hub's training step."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        kept = rng.random(tuple(input.shape), np.float32) >= self.p
        return input * torch.from_numpy(kept * np.float32(1 / (1 - self.p)))
