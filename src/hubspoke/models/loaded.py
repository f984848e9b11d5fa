"""A model that a program has loaded: of transformers, open_clip or sentence-transformers.

It is scored as it is, on its own device and in its own precision, and nothing of it is cached.
"""

from typing import Any

from torch import nn

from hubspoke.cache.store import MemoryStore
from hubspoke.errors import InputError
from hubspoke.models.loaded_towers import OpenClipTowers, SentenceTowers, TransformersTowers
from hubspoke.models.model import Model
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.models.source import ModelSource
from hubspoke.models.user_methods import kind_in_training
from hubspoke.models.user_object import open_loaded_towers, require_evaluation_mode

_HOW = (
    "Pass a transformers model as (model, processor), and an open_clip model as "
    "(model, preprocess, tokenizer)."
)


def is_loaded(value: object) -> bool:
    """Whether it is a torch module followed by what prepares its inputs, and no list of models."""
    if not isinstance(value, tuple | list) or len(value) not in (2, 3):
        return False
    helpers = (callable(part) and not _is_model(part) for part in value[1:])
    return isinstance(value[0], nn.Module) and not _is_user_object(value[0]) and all(helpers)


def open_model(source: ModelSource) -> Model | None:
    parts: Any = source.model
    if _is_of_sentences(parts):  # Its `encode` sets evaluation mode.
        return open_loaded_towers(source, SentenceTowers(source.name, parts))
    if _is_model(parts) and not _is_user_object(parts):
        raise InputError(f"{source.name} comes without what prepares its inputs. {_HOW}")
    if not is_loaded(parts):
        return None
    require_evaluation_mode(source.name, parts[0])
    if kind := kind_in_training(parts[0]):
        raise InputError(
            f"{source.name} holds a {kind} in training mode, so its scores may be random. Call "
            ".eval() once all its parts are added."
        )
    if len(parts) == 3 and hasattr(parts[0], "encode_image"):
        return open_loaded_towers(source, OpenClipTowers(source.name, *parts))
    if len(parts) == 2 and hasattr(parts[1], "image_processor"):
        return _of_transformers(source, *parts)
    raise InputError(f"{source.name} is a {type(parts[0]).__name__}, with other parts. {_HOW}")


def _is_of_sentences(value: object) -> bool:
    """Whether it is a `SentenceTransformer`, told without that library's slow import."""
    kinds = (kind.__name__ for kind in type(value).__mro__)
    return "SentenceTransformer" in kinds and not _is_user_object(value)


def _is_user_object(value: object) -> bool:
    return isinstance(value, Scorer | DualEncoder)


def _is_model(value: object) -> bool:
    is_known = hasattr(value, "encode_image") or hasattr(value, "save_pretrained")
    return _is_user_object(value) or (isinstance(value, nn.Module) and is_known)


def _of_transformers(source: ModelSource, model: Any, processor: Any) -> Model | None:
    from hubspoke.models.generative.local import LocalGenerative
    from hubspoke.models.matching_heads import open_matching_head
    from hubspoke.spokes.ready_made import MATCHING_CLASSES, LoadedModel
    from hubspoke.spokes.untrained import untrained_towers

    loaded = LoadedModel(source.name, model, processor)
    if loaded.is_generative:
        return LocalGenerative(loaded, source.prompt_settings)
    if loaded.kind in MATCHING_CLASSES:
        return open_matching_head(loaded)
    untrained = untrained_towers(loaded, MemoryStore) if loaded.is_of_transformers else None
    return open_loaded_towers(source, TransformersTowers(loaded), untrained)
