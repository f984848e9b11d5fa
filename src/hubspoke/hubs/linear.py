"""Linear layers that use the faster of torch's two libraries for matrix products."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# With fewer rows, changing the layout costs more than it gains.
_FEWEST_ROWS = 32


@functools.cache
def prefers_onednn() -> bool:
    """Whether to use oneDNN, which on AMD's AVX-512 CPUs is twice as fast as torch's MKL."""
    cpu = torch.cpu.get_capabilities()
    amd = "AMD" in cpu.get("cpu_name", "")
    return bool(amd and cpu.get("avx512_f") and torch.backends.mkldnn.is_available())


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # A slice of a weight would get its gradient transposed, which is slow to copy back.
    weight = weight.contiguous()
    if inputs.is_cpu and inputs.ndim == 2 and len(inputs) >= _FEWEST_ROWS and prefers_onednn():
        return F.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return F.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
