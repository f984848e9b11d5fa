"""The user's own object as an audited model. It is cached only if it offers a revision."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from torch import nn

from hubspoke import devices
from hubspoke.cache.keys import output_key
from hubspoke.cache.spoke import in_batches
from hubspoke.cache.store import FeatureStore, KeepingStore, MemoryStore, Split, in_order
from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.float32 import Dtypes
from hubspoke.models.joint_layers import JointLayers
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.pair_scorer import PairScorer, by_few_photos
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.models.source import ModelSource
from hubspoke.models.tower_memory import TowerMemory
from hubspoke.models.towers import Towers
from hubspoke.models.user_methods import (
    Batch,
    LayerVectors,
    Method,
    pair_batches,
    photo_batches,
    revision_of,
    text_batches,
)
from hubspoke.spokes.pair import Spokes

Input = TypeVar("Input")
_TEXTS_FOR_LOADED_TOWERS, _PREPARED_PHOTOS = 512, 16
_BOTH = (
    "{name} has score() and also two encoders. Its score() was not called: it was scored by their "
    "cosine. To audit score(), pass an object that has only that."
)


def open_model(source: ModelSource) -> Model | None:
    if source.place is not None:
        return None
    name, model = source.name, source.model
    if isinstance(model, type):
        raise InputError(f"{name} is the class {model.__name__}. Pass an instance of it.")
    require_evaluation_mode(name, model)
    threshold = _threshold(name, model)
    identity = {"model": name} | _revision(model)
    key = output_key(identity, repr(threshold)) if "revision" in identity else None
    # It may look its scores up, and then knows only the sets' own photos and texts.
    info = ModelInfo(threshold=threshold, key=key, may_look_up=True, gets_maps=False)
    if isinstance(model, DualEncoder):
        vision = _store(identity, model, "encode_images", photo_batches, in_order)
        language = _store(identity, model, "encode_texts", text_batches, in_order)
        warnings = [_BOTH.format(name=name)] if isinstance(model, Scorer) else []
        return Towers(Spokes(vision, language), replace(info, warnings=warnings))
    if isinstance(model, Scorer):
        layers = None
        if hasattr(model, "layer_vectors"):
            spoke = JointLayers(identity, LayerVectors(identity, model), None)
            layers = (FeatureStore if key else MemoryStore)(spoke, split=by_few_photos)
        return PairScorer(
            _store(identity, model, "score", pair_batches, by_few_photos), layers, info
        )
    raise InputError(
        f"{name} is a {type(model).__name__}, which has neither score(images, texts) nor both "
        "encode_images(images) and encode_texts(texts). Wrap it as in docs/audit.md."
    )


def open_loaded_towers(source: ModelSource, towers: Any, untrained: Spokes | None = None) -> Model:
    """A model over a class of `loaded_towers`. Those batch texts, and know which ones they cut."""
    identity, memory = {"model": source.name}, source.memory or TowerMemory()

    def of_photos(photos: Sequence[Photo]) -> Iterable[Batch]:
        prepared = memory.prepared(photos, towers.prepare, towers.preparation("vision"))
        return ((batch,) for batch in in_batches(prepared, _PREPARED_PHOTOS))

    def store(side: str, method: str, batches: Callable[..., Iterable[Batch]]) -> MemoryStore[Any]:
        kept = MemoryStore(Method(identity, towers, method, batches), has_one_width=True)
        if source.memory and hasattr(towers, "fingerprint"):
            kept.rows = memory.vectors(side, towers.fingerprint(side))
        return kept

    is_prepared = hasattr(towers, "prepare")
    spokes = Spokes(
        store("vision", "encode_images", of_photos if is_prepared else photo_batches),
        store("language", "encode_texts", partial(text_batches, size=_TEXTS_FOR_LOADED_TOWERS)),
    )
    info = ModelInfo(
        threshold=towers.threshold, text_reader=towers, gets_maps=False, warnings=towers.warnings
    )
    return Towers(spokes, info, untrained)


def _store(
    identity: dict[str, str],
    model: object,
    method: str,
    batches: Callable[[Sequence[Input]], Iterable[Batch]],
    split: Split[Input],
) -> KeepingStore[Input]:
    kind = FeatureStore if "revision" in identity else MemoryStore
    return kind(Method(identity, model, method, batches), split=split, has_one_width=True)


def require_evaluation_mode(name: str, model: object) -> None:
    if isinstance(model, nn.Module) and model.training:
        raise InputError(f"{name} is in training mode, so its scores may be random. Call .eval().")


def _threshold(name: str, model: object) -> float | None:
    if (given := getattr(model, "threshold", None)) is None:
        return None
    with suppress(TypeError, ValueError, RuntimeError):
        if math.isfinite(threshold := float(given)):
            return threshold
    raise InputError(f"{name}.threshold is {given!r}. It must be one finite number, or None.")


def _revision(model: object) -> dict[str, str]:
    """What its outputs are cached under, if it has a revision. The caller's autocast counts."""
    if (revision := revision_of(model)) is None:
        return {}
    identity = {"class": type(model).__qualname__, "revision": revision}
    dtypes = devices.callers_dtypes()
    return identity if dtypes == Dtypes() else identity | {"precision": str(tuple(dtypes))}
