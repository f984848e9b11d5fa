"""Computes in float32 with weights that are kept in half precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

_HALVES = torch.float16, torch.bfloat16
# These read few of a weight's values, or none, so the weight is not copied for them.
_LOOK_UPS = "__getitem__", "embedding", "size", "dim", "numel", "is_floating_point"
_ROWS = 8192


def is_half(module: nn.Module) -> bool:
    return any(weight.dtype in _HALVES for weight in module.parameters())


def in_float32(module: nn.Module) -> AbstractContextManager[object]:
    """Until the block ends, torch rounds nothing to half precision. The weights do not change."""
    return _Widened() if is_half(module) else nullcontext()


@contextmanager
def unrounded(layer: nn.Module) -> Iterator[None]:
    """Until the block ends, this one layer computes in float32.

    Near 20, bfloat16 steps by an eighth, so that rounded logits would make captions tie.
    """
    forward, device = layer.forward, next(layer.parameters(), torch.empty(0)).device.type
    if not torch.amp.is_autocast_available(device):  # An offloaded layer is on "meta".
        device = "cpu"

    def widened(*inputs: object, **keywords: object) -> Any:
        with torch.autocast(device, enabled=False), in_float32(layer):
            return forward(*tree_map(_widened, inputs), **keywords)

    with replaced_forward(layer, widened):
        yield


@contextmanager
def replaced_forward(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """Until the block ends, the module runs `forward`. Its hooks still apply."""
    before = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
        if before:
            vars(module)["forward"] = before


class _Widened(TorchFunctionMode):
    """Widens each weight as it is used, so that no second copy of a model is held."""

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in ("half", "bfloat16"):
            return args[0].float()
        if name in _LOOK_UPS:
            return _widened(func(*args, **kwargs))
        if name in ("__get__", "__set__"):  # A weight's `data` stays the weight itself.
            value = func(*args)
            return value if isinstance(value, Tensor) else _widened(value)
        if name == "linear" and len(args) > 1 and not kwargs:
            return _linear(*args)
        is_in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        kept = 1 if is_in_place else 0
        rest, kwargs = tree_map(_widened, (args[kept:], kwargs))
        return func(*args[:kept], *rest, **kwargs)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A few rows at a time, since an output layer in float32 may take gigabytes."""
    parts = [nn.functional.linear(inputs.float(), rows.float()) for rows in weight.split(_ROWS)]
    outputs = torch.cat(parts, dim=-1)
    return outputs if bias is None else outputs + bias.float()


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float() if value.dtype in _HALVES else value
    return torch.float32 if isinstance(value, torch.dtype) and value in _HALVES else value
