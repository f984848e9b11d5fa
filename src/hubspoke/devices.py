"""Where torch works. Tensors go there for a computation, and what is kept stays on the CPU."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from hubspoke.float32 import Dtypes

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_current = ContextVar("device", default="cpu")
_half = ContextVar("half", default=False)
_of_workers = ContextVar[str | None]("device of workers", default=None)
_of_caller = ContextVar["Dtypes | None"]("dtypes of the caller", default=None)


def current() -> str:
    return _current.get()


def on_gpu() -> bool:
    return current() != "cpu"


def precision() -> str:
    """What spokes and ready-made models compute in. Hubs always train in float32."""
    return "float16" if _half.get() else "float32"


def arithmetic() -> list[str]:
    """The kind of device that encodes, and its precision. `using` rules out TF32 and autocast."""
    return [(_of_workers.get() or current()).partition(":")[0], precision()]


@contextmanager
def encoding_on(device: str) -> Iterator[None]:
    """Until the block ends, a cluster's workers encode, on this device."""
    token = _of_workers.set(device)
    try:
        yield
    finally:
        _of_workers.reset(token)


def callers_dtypes() -> "Dtypes":
    """The default type and the autocasts that `using` set aside. A user's object runs in them."""
    from hubspoke.float32 import Dtypes

    return _of_caller.get() or Dtypes.in_force()


def memory() -> int | None:
    """The current device's memory in bytes, or None where the system does not say."""
    import torch

    if current().startswith("cuda"):
        return int(torch.cuda.get_device_properties(current()).total_memory)
    if current() == "mps":
        return int(torch.mps.recommended_max_memory())
    return host_memory()


def host_memory() -> int | None:
    if not hasattr(os, "sysconf"):
        return None
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


@contextmanager
def using(name: str, *, half: bool = False, has_workers: bool = False) -> Iterator[None]:
    """Works on `auto`, `cpu`, `mps`, `cuda` or `cuda:N` until the block ends.

    If it `has_workers` on a cluster, CUDA and half precision may be theirs alone.
    """
    from hubspoke.float32 import Dtypes, full_precision

    device = _resolved("auto" if has_workers and name == "cuda" else name)
    if half and device == "cpu" and not has_workers:
        raise InputError("Half precision needs a GPU, and this run is on the CPU. Turn it off.")
    tokens = _current.set(device), _half.set(half), _of_caller.set(callers_dtypes())
    try:
        with full_precision(), Dtypes().applied():
            yield
    finally:
        _current.reset(tokens[0])
        _half.reset(tokens[1])
        _of_caller.reset(tokens[2])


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
