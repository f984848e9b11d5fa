"""The two towers of a ready-made dual encoder, as spokes."""

import abc
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from hubspoke.cache.spoke import in_batches
from hubspoke.data.images.photo import Crop, Photo, open_all
from hubspoke.errors import InputError
from hubspoke.spokes.engine import (
    EXAMPLE_TEXTS,
    PROBE_TEXTS,
    KeywordEngine,
    batch_size,
    fewest_to_repay_an_export,
    has_export,
    keyword_engine,
)
from hubspoke.spokes.fingerprints import Side
from hubspoke.spokes.ready_made import MATCHING_CLASSES, SUPPORTED, ReadyMade
from hubspoke.spokes.tokens import in_given_order

_IMAGES, _TEXTS = 4, 16
_Processor = Callable[[Sequence[object]], dict[str, Any]]


def dual_encoder(name: str) -> ReadyMade:
    model = ReadyMade(name)
    if model.kind in MATCHING_CLASSES or model.is_generative:
        raise InputError(f"{name} fuses photo and text, and has no towers. Name a CLIP or SigLIP.")
    return model


class _Tower(abc.ABC):
    """Runs in torch until it has inputs enough to repay an export to ONNX, or finds one made."""

    def __init__(self, source: ReadyMade, tower: Side, fingerprint: str | None) -> None:
        """With a `fingerprint`, it shares its outputs with every checkpoint of the same tower."""
        self._source, self.identity = source, source.identity | {"tower": tower}
        if fingerprint:
            kept = {name: self.identity[name] for name in ("model", "precision", "tower")}
            self.identity = kept | {"weights": fingerprint}
        self._encoded = self._expected = 0
        self._engines: dict[bool, KeywordEngine] = {}

    def expect(self, inputs: int) -> None:
        self._expected = max(self._expected, self._encoded + inputs)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        self._engines.clear()
        self._source.release()

    def _engine_for(self, inputs: int) -> KeywordEngine:
        self.expect(inputs)
        self._encoded += inputs
        fewest = fewest_to_repay_an_export() if self._source.may_be_exported else math.inf
        is_exported = self._expected >= fewest or (fewest < math.inf and has_export(self.identity))
        if is_exported not in self._engines:
            self._engines = {is_exported: self._new_engine(is_exported=is_exported)}
        return self._engines[is_exported]

    @abc.abstractmethod
    def _new_engine(self, *, is_exported: bool) -> KeywordEngine: ...


class ImageTower(_Tower):
    def __init__(self, source: ReadyMade, fingerprint: str | None = None) -> None:
        super().__init__(source, "vision", fingerprint)

    def encode(self, inputs: Sequence[Photo]) -> NDArray[np.float32]:
        return encode_photos(inputs, self._source.pixels, self._engine_for(len(inputs)))

    def _new_engine(self, *, is_exported: bool) -> KeywordEngine:
        model, pixels = self._source.model, self._source.pixels
        return photo_engine(model, image_features, self.identity, pixels, is_exported=is_exported)


def encode_photos(
    photos: Sequence[Photo], pixels: _Processor, engine: KeywordEngine
) -> NDArray[np.float32]:
    # A box is made square first, so that a centre crop loses none of it.
    whole = (
        image.resize((max(image.size),) * 2) if isinstance(photo, Crop) else image
        for photo, image in zip(photos, open_all(photos), strict=True)
    )
    return np.concatenate(list(map(engine, pixel_batches(whole, pixels, batch_size(_IMAGES)))))


def pixel_batches(
    images: Iterable[Image.Image], pixels: _Processor, size: int
) -> Iterator[dict[str, Tensor]]:
    """Batches of prepared photos of one shape, in their order.

    Each is prepared alone, so none is padded to another's size, and one is held at full size.
    """
    return batches_of((prepared_photo(image, pixels) for image in images), size)


def prepared_photo(image: Image.Image, pixels: _Processor) -> dict[str, Tensor]:
    return {name: value for name, value in pixels([image]).items() if isinstance(value, Tensor)}


def batches_of(prepared: Iterable[dict[str, Tensor]], size: int) -> Iterator[dict[str, Tensor]]:
    for _, alike in itertools.groupby(prepared, _shapes):
        for batch in in_batches(alike, size):
            yield {name: torch.cat([inputs[name] for inputs in batch]) for name in batch[0]}


def _shapes(inputs: dict[str, Any]) -> list[torch.Size]:
    return [value.shape for value in inputs.values() if isinstance(value, Tensor)]


def photo_engine(
    model: nn.Module,
    call: Callable[[Any, dict[str, Any]], Tensor],
    identity: dict[str, str],
    pixels: _Processor,
    *,
    is_exported: bool = True,
) -> KeywordEngine:
    rng = np.random.default_rng(0)
    noise = [Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8)) for _ in range(5)]
    example, probe = pixels(noise[:2]), pixels(noise[2:])
    # An export takes photos of one size.
    is_exported &= _shapes(pixels(noise[:1])) == _shapes(pixels([noise[0].resize((96, 192))]))
    return keyword_engine(
        model, call, identity, example=example, probe=probe, free_axes=1 if is_exported else None
    )


class TextTower(_Tower):
    def __init__(self, source: ReadyMade, fingerprint: str | None = None) -> None:
        super().__init__(source, "language", fingerprint)
        if source.is_siglip_2:
            self.identity["case"] = "lower"

    def encode(self, inputs: Sequence[str]) -> NDArray[np.float32]:
        return self.through(self._engine_for(len(inputs)), inputs)

    def through(
        self, engine: Callable[[dict[str, Any]], NDArray[Any]], inputs: Sequence[str]
    ) -> NDArray[Any]:
        """The engine's vector for each text's tokens."""
        texts = self._cased(inputs)
        batches = self._source.text_batches(texts, batch_size(_TEXTS))
        tokens = (self._source.tokens([texts[place] for place in batch]) for batch in batches)
        return in_given_order(batches, list(map(engine, tokens)))

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes]:
        return self._source.kept_tokens(self._cased(texts))

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        return self._source.too_long(self._cased(texts))

    def _cased(self, texts: Sequence[str]) -> Sequence[str]:
        return [text.lower() for text in texts] if "case" in self.identity else texts

    def _new_engine(self, *, is_exported: bool) -> KeywordEngine:
        if self._source.pads_to_limit:
            # Only the last position is read, so after its last attention no other is computed.
            last = self._source.model.text_model.encoder.layers[-1]
            for module in (last.self_attn.out_proj, last.layer_norm2):
                module.register_forward_pre_hook(lambda _, states: states[0][:, -1:])
        free_axes = 1 if self._source.pads_to_limit else 2
        return keyword_engine(
            self._source.model,
            text_features,
            self.identity,
            example=self._source.tokens(EXAMPLE_TEXTS),
            probe=self._source.tokens(PROBE_TEXTS),
            free_axes=free_axes if is_exported else None,
        )


def image_features(model: Any, pixels: dict[str, Any]) -> Tensor:
    return pooled(model.get_image_features(**pixels))


def text_features(model: Any, tokens: dict[str, Any]) -> Tensor:
    """The texts' vectors. AIMv2 is kept causal: transformers drops the mask of unpadded texts."""
    with ExitStack() as stack:
        if model.config.model_type == "aimv2":
            for attention in (layer.attention for layer in model.text_model.encoder.layers):
                stack.callback(setattr, attention, "is_causal", attention.is_causal)
                attention.is_causal = True
        return pooled(model.get_text_features(**tokens))


def pooled(output: Any) -> Tensor:
    vectors: Tensor = output if isinstance(output, Tensor) else output.pooler_output
    if vectors.ndim != 2:
        raise InputError(f"The model gives a vector for each token, not each input. {SUPPORTED}")
    return vectors
