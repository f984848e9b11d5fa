"""A dual encoder: its score is the cosine of a photo's vector and a text's."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.measures.thresholds import shifted
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.models.model import Bound, Model
from hubspoke.spokes.features import Lookup
from hubspoke.spokes.pair import Spokes
from hubspoke.spokes.tokens import kept_tokens_of, too_long_for
from hubspoke.cache.store import Work

_CHUNK = 64


class Towers(Model):
    description = "a dual encoder, which merges only by a dot product"
    offers = "towers"

    def __init__(
        self, spokes: Spokes, *, threshold: float | None, key: str | None, reader: object = None
    ) -> None:
        """`threshold` is the cosine above which a photo and a text match.

        `reader` knows which texts are cut. By default, it is the spoke for texts.
        """
        self._reader = spokes.language.spoke if reader is None else reader
        self._spokes, self.threshold = spokes, threshold or 0
        self.identity, self.key = spokes.vision.spoke.identity, key
        self.has_threshold = threshold is not None

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return too_long_for(self._reader, texts)

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        return kept_tokens_of(self._reader, texts)

    def work(self, items: Items, photos: Integers, texts: Integers) -> Sequence[Work[Any]]:
        return self._spokes.work(items)

    def on(self, items: Items) -> Bound:
        vision, language = self._spokes.encode(items)
        if vision.matrix.shape[1] != language.matrix.shape[1]:
            raise InputError(
                f"{self.identity['model']} gives photos {vision.matrix.shape[1]} dimensions and "
                f"texts {language.matrix.shape[1]}. Project both into its shared space."
            )
        return _Cosines(_Directions(vision), _Directions(language), self.threshold)


def sigmoid_threshold(model: Any) -> float | None:
    """The cosine at which SigLIP's sigmoid is one half. CLIP has none."""
    if getattr(model, "logit_bias", None) is None:
        return None
    return float(-model.logit_bias.item() / math.exp(model.logit_scale.item()))


class _Directions:
    """One tower's vectors. Cosines are taken in float64, since in float32 near ones would tie."""

    def __init__(self, side: Lookup) -> None:
        self.rows, self.matrix = side.rows, side.matrix
        if self.matrix.dtype == np.float64:  # Its squares may be too small or too large for it.
            _, exponents = np.frexp(np.abs(self.matrix).max(axis=1, keepdims=True))
            self.matrix = np.ldexp(self.matrix, -exponents)
        parts = (self.matrix[rows] for rows in _chunks(len(self.matrix)))
        lengths = np.sqrt(np.concatenate([_dots(part, part) for part in parts]))
        self.lengths = np.where(lengths > 0, lengths, 1)

    def __getitem__(self, items: Integers) -> NDArray[np.float32]:
        """Of unit length."""
        rows = self.rows[items]
        unit = np.empty((len(rows), self.matrix.shape[1]), np.float32)
        return np.divide(self.matrix[rows], self.lengths[rows, None], out=unit)


class _Cosines(Bound):
    def __init__(self, vision: _Directions, language: _Directions, threshold: float) -> None:
        self._vision, self._language, self._threshold = vision, language, threshold

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        return shifted(self.unshifted_logits(photos, texts), self._threshold)

    def unshifted_logits(self, photos: Integers, texts: Integers) -> Floats:
        vision, language = self._vision, self._language
        seen, read, dots = vision.rows[photos], language.rows[texts], np.empty(len(photos))
        for rows in _chunks(len(photos)):
            dots[rows] = _dots(
                _taken(vision.matrix, seen[rows]), _taken(language.matrix, read[rows])
            )
        dots /= vision.lengths[seen] * language.lengths[read]
        return 0 - dots[None]

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        return {"vision": self._vision[photos], "language": self._language[texts]}

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        """Its joint vector is the product of its two, whose sum is its score."""
        vision, language = self._vision[photos], self._language[texts]
        return HiddenStates((vision * language)[:, None], twin=_rotated(vision) * language)

    def text_vectors(self, texts: Integers) -> NDArray[np.float32]:
        return self._language[texts]


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def _taken(matrix: NDArray[np.floating], rows: Integers) -> NDArray[np.floating]:
    """Those rows, or just one if they are all the same, as they are in the additive projection."""
    return matrix[rows[:1] if (rows == rows[0]).all() else rows]


def _dots(a: NDArray[np.floating], b: NDArray[np.floating]) -> Floats:
    """Of each row with its like. A row gives the same bits in any place."""
    return np.asarray(np.vecdot(a.astype(np.float64), b.astype(np.float64)))


def _rotated(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """A fixed random rotation. It keeps all that a tower knows, and undoes its alignment."""
    rng, dims = np.random.default_rng(stream("twin")), vectors.shape[1]
    for _ in range(2):
        flipped = vectors[:, rng.permutation(dims)] * rng.choice(
            np.array([-1, 1], np.float32), dims
        )
        vectors = np.asarray(fft.dct(flipped, norm="ortho"), np.float32)
    return vectors
