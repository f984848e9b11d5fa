"""A dual encoder: its score is the cosine of a photo's vector and a text's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.inside import Inside
from hubspoke.models.model import Bound, Model
from hubspoke.spokes.features import Lookup
from hubspoke.spokes.pair import Spokes
from hubspoke.spokes.spoke import too_long_for
from hubspoke.spokes.store import Work

_CHUNK = 512


class Towers(Model):
    description = "a dual encoder, which merges only by a dot product"
    offers = "towers"

    def __init__(self, spokes: Spokes, *, threshold: float | None, key: str | None) -> None:
        """`threshold` is the cosine above which a photo and a text match."""
        self._spokes, self.threshold = spokes, threshold or 0
        self.identity, self.key = spokes.vision.spoke.identity, key
        self.has_threshold = threshold is not None

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return too_long_for(self._spokes.language.spoke, texts)

    def work(self, items: Items, photos: Integers, texts: Integers) -> Sequence[Work[Any]]:
        return self._spokes.work(items)

    def on(self, items: Items) -> Bound:
        vision, language = self._spokes.encode(items)
        if vision.matrix.shape[1] != language.matrix.shape[1]:
            raise InputError(
                f"{self.identity['model']} gives photos {vision.matrix.shape[1]} dimensions and "
                f"texts {language.matrix.shape[1]}. Project both into its shared space."
            )
        return _Cosines(_unit_length(vision), _unit_length(language), self.threshold)


def sigmoid_threshold(model: Any) -> float | None:
    """The cosine at which SigLIP's sigmoid is one half. CLIP has none."""
    if getattr(model, "logit_bias", None) is None:
        return None
    return float(-model.logit_bias.item() / math.exp(model.logit_scale.item()))


class _Cosines(Bound):
    def __init__(self, vision: Lookup, language: Lookup, threshold: float) -> None:
        self._vision, self._language, self._threshold = vision, language, threshold

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        cosines = np.empty((1, len(photos)))
        for start in range(0, len(photos), _CHUNK):
            rows = slice(start, start + _CHUNK)
            cosines[0, rows] = (self._vision[photos[rows]] * self._language[texts[rows]]).sum(
                axis=1
            )
        return self._threshold - cosines

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        return {"vision": self._vision[photos], "language": self._language[texts]}

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> Inside:
        """Its joint vector is the product of its two, whose sum is its score."""
        vision, language = self._vision[photos], self._language[texts]
        return Inside((vision * language)[:, None], twin=_rotated(vision) * language)

    def text_vectors(self, texts: Integers) -> NDArray[np.float32]:
        return self._language[texts]


def _rotated(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """A fixed random rotation. It keeps all that a tower knows, and undoes its alignment."""
    rng, dims = np.random.default_rng(stream("twin")), vectors.shape[1]
    for _ in range(2):
        flipped = vectors[:, rng.permutation(dims)] * rng.choice(
            np.array([-1, 1], np.float32), dims
        )
        vectors = np.asarray(fft.dct(flipped, norm="ortho"), np.float32)
    return vectors


def _unit_length(side: Lookup) -> Lookup:
    lengths = np.linalg.norm(side.matrix, axis=1, keepdims=True)
    return Lookup(side.matrix / np.maximum(lengths, 1e-30), side.rows)
