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
from hubspoke.cache.stages import array_digest
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.models.towers import sigmoid_threshold
from hubspoke.spokes.engine import like_weights
from hubspoke.spokes.fingerprints import PROBE_TEXT, Side, probe_photo, tower_fingerprint
from hubspoke.spokes.sentence_spoke import SentenceTokens
from hubspoke.spokes.tokens import by_length, in_given_order, packed

if TYPE_CHECKING:
    from hubspoke.spokes.ready_made import ReadyMade

_Preprocess = Callable[[Image.Image], Tensor]
_TRIES, _TOKENISED_AT_ONCE, _BATCH = 16, 512, 16


class OpenClipTowers:
    def __init__(self, name: str, model: Any, preprocess: _Preprocess, tokenizer: Any) -> None:
        self._model, self._preprocess, self._tokenizer = model, preprocess, tokenizer
        self.threshold, self.warnings = sigmoid_threshold(self.model), []
        if _is_random(preprocess):
            self._preprocess = _for_evaluation(name, model, preprocess)
            self.warnings.append(
                f"{name} came with a random transform, as for training, and was scored with its "
                "transform for evaluation. That is the last of the three values that "
                "open_clip.create_model_and_transforms gives."
            )

    @property
    def model(self) -> Any:
        return self._model

    def prepare(self, image: Image.Image) -> Tensor:
        return self._preprocess(image)

    def preparation(self, side: Side) -> str:
        """A transform or a tokenizer is known by its kind, and by what it makes of one input."""
        helper: Any = self._preprocess if side == "vision" else self._tokenizer
        made = helper(probe_photo() if side == "vision" else [PROBE_TEXT])
        return digest(id(helper), type(helper).__name__, array_digest(made.float().numpy()))

    @torch.no_grad()
    def fingerprint(self, side: Side) -> str:
        """open_clip keeps most of its text tower under no name of its own."""
        if side == "vision":
            tower = getattr(self.model, "visual", self.model)
            probed = self.encode_images([self.prepare(probe_photo())])
        else:
            tower, probed = self.model, self.encode_texts([PROBE_TEXT])
        return tower_fingerprint(tower, side, probed.cpu().double(), self.preparation(side))

    def encode_images(self, prepared: Sequence[Tensor]) -> Any:
        tower = getattr(self.model, "visual", self.model)
        return self.model.encode_image(like_weights(torch.stack(list(prepared)), tower))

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

    def __init__(self, source: "ReadyMade") -> None:
        from hubspoke.spokes.towers import TextTower

        self._source, self._texts, self.model = source, TextTower(source), source.model
        self.too_long, self.kept_tokens = self._texts.too_long, self._texts.kept_tokens
        self.threshold, self.preparation = sigmoid_threshold(self.model), source.preparation

    def prepare(self, image: Image.Image) -> dict[str, Tensor]:
        from hubspoke.spokes.towers import prepared_photo

        return prepared_photo(image, self._source.pixels)

    @torch.no_grad()
    def fingerprint(self, side: Side) -> str:
        if side == "vision":
            probed = self.encode_images([self.prepare(probe_photo())])
        else:
            probed = self.encode_texts([PROBE_TEXT])
        return tower_fingerprint(self.model, side, probed, self.preparation(side))

    def encode_images(self, prepared: Sequence[dict[str, Tensor]]) -> NDArray[np.float64]:
        from hubspoke.spokes.towers import batches_of, image_features

        batches = batches_of(prepared, len(prepared))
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
