"""A vision-language model of transformers, with its own preprocessing."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from hubspoke.errors import InputError
from hubspoke.spokes.checkpoints import find_checkpoint, load_quietly

SUPPORTED = (
    "Supported are dual encoders of transformers (CLIP, SigLIP and their kin), ViLT, BLIP and "
    "BridgeTower with a matching head, and a hub's folder in a run. For any other, pass "
    "hubspoke.audit an object with score(images, texts): see docs/audit.md."
)
# AutoModel would drop the matching head, so each class is named.
MATCHING_CLASSES = {
    "vilt": "ViltForImageAndTextRetrieval",
    "blip": "BlipForImageTextRetrieval",
    "bridgetower": "BridgeTowerForImageAndTextRetrieval",
}
_TOWERS = "get_image_features", "get_text_features"


class ReadyMade:
    """Its weights are loaded only when they are used."""

    def __init__(self, name: str, *, trust_remote_code: bool = False) -> None:
        self._checkpoint = find_checkpoint(name, hint=SUPPORTED)
        self.name, self.identity = name, self._checkpoint.identity
        self._trust_remote_code = trust_remote_code
        self.config = self._load(transformers.AutoConfig)
        self.kind: str = self.config.model_type
        known = transformers.MODEL_MAPPING.get(type(self.config), None)
        if known is not None and self.kind not in MATCHING_CLASSES:
            self._require_towers(known)

    @cached_property
    def processor(self) -> Any:
        return self._load(transformers.AutoProcessor)

    @cached_property
    def model(self) -> Any:
        return self.load_model()

    def load_model(self) -> Any:
        loader = getattr(transformers, MATCHING_CLASSES.get(self.kind, "AutoModel"))
        model, report = self._load(loader, dtype=torch.float32, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{self.name} lacks {len(missing)} weights of {type(model).__name__}, such as "
                f"{missing[0]}, which would be random. Use a checkpoint that was saved whole, "
                "with its matching head if it has one."
            )
        if self.kind not in MATCHING_CLASSES:
            self._require_towers(model)
        return model.eval()

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("model", None)

    @property
    def pads_to_limit(self) -> bool:
        """SigLIP reads its last position, and was trained on padding that no mask hid."""
        return self.kind.startswith("siglip")

    def tokens(self, texts: Sequence[str]) -> dict[str, Any]:
        padding = "max_length" if self.pads_to_limit else "longest"
        tokens = self.processor.tokenizer(
            list(texts),
            padding=padding,
            truncation=True,
            max_length=self._limit,
            return_attention_mask=not self.pads_to_limit,
            return_tensors="pt",
        )
        return dict(tokens)

    def pixels(self, images: Sequence[object]) -> dict[str, Any]:
        return dict(self.processor.image_processor(list(images), return_tensors="pt"))

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        tokens = self.processor.tokenizer(list(texts), verbose=False)["input_ids"]
        return np.array([len(own) > self._limit for own in tokens])

    @cached_property
    def _limit(self) -> int:
        text = self.config.get_text_config()
        positions = getattr(text, "max_position_embeddings", 512)
        if self.kind == "bridgetower":  # As in RoBERTa, positions start after the padding's id.
            positions -= text.pad_token_id + 1
        return int(min(self.processor.tokenizer.model_max_length, positions))

    def _load(self, loader: Any, **options: object) -> Any:
        options["trust_remote_code"] = self._trust_remote_code
        return load_quietly(loader, self._checkpoint, hint=SUPPORTED, **options)

    def _require_towers(self, model: object) -> None:
        if not all(hasattr(model, method) for method in _TOWERS):
            raise InputError(
                f"{self.name} is a {self.kind} model, which is not supported. {SUPPORTED}"
            )


class InMemory(ReadyMade):
    """A model that the caller has loaded."""

    def __init__(self, name: str, model: Any, processor: Any) -> None:
        self.name, self.identity = name, {"model": name}
        self.config, self.kind = model.config, model.config.model_type
        vars(self).update(model=model, processor=processor)
        if self.kind not in MATCHING_CLASSES:
            self._require_towers(model)
        elif MATCHING_CLASSES[self.kind] not in (type(own).__name__ for own in model.modules()):
            raise InputError(
                f"{name} has no matching head. Load it as {MATCHING_CLASSES[self.kind]}."
            )
