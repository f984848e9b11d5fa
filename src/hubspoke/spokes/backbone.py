"""Any vision model of transformers as the spoke for photos and boxes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.spokes.checkpoints import find_checkpoint, load_quietly
from hubspoke.spokes.engine import KeywordEngine
from hubspoke.spokes.towers import encode_photos, photo_engine

_HINT = "Name a vision model of timm or transformers, such as facebook/dinov2-small."


class BackboneSpoke:
    """Its pooled output. With no trained pooler, its class token, or else its tokens' mean."""

    def __init__(self, name: str) -> None:
        self._checkpoint = find_checkpoint(name, hint=_HINT)
        self.identity = self._checkpoint.identity
        self._config = load_quietly(transformers.AutoConfig, self._checkpoint, hint=_HINT)
        known = transformers.MODEL_MAPPING.get(type(self._config), None)
        if hasattr(known, "get_text_features"):
            raise InputError(f'{name} has two towers. Write "tower:{name}" for its vision tower.')
        if getattr(known, "main_input_name", None) != "pixel_values":
            raise InputError(f"{name} is a {self._config.model_type} model, not of photos. {_HINT}")
        if hasattr(self._config, "mask_ratio"):  # A masked autoencoder would hide most patches.
            self._config.mask_ratio = 0.0

    def encode(self, inputs: Sequence[Photo]) -> NDArray[np.float32]:
        return encode_photos(inputs, self._pixels, self._engine)

    def _pixels(self, images: Sequence[object]) -> dict[str, Any]:
        return dict(self._processor(list(images), return_tensors="pt"))

    @cached_property
    def _processor(self) -> Any:
        return load_quietly(transformers.AutoImageProcessor, self._checkpoint, hint=_HINT)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("_engine", None)

    @cached_property
    def _engine(self) -> KeywordEngine:
        options = {"config": self._config, "dtype": torch.float32, "output_loading_info": True}
        model, report = load_quietly(
            transformers.AutoModel, self._checkpoint, hint=_HINT, **options
        )
        missing = sorted(report["missing_keys"])
        if others := [name for name in missing if not name.startswith("pooler.")]:
            raise InputError(
                f"{self._checkpoint.name} lacks {len(others)} weights, such as {others[0]}, which "
                "would be random. Use a checkpoint that was saved whole."
            )
        has_class_token = any(name.endswith("cls_token") for name in model.state_dict())

        def pooled(backbone: Any, pixels: dict[str, Any]) -> Tensor:
            output = backbone(**pixels)
            vectors: Tensor | None = getattr(output, "pooler_output", None)
            if vectors is not None and not missing:
                return vectors.flatten(1)
            tokens: Tensor = output.last_hidden_state
            if tokens.ndim == 4:  # A map of features.
                return tokens.mean(dim=(2, 3))
            return tokens[:, 0] if has_class_token else tokens.mean(dim=1)

        return photo_engine(model.eval(), pooled, self.identity, self._pixels)
