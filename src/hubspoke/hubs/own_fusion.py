"""The user's own torch module as a fusion."""

import copy
import functools
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hubspoke.errors import InputError, suggest
from hubspoke.files import digest
from hubspoke.hubs.fusions import Fusion


class OwnFusion(Fusion):
    """Wraps `Class(vision_dim, language_dim, width, **options)`, which gives (batch, width)."""

    def __init__(
        self, source: str, name: str, dims: tuple[int, int, int], options: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.module = _classes(source)[name](*dims, **copy.deepcopy(options))

    def see(self, vision: Tensor) -> Tensor:
        return vision

    def read(self, language: Tensor) -> Tensor:
        return language

    def join(self, seen: Tensor, read: Tensor) -> Tensor:
        batch = tuple(map(max, seen.shape[:-1], read.shape[:-1]))
        flat = (side.expand(*batch, -1).flatten(end_dim=-2) for side in (seen, read))
        joint: Tensor = self.module(*flat)
        return joint.reshape(*batch, -1)


def read_own_fusion(path: Path, name: str, width: int, options: Mapping[str, Any]) -> str:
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
            module = classes[name](64, 32, width, **copy.deepcopy(options))
            shape = module(torch.randn(3, 64), torch.randn(3, 32)).shape
    except Exception as error:
        raise InputError(f"{path}: {name} raised {error!r}. {contract}") from error
    if shape != (3, width):
        raise InputError(f"{path}: {name} gave {tuple(shape)} for (3, {width}). {contract}")
    return source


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
