"""Holds torch to full float32, whatever the calling program has switched on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self, TypeVar

import torch

Value = TypeVar("Value")
_KINDS = "cpu", "cuda", "mps"


class Dtypes(NamedTuple):
    """torch's default type, and its autocasts by kind of device. By default, plain float32."""

    default: torch.dtype = torch.float32
    autocasts: tuple[tuple[str, torch.dtype], ...] = ()

    @classmethod
    def in_force(cls) -> Self:
        kinds = filter(torch.is_autocast_enabled, _KINDS)
        casts = tuple((kind, torch.get_autocast_dtype(kind)) for kind in kinds)
        return cls(torch.get_default_dtype(), casts)

    @contextmanager
    def applied(self) -> Iterator[None]:
        before = self.in_force()
        with ExitStack() as stack:
            stack.callback(torch.set_default_dtype, before.default)
            torch.set_default_dtype(self.default)
            for kind, _ in before.autocasts:
                stack.enter_context(torch.autocast(kind, enabled=False))
            for kind, dtype in self.autocasts:
                stack.enter_context(torch.autocast(kind, dtype))
            yield


@contextmanager
def full_precision() -> Iterator[None]:
    """No TF32, no bfloat16 in products, and the same sums each time. All is restored after.

    torch has an old and a new set of switches, and reading an old one raises if they disagree.
    So both are set.
    """
    cudnn, switches = torch.backends.cudnn, _new_switches()
    old_matmul = _read_or(torch.get_float32_matmul_precision, "highest")
    old_cudnn = _read_or(lambda: cudnn.allow_tf32, True)
    flags = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    in_force, new = [switch.fp32_precision for switch in switches], []
    for switch in switches:
        # A switch that is unset reads as the one above it, so that one is unset first.
        new.append(switch.fp32_precision)
        switch.fp32_precision = "none"
    torch.set_float32_matmul_precision("highest")
    cudnn.allow_tf32 = False
    cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, False, True
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = flags
        torch.set_float32_matmul_precision(old_matmul)
        cudnn.allow_tf32 = old_cudnn
        for switch, value, wanted in zip(switches, new, in_force, strict=True):
            # cuDNN's default reads as "tf32" only until a switch above it is set.
            switch.fp32_precision = value if value == wanted else "none"


def _new_switches() -> list[Any]:
    """torch's newer precision switches, each after the one that it inherits from."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    leaves = backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn
    return [backends, cudnn, *leaves]


def _read_or(read: Callable[[], Value], default: Value) -> Value:
    try:
        return read()
    except RuntimeError:
        return default
