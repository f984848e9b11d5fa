"""Loaded dual encoders of open_clip, transformers and sentence-transformers."""

import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from hubspoke.cache.spoke import in_batches
from hubspoke.errors import InputError
from hubspoke.models.towers import sigmoid_threshold
from hubspoke.spokes.engine import like_weights
from hubspoke.spokes.sentence_spoke import SentenceTokens
from hubspoke.spokes.tokens import by_length, in_given_order, packed

if TYPE_CHECKING:
    from hubspoke.spokes.ready_made import LoadedModel

_Preprocess = Callable[[Image.Image], Tensor]
_TRIES, _TOKENISED_AT_ONCE, _BATCH = 16, 512, 16


class OpenClipTowers:
    def __init__(self, name: str, model: Any, preprocess: _Preprocess, tokenizer: Any) -> None:
        self.model, self._preprocess, self._tokenizer = model, preprocess, tokenizer
        self.threshold, self.warnings = sigmoid_threshold(model), []
        if _is_random(preprocess):
            self._preprocess = _for_evaluation(name, model, preprocess)
            self.warnings.append(
                f"{name} came with a random transform, as for training, and was scored with its "
                "transform for evaluation. That is the last of the three values that "
                "open_clip.create_model_and_transforms gives."
            )

    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        pixels = torch.stack(list(map(self._preprocess, images)))
        tower = getattr(self.model, "visual", self.model)
        return self.model.encode_image(like_weights(pixels, tower))

    def encode_texts(self, texts: Sequence[str]) -> Any:
        batches = (self._tokenizer(batch) for batch in in_batches(texts, _BATCH))
        return torch.cat([self.model.encode_text(like_weights(ids, self.model)) for ids in batches])

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes]:
        return self._tokens(texts)

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Which texts are cut: those that leave no room for a word in a context one token longer.

        With a tokenizer that takes no length, a text that just fits counts too.
        """
        wider = {}
        if "context_length" in inspect.signature(self._tokenizer).parameters:
            wider["context_length"] = self._tokenizer(["a"]).shape[1] + 1
        longer = self._tokens([f"{text} a" for text in texts], **wider)
        return np.array([a == b for a, b in zip(self._tokens(texts, **wider), longer, strict=True)])

    def _tokens(self, texts: Sequence[str], **options: int) -> list[bytes]:
        batches = in_batches(texts, _TOKENISED_AT_ONCE)
        return packed(
            ids for batch in batches for ids in self._tokenizer(batch, **options).tolist()
        )


def _is_random(preprocess: _Preprocess) -> bool:
    """Whether a transform is random.

    It is tried on a square photo, since a random crop of a long one falls back on its centre.
    """
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    with torch.random.fork_rng(devices=[]):
        first = preprocess(noise.copy())
        return not all(torch.equal(preprocess(noise.copy()), first) for _ in range(_TRIES))


def _for_evaluation(name: str, model: Any, given: _Preprocess) -> _Preprocess:
    """The model's own transform, if it gives a plain photo the size and scale that `given` does."""
    if settings := getattr(getattr(model, "visual", None), "preprocess_cfg", None):
        library = importlib.import_module("open_clip.transform")
        fixed: _Preprocess = library.image_transform_v2(library.PreprocessCfg(**settings), False)
        plain = Image.new("RGB", (96, 96), (200, 90, 30))
        with torch.random.fork_rng(devices=[]):
            if any(torch.equal(given(plain.copy()), fixed(plain)) for _ in range(_TRIES)):
                return fixed
    raise InputError(
        f"{name} comes with a random transform, as for training, so its scores would be random. "
        "Pass the transform for evaluation: the last of the three values that "
        "open_clip.create_model_and_transforms gives."
    )


class TransformersTowers:
    warnings: Sequence[str] = ()

    def __init__(self, source: "LoadedModel") -> None:
        from hubspoke.spokes.towers import TextTower

        self._source, self._texts, self.model = source, TextTower(source), source.model
        self.too_long, self.kept_tokens = self._texts.too_long, self._texts.kept_tokens
        self.threshold = sigmoid_threshold(self.model)

    def encode_images(self, images: Sequence[Image.Image]) -> NDArray[np.float64]:
        from hubspoke.spokes.towers import image_features, pixel_batches

        batches = pixel_batches(images, self._source.pixels, len(images))
        return np.concatenate([self._vectors(image_features, "vision", b) for b in batches])

    def encode_texts(self, texts: Sequence[str]) -> NDArray[np.float64]:
        from hubspoke.spokes.towers import text_features

        return self._texts.through(partial(self._vectors, text_features, "text"), texts)

    def _vectors(
        self, features: Callable[..., Tensor], side: str, inputs: Mapping[str, Tensor]
    ) -> NDArray[np.float64]:
        tower = getattr(self.model, f"{side}_model", self.model)
        moved = {name: like_weights(tensor, tower) for name, tensor in inputs.items()}
        return features(self.model, moved).cpu().double().numpy()


class SentenceTowers:
    """A sentence-transformers model that takes photos too, such as its CLIP."""

    threshold = None
    warnings: Sequence[str] = ()

    def __init__(self, name: str, model: Any) -> None:
        if not model.supports("image"):
            raise InputError(
                f"{name} is text-only and takes no photo. Pass a vision-language model."
            )
        self.model, self._tokens = model, SentenceTokens(model)
        self.too_long, self.kept_tokens = self._tokens.too_long, self._tokens.kept_tokens

    def encode_images(self, images: Sequence[Image.Image]) -> NDArray[np.float64]:
        return self._vectors(list(images))

    def encode_texts(self, texts: Sequence[str]) -> NDArray[np.float64]:
        batches = list(by_length(self._tokens.lengths(texts), _BATCH))
        return in_given_order(batches, [self._vectors([texts[i] for i in b]) for b in batches])

    def _vectors(self, inputs: list[Any]) -> NDArray[np.float64]:
        vectors = self.model.encode(inputs, convert_to_tensor=True, show_progress_bar=False)
        return np.asarray(vectors.cpu().double().numpy())
