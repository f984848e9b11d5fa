"""A vision-language model of transformers, with its own preprocessing."""

import copy
import json
import uuid
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.spokes.checkpoints import NO_PROCESSOR, find_checkpoint, load_quietly
from hubspoke.spokes.failures import require_vocabulary
from hubspoke.spokes.faster_layers import with_faster_layers
from hubspoke.spokes.memory import require_room
from hubspoke.spokes.tokens import by_length, packed

SUPPORTED = (
    "Supported are dual encoders of transformers (CLIP, SigLIP and their kin), ViLT, BLIP and "
    "BridgeTower with a matching head, its image-text-to-text models (SmolVLM, LLaVA, Qwen-VL and "
    "their kin), and a hub's folder in a run. For any other, pass hubspoke.audit an object "
    "with score(images, texts): see docs/audit.md."
)
# AutoModel would drop the matching head, so each class is named.
MATCHING_CLASSES = {
    "vilt": "ViltForImageAndTextRetrieval",
    "blip": "BlipForImageTextRetrieval",
    "bridgetower": "BridgeTowerForImageAndTextRetrieval",
}
_GENERATIVE_CLASS = "AutoModelForImageTextToText"
_GEMMA_VOCABULARY = 256_000
_TOWERS = "get_image_features", "get_text_features"


class ReadyMade:
    """A checkpoint with its processor. The weights are loaded only when they are used."""

    dtype = torch.float32
    may_be_exported = True
    _trust_remote_code = False

    def __init__(self, name: str, *, trust_remote_code: bool = False) -> None:
        self._checkpoint = find_checkpoint(name, hint=SUPPORTED)
        self.name, self.identity = self._checkpoint.name, self._checkpoint.identity
        self._trust_remote_code = trust_remote_code
        self.config = self._load(transformers.AutoConfig)
        self.kind: str = self.config.model_type
        known = transformers.MODEL_MAPPING.get(type(self.config), None)
        if known is not None and self._has_towers:
            self._require_towers(known)

    @property
    def is_generative(self) -> bool:
        is_known = type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        has_custom_code = _GENERATIVE_CLASS in getattr(self.config, "auto_map", {})
        return (is_known or has_custom_code) and self.kind not in MATCHING_CLASSES

    def choose_precision(self, device: str) -> None:
        """Sets the dtype: float32 on a CPU; on a GPU, the checkpoint's, or float16 with --half."""
        if device != "cpu":
            stored = self.config.dtype or self.config.get_text_config().dtype or torch.float32
            self.dtype = torch.float16 if devices.precision() == "float16" else stored
        self.identity = self.identity | {"precision": str(self.dtype).removeprefix("torch.")}

    def require_room(self) -> None:
        """Refuses a generative model whose weights do not fit the device."""
        trust = {"trust_remote_code": self._trust_remote_code}
        require_room(self.name, self._loader, copy.deepcopy(self.config), self.dtype, **trust)

    @cached_property
    def processor(self) -> Any:
        processor = self._load(transformers.AutoProcessor)
        if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
            raise InputError(f"{self.name} has no processor for photos and texts. {NO_PROCESSOR}")
        require_vocabulary(self.name, processor.tokenizer)
        return processor

    @cached_property
    def model(self) -> Any:
        return self.load_model()

    def load_model(self) -> Any:
        if self.is_generative:
            self.require_room()
        model, report = self._load(self._loader, dtype=self.dtype, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{self.name} lacks {len(missing)} weights of {type(model).__name__}, such as "
                f"{missing[0]}, which would be random. Use a checkpoint that was saved whole, "
                "with its matching head if it has one."
            )
        if self._has_towers:
            self._require_towers(model)
        return with_faster_layers(model.eval())

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("model", None)

    @property
    def pads_to_limit(self) -> bool:
        """Whether texts are padded to the limit, unmasked. SigLIP reads its last position."""
        return self.kind.startswith("siglip")

    @property
    def is_siglip_2(self) -> bool:
        """Whether it is SigLIP 2, which needs lower case that its Gemma tokenizer may not give.

        Its checkpoints of a fixed resolution have the first SigLIP's kind.
        """
        if self.kind == "siglip":
            return bool(self.config.get_text_config().vocab_size == _GEMMA_VOCABULARY)
        return self.kind == "siglip2"

    def tokens(self, texts: Sequence[str]) -> dict[str, Any]:
        # Padding on the left would move a text's positions by the length of its batch.
        to_longest = {"padding": "longest", "padding_side": "right"}
        padding = {"padding": "max_length"} if self.pads_to_limit else to_longest
        tokens = self.processor.tokenizer(
            list(texts),
            **padding,
            truncation=True,
            max_length=self._limit,
            return_attention_mask=not self.pads_to_limit,
            return_tensors="pt",
        )
        return dict(tokens)

    def pixels(self, images: Sequence[object]) -> dict[str, Any]:
        return dict(self.processor.image_processor(list(images), return_tensors="pt"))

    def preparation(self, side: str) -> str:
        """Identifies how one tower's inputs are prepared."""
        if side == "vision":
            images = self.processor.image_processor
            return digest(type(images).__name__, json.dumps(images.to_dict(), default=str))
        words = self.processor.tokenizer
        if fast := getattr(words, "backend_tokenizer", None):
            # It keeps the padding and the truncation of its last call.
            rules = json.loads(fast.to_str()) | {"padding": None, "truncation": None}
        elif pieces := getattr(words, "sp_model", None):
            rules = {
                "model": pieces.serialized_model_proto().hex(),
                "added": words.get_added_vocab(),
            }
        else:
            return uuid.uuid4().hex
        options = words.special_tokens_map, getattr(words, "do_lower_case", None)
        sides = words.padding_side, words.truncation_side
        return digest(
            type(words).__name__, rules, str(options), sides, self._limit, self.is_siglip_2
        )

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        tokens = self.processor.tokenizer(list(texts), verbose=False)["input_ids"]
        return np.array([len(ids) > self._limit for ids in tokens])

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes]:
        return packed(self._ids(texts))

    def text_batches(self, texts: Sequence[str], size: int) -> list[list[int]]:
        """The texts' places, in batches in which `tokens` pads each text as it would alone."""
        lengths = [0] * len(texts) if self.pads_to_limit else list(map(len, self._ids(texts)))
        return list(by_length(lengths, size))

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        tokens = self.processor.tokenizer(list(texts), truncation=True, max_length=self._limit)
        return list(tokens["input_ids"])

    @cached_property
    def _limit(self) -> int:
        text = self.config.get_text_config()
        positions = getattr(text, "max_position_embeddings", 512)
        if self.kind == "bridgetower":  # As in RoBERTa, positions start after the padding's id.
            positions -= text.pad_token_id + 1
        return int(min(self.processor.tokenizer.model_max_length, positions))

    @property
    def _has_towers(self) -> bool:
        return not (self.is_generative or self.kind in MATCHING_CLASSES)

    @property
    def _loader(self) -> Any:
        usual = _GENERATIVE_CLASS if self.is_generative else "AutoModel"
        return getattr(transformers, MATCHING_CLASSES.get(self.kind, usual))

    def _load(self, loader: Any, **options: object) -> Any:
        options["trust_remote_code"] = self._trust_remote_code
        return load_quietly(loader, self._checkpoint, hint=SUPPORTED, **options)

    def _require_towers(self, model: object) -> None:
        if not all(hasattr(model, method) for method in _TOWERS):
            fault = "is not supported"
            if getattr(model, "input_modalities", None) in ("text", ("text",)):
                fault = "is text-only and takes no photo. Name a vision-language model"
            raise InputError(f"{self.name} is a {self.kind} model, which {fault}. {SUPPORTED}")


class LoadedModel(ReadyMade):
    """A model that the caller has loaded."""

    def __init__(self, name: str, model: Any, processor: Any) -> None:
        self.name, self.identity = name, {"model": name}
        self.config, self.kind = model.config, model.config.model_type
        vars(self).update(model=model, processor=processor)
        require_vocabulary(name, getattr(processor, "tokenizer", None))
        if self.is_generative:
            self.identity["precision"] = str(model.dtype).removeprefix("torch.")
            if model.get_output_embeddings() is None and not model.can_generate():
                raise InputError(f"{name} has no output layer. Load it as {_GENERATIVE_CLASS}.")
        elif self._has_towers:
            self._require_towers(model)
        elif MATCHING_CLASSES[self.kind] not in (type(part).__name__ for part in model.modules()):
            raise InputError(
                f"{name} has no matching head. Load it as {MATCHING_CLASSES[self.kind]}."
            )

    @property
    def is_of_transformers(self) -> bool:
        """Whether transformers would build this very class from its configuration."""
        return type(self.model) is transformers.MODEL_MAPPING.get(type(self.config), None)

    def release(self) -> None:
        """Frees nothing, since the weights are the caller's."""
