"""Where torch works. Tensors go there for a computation, and what is kept stays on the CPU."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

_current = ContextVar("device", default="cpu")
_half = ContextVar("half", default=False)


def current() -> str:
    return _current.get()


def on_gpu() -> bool:
    return current() != "cpu"


def precision() -> str:
    """What spokes and ready-made models compute in. Hubs always train in float32."""
    return "float16" if _half.get() else "float32"


@contextmanager
def using(name: str, *, half: bool = False) -> Iterator[None]:
    """Works on `auto`, `cpu`, `mps`, `cuda` or `cuda:N` until the block ends."""
    import torch

    device = _resolved(name)
    if half and device == "cpu":
        raise InputError("Half precision needs a GPU, and this run is on the CPU. Turn it off.")
    tokens = _current.set(device), _half.set(half)
    try:
        # By default cuDNN rounds float32 to ten bits, and may give other sums each time.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield
    finally:
        _current.reset(tokens[0])
        _half.reset(tokens[1])


@contextmanager
def inference() -> Iterator[None]:
    """Runs a frozen model at the chosen precision."""
    import torch

    kind = current().partition(":")[0] if _half.get() else "cpu"
    with torch.no_grad(), torch.autocast(kind, torch.float16, enabled=_half.get()):
        yield


def to_device(array: NDArray[Any]) -> "Tensor":
    """An array as a tensor on the current device."""
    import torch

    return torch.from_numpy(np.require(array, requirements="W")).to(current())


def to_numpy(tensor: "Tensor") -> NDArray[Any]:
    return tensor.detach().cpu().numpy()


def _resolved(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f'"{name}" is not a device. Write auto, cpu, mps, cuda or cuda:N.')
    gpus = [] if name == "cpu" else _gpus()
    if name == "auto":
        return next(iter(gpus), "cpu")
    device = "cuda:0" if name == "cuda" else name
    if device not in ("cpu", *gpus):
        raise InputError(f"torch finds no {name} here. Choose from: {', '.join(['cpu', *gpus])}.")
    return device


def _gpus() -> list[str]:
    import torch

    cuda = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    gpus = [f"cuda:{index}" for index in cuda]
    if torch.backends.mps.is_available():
        gpus.append("mps")
    return gpus
