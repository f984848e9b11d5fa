"""Runs a frozen torch module: on a GPU, or on ONNX Runtime, which is faster on a CPU."""

import contextlib
import gc
import io
import itertools
import logging
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hubspoke import devices
from hubspoke.cache.keys import output_key
from hubspoke.errors import InputError
from hubspoke.files import cache_dir, is_dry, write_bytes, write_text
from hubspoke.linear import is_amd
from hubspoke.progress import note

Engine = Callable[[Sequence[Tensor]], NDArray[np.float32]]
KeywordEngine = Callable[[Mapping[str, Any]], NDArray[np.float32]]
# The texts of a batch have one length, as they will when the engine is used.
EXAMPLE_TEXTS = ["a man on a horse", "a horse on a man"]
PROBE_TEXTS = [f"the {noun} is by a red car in the sun" for noun in ("dog", "man", "boy")]
_TOLERANCE = 1e-3


def batch_size(on_cpu: int) -> int:
    """The batch size on this device. A small batch fits a CPU's cache; a GPU needs a large one."""
    return 16 * on_cpu if devices.on_gpu() else on_cpu


def like_weights(tensor: Tensor, model: nn.Module) -> Tensor:
    """The tensor where the model reads it, and in that precision unless it holds whole numbers.

    Pixels meet a convolution, or else a linear layer. Other weights, such as those of positions,
    may be in another precision.
    """
    is_real = tensor.is_floating_point()
    kinds = (nn.Conv2d | nn.Conv3d, nn.Linear) if is_real else (nn.Embedding,)
    layers = (layer for kind in kinds for layer in model.modules() if isinstance(layer, kind))
    weights = itertools.chain((layer.weight for layer in layers), model.parameters())
    weight: Any = next(w for w in weights if isinstance(w, Tensor) and w.is_floating_point())
    return tensor.to(weight.device, weight.dtype if is_real else None)


def torch_engine(module: nn.Module) -> Engine:
    device = devices.current()
    module.to(device)

    def run(inputs: Sequence[Tensor]) -> NDArray[np.float32]:
        with devices.inference():
            return devices.to_numpy(module(*(tensor.to(device) for tensor in inputs)).float())

    return run


def fewest_to_repay_an_export() -> float:
    """How many inputs a tower needs before ONNX has saved the time that its export took.

    A tower in torch is as fast as in ONNX Runtime on Intel's CPUs, and a tenth slower on AMD's.
    Other CPUs are not measured.
    """
    if "Intel" in torch.cpu.get_capabilities().get("cpu_name", ""):
        return math.inf
    return 1500 if is_amd() else 200


def has_export(identity: Mapping[str, str]) -> bool:
    return _path_of(identity).exists()


def _path_of(identity: Mapping[str, str]) -> Path:
    return cache_dir() / "engines" / f"{output_key(identity)}.onnx"


def fast_engine(
    module: nn.Module,
    identity: dict[str, str],
    *,
    example: Sequence[Tensor],
    probe: Sequence[Tensor],
    free_axes: int | None,
) -> Engine:
    """The module on ONNX Runtime, if it exports and then agrees with torch on `probe`.

    The first `free_axes` axes of each input may vary. `probe` differs from `example` on them.
    With None, the module stays on torch. An export that fails is not tried again.
    """
    plain = torch_engine(module)
    if devices.on_gpu() or free_axes is None:
        return plain
    path = _path_of(identity)
    failed, is_new = path.with_suffix(".failed"), not path.exists()
    if failed.exists():
        reason = failed.read_text(encoding="utf-8")
    else:
        try:
            fast = _onnx_engine(_export_to(path, module, example, free_axes) if is_new else path)
            expected = plain(probe)
            error = np.linalg.norm(fast(probe) - expected) / np.linalg.norm(expected)
            if error <= _TOLERANCE:
                return fast
            reason = f"its export is off by {error:.1e}"
        except InputError:
            raise
        except Exception as failure:  # The exporter and the runtime share no base class.
            reason = f"it does not export ({type(failure).__name__})"
        if not is_dry():
            path.unlink(missing_ok=True)
        if is_new:  # An older export may only have been damaged, and is made again next time.
            write_text(failed, reason)
    note(f"{identity['model']} runs on torch, which is slower, because {reason}.")
    return plain


def keyword_engine(
    model: nn.Module,
    call: Callable[[Any, dict[str, Any]], Tensor],
    identity: dict[str, str],
    *,
    example: Mapping[str, Any],
    probe: Mapping[str, Any],
    free_axes: int | None,
) -> KeywordEngine:
    """As `fast_engine`, for a model that takes its tensors by name, as a tokenizer gives them."""
    names = [name for name, value in example.items() if isinstance(value, Tensor)]

    def run(module: nn.Module, *tensors: Tensor) -> Tensor:
        return call(module, {**example, **dict(zip(names, tensors, strict=True))})

    first, second = ([inputs[name] for name in names] for inputs in (example, probe))
    engine = fast_engine(
        _Positional(model, run).eval(), identity, example=first, probe=second, free_axes=free_axes
    )
    return lambda inputs: engine([inputs[name] for name in names])


class _Positional(nn.Module):
    """`run(model, *tensors)` as a module, which can be exported."""

    def __init__(self, model: nn.Module, run: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self._run = model, run

    def forward(self, *tensors: Tensor) -> Tensor:
        return self._run(self.model, *tensors)


def _export_to(
    path: Path, module: nn.Module, example: Sequence[Tensor], free_axes: int
) -> Path | bytes:
    """Exports the module and returns the file. A dry run gets the bytes, to time the engine."""
    content = _exported(module, example, free_axes)
    gc.collect()  # The exporter leaves cycles that would keep the weights after their release.
    write_bytes(path, content)
    return content if is_dry() else path


def _exported(module: nn.Module, example: Sequence[Tensor], free_axes: int) -> bytes:
    free = torch.export.ShapesCollection()
    for tensor in example:
        free[tensor] = dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC)
    shapes = free.dynamic_shapes(module, tuple(example))
    logger = logging.getLogger("torch.onnx")
    with contextlib.ExitStack() as quiet:
        quiet.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        quiet.enter_context(warnings.catch_warnings(action="ignore"))
        quiet.enter_context(contextlib.redirect_stderr(io.StringIO()))
        program = torch.onnx.export(module, tuple(example), dynamic_shapes=shapes, verbose=False)
        assert program is not None
        return bytes(program.model_proto.SerializeToString())


def _onnx_engine(export: Path | bytes) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(export, options, providers=["CPUExecutionProvider"])
    names = [node.name for node in session.get_inputs()]

    def run(inputs: Sequence[Tensor]) -> NDArray[np.float32]:
        feed = {name: tensor.numpy() for name, tensor in zip(names, inputs, strict=True)}
        return np.asarray(session.run(None, feed)[0], dtype=np.float32)

    return run
