"""The three kinds of model that an audit sees: towers, a scorer of pairs, and a trained hub."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.photo import Photo
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.hubs.heads import Probe
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup, extract, photo_inputs, text_inputs
from hubspoke.spokes.store import Store

Pair = tuple[Photo, str]
_CHUNK = 512


@dataclass(frozen=True)
class Items:
    """An audit's distinct photos, by the digest of their bytes, and its distinct texts."""

    photos: Mapping[str, Photo]
    texts: Sequence[str]


@dataclass(frozen=True)
class Outputs:
    logits: Floats
    """For each requested pair. Higher says "foil", and 0 is the threshold if there is one."""
    spaces: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    """The vectors of the pairs to show, as `joint`, or as `vision` and `language`."""


class Audited(Protocol):
    @property
    def identity(self) -> dict[str, str]: ...

    @property
    def has_threshold(self) -> bool: ...

    @property
    def is_costly(self) -> bool:
        """Whether each new pairing of a photo and a text needs a pass of the whole model."""

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        """Which texts it cuts short, if that is known."""

    def run(self, items: Items, photos: Integers, texts: Integers, shown: Integers) -> Outputs:
        """Scores distinct pairs of items, and gives the vectors of those at the places `shown`."""


@dataclass(frozen=True)
class _TwoSpokes:
    vision: Store[Photo]
    language: Store[str]

    is_costly = False

    @property
    def identity(self) -> dict[str, str]:
        return self.vision.spoke.identity

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return _too_long(self.language.spoke, texts)

    def _vectors(self, photos: Mapping[str, Photo], texts: Sequence[str]) -> tuple[Lookup, Lookup]:
        language = extract(self.language, text_inputs(texts), description="Encoding texts")
        vision = extract(self.vision, photo_inputs(photos), description="Encoding photos")
        return vision.lookup(photos), language.lookup(texts)


@dataclass(frozen=True)
class Towers(_TwoSpokes):
    threshold: float | None
    """The cosine above which a photo and a text match."""

    @property
    def has_threshold(self) -> bool:
        return self.threshold is not None

    def run(self, items: Items, photos: Integers, texts: Integers, shown: Integers) -> Outputs:
        vision, language = (side[:] for side in self._vectors(items.photos, items.texts))
        if vision.shape[1] != language.shape[1]:
            raise InputError(
                f"{self.identity['model']} gives photos {vision.shape[1]} dimensions and texts "
                f"{language.shape[1]}. Project both into its shared space."
            )
        images, captions = (
            side / np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1e-30)
            for side in (vision, language)
        )
        chunks = (slice(start, start + _CHUNK) for start in range(0, len(photos), _CHUNK))
        cosines = [(images[photos[rows]] * captions[texts[rows]]).sum(axis=1) for rows in chunks]
        logits = (self.threshold or 0) - np.concatenate(cosines, dtype=np.float64)
        return Outputs(
            logits, {"vision": images[photos[shown]], "language": captions[texts[shown]]}
        )


@dataclass(frozen=True)
class TrainedHub(_TwoSpokes):
    hub: Hub
    probe: Probe
    prepare: Callable[[str], str]
    """What its study did to captions."""
    weights: dict[str, str]

    has_threshold = True

    @property
    def identity(self) -> dict[str, str]:
        return self.weights

    def run(self, items: Items, photos: Integers, texts: Integers, shown: Integers) -> Outputs:
        vectors = self._vectors(items.photos, [self.prepare(text) for text in items.texts])
        hub = FrozenHub(self.hub, *vectors)
        joint = hub.joint(photos[shown], texts[shown])
        return Outputs(hub.logits(self.probe, photos, texts), {"joint": joint})


@dataclass(frozen=True)
class PairScorer:
    """Its spoke gives each pair its score, followed by its joint vector if it has one."""

    store: Store[Pair]
    threshold: float | None

    is_costly = True

    @property
    def identity(self) -> dict[str, str]:
        return self.store.spoke.identity

    @property
    def has_threshold(self) -> bool:
        return self.threshold is not None

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return _too_long(self.store.spoke, texts)

    def run(self, items: Items, photos: Integers, texts: Integers, shown: Integers) -> Outputs:
        files = list(items.photos.items())
        pairs = (
            (*files[photo], items.texts[text]) for photo, text in zip(photos, texts, strict=True)
        )
        inputs = {digest(sha, text): (crop, text) for sha, crop, text in pairs}
        vectors = self.store.vectors(inputs, description="Scoring pairs")
        logits = (self.threshold or 0) - vectors[:, 0].astype(np.float64)
        return Outputs(logits, {"joint": vectors[shown, 1:]} if vectors.shape[1] > 1 else {})


def _too_long(spoke: object, texts: Sequence[str]) -> NDArray[np.bool_] | None:
    return np.asarray(spoke.too_long(texts)) if hasattr(spoke, "too_long") else None
