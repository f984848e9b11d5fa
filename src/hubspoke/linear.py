"""Linear layers that use the faster of torch's two libraries for matrix products."""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# In weights times rows. Below it, the longer call costs more than the product gains.
_SMALLEST_PRODUCT = 250_000


@functools.cache
def prefers_onednn() -> bool:
    """Whether to use oneDNN, which on AMD's AVX-512 CPUs is twice as fast as torch's MKL."""
    cpu = torch.cpu.get_capabilities()
    amd = "AMD" in cpu.get("cpu_name", "")
    return bool(amd and cpu.get("avx512_f") and torch.backends.mkldnn.is_available())


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # A slice of a weight would get its gradient transposed, which is slow to copy back.
    weight = weight.contiguous()
    if not _suits_onednn(inputs, weight):
        return F.linear(inputs, weight, bias)
    rows = inputs.reshape(-1, inputs.shape[-1]).contiguous()
    outputs: Tensor = _InOnednn.apply(rows, weight, bias)
    return outputs.view(*inputs.shape[:-1], -1)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """The product of two matrices, for work that needs no gradient."""
    return _product(left, right.T) if _suits_onednn(left, right.T) else torch.mm(left, right)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    # An export to ONNX needs the usual operator, and autocast does not know oneDNN's.
    if torch.compiler.is_exporting() or not prefers_onednn() or torch.is_autocast_enabled("cpu"):
        return False
    is_plain = inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32
    return is_plain and inputs.numel() * len(weight) >= _SMALLEST_PRODUCT


class _InOnednn(torch.autograd.Function):
    """A layer on ordinary tensors. `to_mkldnn` would copy each input, output and gradient."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), (of_outputs,) = ctx.saved_tensors, gradients
        by_inputs, by_weight, by_bias = ctx.needs_input_grad
        return (
            _product(of_outputs, weight.T) if by_inputs else None,
            _product(of_outputs.T, inputs.T) if by_weight else None,
            of_outputs.sum(0) if by_bias else None,
        )


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The operator that `torch.compile` puts in the place of `F.linear`. It has no gradient."""
    # It follows the strides of a weight, but would misread those of a bias.
    bias = None if bias is None else bias.contiguous()
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
