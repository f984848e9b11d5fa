"""Whether a model's weights fit where it is to run."""

from typing import Any

import torch

from hubspoke import devices
from hubspoke.errors import InputError


def require_room(name: str, loader: Any, config: Any, dtype: torch.dtype, **options: bool) -> None:
    """Raises `InputError` if the weights do not fit. It counts them before any is downloaded."""
    if hasattr(config, "quantization_config") or (room := devices.memory()) is None:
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
