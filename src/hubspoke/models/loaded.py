"""A model that a program has loaded: of transformers with its processor, or of open_clip.

It is scored as it is, on its own device and in its own precision, and nothing of it is cached.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from hubspoke.errors import InputError
from hubspoke.models import own_model
from hubspoke.models.model import Model
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.models.request import Request
from hubspoke.models.towers import sigmoid_threshold
from hubspoke.spokes.engine import like_weights

_HOW = (
    "Pass a transformers model as (model, processor), and an open_clip model as "
    "(model, preprocess, tokenizer)."
)


def is_loaded(value: object) -> bool:
    """Whether it is a torch module followed by what prepares its inputs, and no list of models."""
    if not isinstance(value, tuple | list) or len(value) not in (2, 3):
        return False
    helpers = (callable(own) and not _is_model(own) for own in value[1:])
    return isinstance(value[0], nn.Module) and not _is_own(value[0]) and all(helpers)


def open_model(request: Request) -> Model | None:
    parts: Any = request.model
    if _is_model(parts) and not _is_own(parts):
        raise InputError(f"{request.name} comes without what prepares its inputs. {_HOW}")
    if not is_loaded(parts):
        return None
    own_model.require_evaluation_mode(request.name, parts[0])
    if len(parts) == 3 and hasattr(parts[0], "encode_image"):
        return own_model.open_model(replace(request, model=_open_clip(*parts)))
    if len(parts) == 2 and hasattr(parts[1], "image_processor"):
        return _of_transformers(request, *parts)
    raise InputError(f"{request.name} is a {type(parts[0]).__name__}, with other parts. {_HOW}")


def _is_own(value: object) -> bool:
    return isinstance(value, Scorer | DualEncoder)


def _is_model(value: object) -> bool:
    is_known = hasattr(value, "encode_image") or hasattr(value, "save_pretrained")
    return _is_own(value) or (isinstance(value, nn.Module) and is_known)


class _Towers:
    def __init__(
        self,
        model: nn.Module,
        see: Callable[[Sequence[Image.Image]], Tensor],
        read: Callable[[Sequence[str]], Tensor],
    ) -> None:
        self.encode_images, self.encode_texts = see, read
        self.threshold = sigmoid_threshold(model)


def _open_clip(model: Any, preprocess: Any, tokenizer: Any) -> _Towers:
    def see(images: Sequence[Image.Image]) -> Any:
        return model.encode_image(like_weights(torch.stack(list(map(preprocess, images))), model))

    return _Towers(
        model, see, lambda texts: model.encode_text(like_weights(tokenizer(texts), model))
    )


def _of_transformers(request: Request, model: Any, processor: Any) -> Model | None:
    from hubspoke.models.generative.model import open_generative
    from hubspoke.models.matching_heads import open_matching_head
    from hubspoke.spokes.ready_made import MATCHING_CLASSES, InMemory
    from hubspoke.spokes.towers import pooled

    source = InMemory(request.name, model, processor)
    if source.is_generative:
        return open_generative(source, request.asking)
    if source.kind in MATCHING_CLASSES:
        return open_matching_head(source)

    def moved(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: like_weights(tensor, model) for name, tensor in inputs.items()}

    def read(texts: Sequence[str]) -> Tensor:
        tokens = source.tokens([text.lower() for text in texts] if source.is_siglip_2 else texts)
        return pooled(model.get_text_features(**moved(tokens)))

    towers = _Towers(
        model,
        lambda images: pooled(model.get_image_features(**moved(source.pixels(images)))),
        read,
    )
    return own_model.open_model(replace(request, model=towers))
