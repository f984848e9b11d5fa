"""Whether a model's weights fit where it is to run."""

import os
from pathlib import Path
from typing import Any

import torch

from hubspoke import devices
from hubspoke.errors import InputError

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_room(name: str, loader: Any, config: Any, dtype: torch.dtype, **options: bool) -> None:
    """Counts the weights from the configuration, so that nothing is downloaded in vain."""
    if hasattr(config, "quantization_config") or (room := _memory()) is None:
        return
    with torch.device("meta"):
        weights = loader.from_config(config, **options).num_parameters()
    if (size := weights * dtype.itemsize) <= room:
        return
    precision = str(dtype).removeprefix("torch.")
    mend = "a GPU with more memory" if devices.on_gpu() else "a GPU, where it keeps its precision"
    if devices.on_gpu() and dtype == torch.float32:
        mend = f"--half, or {mend}"
    raise InputError(
        f"{name} needs {size / 1e9:,.1f} GB for its weights in {precision}, and "
        f"{devices.current()} has {room / 1e9:,.1f} GB of memory. Use a smaller model, or {mend}."
    )


def _memory() -> int | None:
    """In bytes, or None where the system does not say."""
    if devices.current().startswith("cuda"):
        return int(torch.cuda.get_device_properties(devices.current()).total_memory)
    if devices.current() == "mps":
        return int(torch.mps.recommended_max_memory())
    if not hasattr(os, "sysconf"):
        return None
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])
