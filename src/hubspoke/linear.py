"""Linear layers that are quicker on AMD's CPUs, for which torch's MKL is not tuned."""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# In weights times rows. Below it, the longer call costs more than the product gains.
_SMALLEST_PRODUCT = 250_000
# With more rows a product by parts gains nothing. On smaller weights it is not measured.
_FEW_ROWS, _SMALLEST_PARTED_WEIGHT = 200, 100_000


@functools.cache
def is_amd() -> bool:
    return "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


@functools.cache
def prefers_onednn() -> bool:
    """Whether to use oneDNN, which on AMD's AVX-512 CPUs is twice as fast as torch's MKL."""
    has_avx512 = torch.cpu.get_capabilities().get("avx512_f")
    return bool(is_amd() and has_avx512 and torch.backends.mkldnn.is_available())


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


class FrozenLinear(nn.Linear):
    """A layer of a checkpoint, which often gets few rows at a time."""

    def forward(self, input: Tensor) -> Tensor:
        if not _suits_parts(input, self.weight):
            return linear(input, self.weight, self.bias)
        outputs = _by_parts(input, self.weight)
        return outputs if self.bias is None else outputs + self.bias


def _is_plain(inputs: Tensor, weight: Tensor) -> bool:
    # An export to ONNX needs the usual operator, and autocast does not know oneDNN's.
    if torch.compiler.is_exporting() or torch.is_autocast_enabled("cpu"):
        return False
    return inputs.is_cpu and inputs.dtype == weight.dtype == torch.float32


def _suits_parts(inputs: Tensor, weight: Tensor) -> bool:
    threads = torch.get_num_threads()
    if threads == 1 or prefers_onednn() or not _is_plain(inputs, weight):
        return False
    has_few_rows = 0 < inputs.numel() <= _FEW_ROWS * inputs.shape[-1]
    return has_few_rows and weight.numel() >= _SMALLEST_PARTED_WEIGHT and len(weight) % threads == 0


def _by_parts(inputs: Tensor, weight: Tensor) -> Tensor:
    """Gives each thread a part of the weight. MKL would give each some rows, and all the weight."""
    parts = weight.unflatten(0, (torch.get_num_threads(), -1))
    rows = inputs.reshape(1, -1, inputs.shape[-1]).expand(len(parts), -1, -1)
    return torch.bmm(rows, parts.mT).transpose(0, 1).contiguous().view(*inputs.shape[:-1], -1)


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    if not (prefers_onednn() and _is_plain(inputs, weight)):
        return False
    return inputs.numel() * len(weight) >= _SMALLEST_PRODUCT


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
