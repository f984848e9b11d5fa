"""Any timm model as the spoke for photos and boxes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor, nn

from hubspoke import devices
from hubspoke.cache.spoke import in_batches
from hubspoke.data.images.photo import Crop, Photo, open_all
from hubspoke.errors import InputError, suggest
from hubspoke.spokes.checkpoints import split_revision
from hubspoke.spokes.engine import Engine, batch_size, fast_engine
from hubspoke.spokes.failures import unloadable
from hubspoke.spokes.model_files import watch_model

_BATCH = 4


class TimmSpoke:
    """The pooled features of a model named as timm names it, or saved by timm in a folder."""

    def __init__(self, name: str) -> None:
        files = watch_model(Path(name)) if Path(name).is_absolute() else None
        self._name, self._files = name, files
        vars(self)["module"] = self._loaded()
        config = resolve_model_data_config(self.module)
        self._size = config["input_size"]
        self._whole = create_transform(**config)
        # The model's own transform crops the centre, which would cut a box's ends off.
        self._box = create_transform(**config | {"crop_mode": "squash", "crop_pct": 1.0})
        source = vars(self.module)["pretrained_cfg"]
        self.identity = {
            "model": ".".join(filter(None, (source["architecture"], source.get("tag")))),
            "weights": _weights_digest(self.module),
            "preprocessing": json.dumps(config, sort_keys=True),
            "precision": devices.precision(),
        }
        if files:  # A folder's settings may change the model's layers, but not its weights.
            self.identity["settings"] = files.digests[Path(name, "config.json")]

    def encode(self, inputs: Sequence[Photo]) -> NDArray[np.float32]:
        batches = in_batches(self.pixels(inputs), batch_size(_BATCH))
        return np.concatenate([self._engine([torch.stack(batch)]) for batch in batches])

    def pixels(self, photos: Sequence[Photo]) -> Iterator[Tensor]:
        for photo, image in zip(photos, open_all(photos), strict=True):
            yield self._box(image) if isinstance(photo, Crop) else self._whole(image)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("_engine", None)
        vars(self).pop("module", None)

    @cached_property
    def module(self) -> nn.Module:
        """The model, which is loaded again after `release`."""
        module = self._loaded()
        if _weights_digest(module) != self.identity["weights"]:
            raise InputError(f"{self._name} changed during the run. Run the same command again.")
        return module

    def _loaded(self) -> nn.Module:
        unchanged = self._files.unchanged() if self._files else nullcontext()
        with unchanged, torch.random.fork_rng(devices=[]):
            return _load(self._name).eval()

    @cached_property
    def _engine(self) -> Engine:
        noise = torch.randn(5, *self._size, generator=torch.Generator().manual_seed(0))
        return fast_engine(
            self.module, self.identity, example=[noise[:2]], probe=[noise[2:]], free_axes=1
        )


def _load(name: str) -> nn.Module:
    if Path(name).is_absolute():
        source = f"local-dir:{name}"
    elif "@" in name and "/" not in split_revision(name)[0].removeprefix("timm/"):
        source = f"hf-hub:timm/{name.removeprefix('timm/')}"
    elif "/" in name.removeprefix("timm/"):
        source = f"hf-hub:{name.removeprefix('hf-hub:')}"
    else:
        source = name.removeprefix("timm/")
        known = timm.list_pretrained()
        if source not in known and source not in timm.list_models(
            pretrained=True, include_tags=False
        ):
            hint = suggest(source, known)
            hint = hint if hint.startswith("Did") else "Name one such as resnet50.a1_in1k."
            raise InputError(f'timm has no pre-trained model "{name}". {hint}')
    try:
        model: nn.Module = timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:  # timm passes on the errors of its several HTTP libraries.
        hint = "Name a vision model of timm or transformers, or a folder that one of them saved."
        raise unloadable(name, error, hint) from error
    return model


def _weights_digest(module: nn.Module) -> str:
    hashed = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        hashed.update(name.encode())
        hashed.update(tensor.numpy().tobytes())
    return hashed.hexdigest()
