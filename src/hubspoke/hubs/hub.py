"""A hub: input scaling, dropout on the image, and a fusion."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import stream, write_bytes
from hubspoke.hubs.dropout import Dropout
from hubspoke.hubs.fusions import FUSIONS, Fusion
from hubspoke.hubs.user_fusion import UserFusion

# A dimension that hardly varies in training must not be blown up where it does vary.
_SMALLEST_SPREAD = 0.05


@dataclass(frozen=True)
class Architecture:
    fusion: str = "concat"
    """A built-in fusion, or a class in `source`."""
    scaling: str = "none"
    width: int = 1024
    dropout: float = 0.0
    source: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Keyword arguments for the class in `source`."""


class Scaling(nn.Module):
    """Leaves vectors as they are, gives them unit length, or standardises each dimension."""

    mean: Tensor
    spread: Tensor

    def __init__(self, kind: str, dim: int) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("spread", torch.ones(dim))

    def standardise_by(self, mean: NDArray[np.float64], spread: NDArray[np.float64]) -> None:
        floor = _SMALLEST_SPREAD * spread.mean() or 1
        self.mean.copy_(torch.from_numpy(mean))
        self.spread.copy_(torch.from_numpy(np.maximum(spread, floor)))

    def forward(self, vectors: Tensor) -> Tensor:
        if self.kind == "unit":
            return F.normalize(vectors, dim=-1)
        return (vectors - self.mean) / self.spread if self.kind == "standardise" else vectors


class Hub(nn.Module):
    """Maps a spoke's image vector and a spoke's text vector to the joint vector h."""

    def __init__(self, architecture: Architecture, vision_dim: int, language_dim: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.scale_vision = Scaling(architecture.scaling, vision_dim)
        self.scale_language = Scaling(architecture.scaling, language_dim)
        self.dropout = Dropout(architecture.dropout)
        dims = vision_dim, language_dim, architecture.width
        self.fusion: Fusion = (
            UserFusion(architecture.source, architecture.fusion, dims, architecture.options)
            if architecture.source
            else FUSIONS[architecture.fusion](*dims)
        )

    def forward(self, vision: Tensor, language: Tensor) -> Tensor:
        """(batch, vision_dim), (batch, language_dim) -> (batch, width)."""
        return self.fusion.forward(*self.prepared(vision, language))

    def prepared(self, vision: Tensor, language: Tensor) -> tuple[Tensor, Tensor]:
        """The two vectors as the fusion gets them."""
        return self.dropout(self.scale_vision(vision)), self.scale_language(language)

    def see(self, vision: Tensor) -> Tensor:
        return self.fusion.see(self.dropout(self.scale_vision(vision)))

    def read(self, language: Tensor) -> Tensor:
        return self.fusion.read(self.scale_language(language))


@contextmanager
def seeded(*names: object) -> Iterator[None]:
    """Runs torch on the named random stream, and leaves the caller's stream as it was."""
    device = torch.device(devices.current())
    gpus = [device.index or 0] if device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"):
        (torch.manual_seed if gpus else torch.default_generator.manual_seed)(stream(*names))
        yield


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A copy on the CPU, which later training does not change."""
    return {
        name: tensor.detach().to("cpu", copy=True) for name, tensor in module.state_dict().items()
    }


def hub_from_weights(architecture: Architecture, weights: Mapping[str, Tensor]) -> Hub:
    dims = len(weights["scale_vision.mean"]), len(weights["scale_language.mean"])
    with seeded():
        hub = Hub(architecture, *dims)
    # A hub of format 1 lacks these, and was scored with this very draw of them.
    adopted = [f"fusion.{name}" for name in getattr(hub.fusion, "adopted", ())]
    hub.load_state_dict({name: hub.get_buffer(name) for name in adopted} | dict(weights))
    return hub.eval()


def save_hub(hub: Hub, path: Path) -> None:
    architecture = json.dumps(asdict(hub.architecture))
    write_bytes(path, save(weights_of(hub), {"architecture": architecture}))


def load_hub(path: Path, *, trust_code: bool) -> Hub:
    with safe_open(path, "pt") as file:
        architecture = Architecture(**json.loads(file.metadata()["architecture"]))
    if architecture.source and not trust_code:
        raise InputError(
            f"{path} holds Python code, for the fusion {architecture.fusion}. "
            "Pass trust_code=True to run it."
        )
    return hub_from_weights(architecture, load_file(path))
