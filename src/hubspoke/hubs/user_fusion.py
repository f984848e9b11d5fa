"""The user's own torch module as a fusion."""

import copy
import functools
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hubspoke.errors import InputError, suggest
from hubspoke.files import digest
from hubspoke.hubs.fusions import Fusion

_TRIAL_DIMS = 64, 32


class UserFusion(Fusion):
    """Wraps `Class(vision_dim, language_dim, width, **options)`, which gives (batch, width).

    Attributes:
        adopted: its random tensors that its `state_dict` would have left out. They are buffers now.
    """

    def __init__(
        self, source: str, name: str, dims: tuple[int, int, int], options: Mapping[str, Any]
    ) -> None:
        super().__init__()
        build = _classes(source)[name]
        self.module = build(*dims, **copy.deepcopy(options))
        self.adopted: list[str] = []
        if unsaved := list(_unsaved_tensors(self.module)):
            with torch.random.fork_rng(devices=[]):
                redrawn = dict(_unsaved_tensors(build(*dims, **copy.deepcopy(options))))
            for path, tensor in unsaved:
                if not torch.equal(tensor, redrawn[path]):
                    self._adopt(path, tensor)

    def see(self, vision: Tensor) -> Tensor:
        return vision

    def read(self, language: Tensor) -> Tensor:
        return language

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        batch = tuple(map(max, seen.shape[:-1], read.shape[:-1]))
        # Copies, since the module may change its inputs in place, or reuse its output's memory.
        flat = (side.expand(*batch, -1).flatten(end_dim=-2).clone() for side in (seen, read))
        joint: Tensor = self.module(*flat)
        return joint.reshape(*batch, -1).clone()

    def _adopt(self, path: str, tensor: Tensor) -> None:
        place, _, name = path.rpartition(".")
        owner = self.module.get_submodule(place)
        delattr(owner, name)
        owner.register_buffer(name, tensor)
        self.adopted.append(f"module.{path}")


def read_user_fusion(path: Path, name: str, width: int, options: Mapping[str, Any]) -> str:
    """The file's source, once its class has been built and tried on a small batch."""
    try:
        source = path.read_text(encoding="utf-8-sig")
        classes = _classes(source)
    except Exception as error:  # The user's code may raise anything.
        raise InputError(f"{path} does not load: {error!r}. Mend it or its path.") from error
    if name not in classes:
        raise InputError(f"{path} has no torch module {name}. {suggest(name, classes)}")
    contract = (
        f"{name}(vision_dim, language_dim, width) must map (batch, vision_dim) and "
        "(batch, language_dim) to (batch, width)."
    )
    try:
        with torch.random.fork_rng(devices=[]):
            live, saved = (UserFusion(source, name, (*_TRIAL_DIMS, width), options) for _ in "ab")
            shape = live.module(*_trial_batch()).shape
            fault = _unrepeatable(live, saved) if shape == (3, width) else None
    except Exception as error:
        raise InputError(f"{path}: {name} raised {error!r}. {contract}") from error
    if shape != (3, width):
        raise InputError(f"{path}: {name} gave {tuple(shape)} for (3, {width}). {contract}")
    if fault:
        raise InputError(f"{path}: {name} {fault}")
    return source


def _unrepeatable(live: UserFusion, saved: UserFusion) -> str | None:
    """Why its scores would not be those of the model that was trained, if they would not."""
    saved.load_state_dict(live.state_dict())
    batch = _trial_batch()
    with torch.no_grad():
        first, again, loaded = (fusion.eval().join(*batch) for fusion in (live, live, saved))
    if not torch.allclose(first, again, atol=1e-5, equal_nan=True):
        return (
            "gives two outputs for one input in evaluation mode. Draw noise and change state only "
            "if self.training, and pass training=self.training to F.dropout."
        )
    if not torch.allclose(first, loaded, atol=1e-5, equal_nan=True):
        return (
            "gives other outputs once it is saved and loaded, so it has state outside its "
            "state_dict. Keep that in tensors, with register_buffer or as parameters."
        )
    return None


def _trial_batch() -> list[Tensor]:
    return [torch.randn(3, dim) for dim in _TRIAL_DIMS]


def _unsaved_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    saved = module.state_dict()
    for place, part in module.named_modules():
        for name, value in (*vars(part).items(), *part.named_buffers(recurse=False)):
            path = f"{place}.{name}".removeprefix(".")
            # One that has a gradient is computed from the weights, as under weight_norm.
            if isinstance(value, Tensor) and path not in saved and value.grad_fn is None:
                yield path, value


@functools.cache
def _classes(source: str) -> dict[str, type[nn.Module]]:
    module = types.ModuleType(f"hubspoke_fusion_{digest(source)}")
    sys.modules[module.__name__] = module
    exec(compile(source, "<fusion>", "exec"), vars(module))
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module)
    }
