"""Finds the parts of a generative model: its layers, connectors, vision tower and output layer."""

import inspect
import math
import re
from typing import Any

import torch
from torch import Tensor, nn

from hubspoke.models.hooks import hidden_of

_CONNECTOR = re.compile(
    r"(^|\.)(connector|merger|embed_vision|\w*projectors?|deepstack_merger_list|merger_list"
    r"|aligner|language_projection|visual_projection|image_to_text_projection|perceiver_resampler"
    r"|resampler_model|vision_embed_tokens|patch_merger|vision_(projection|adapter)"
    r"|visual_embeddings_table)$"
)


def layers_of(model: Any) -> list[nn.Module]:
    """The language model's layers. If they are not found, the language model is one layer."""
    decoder = model.get_decoder()
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    lists = (
        part
        for name, part in decoder.named_modules()
        if isinstance(part, nn.ModuleList)
        and len(part) == count
        and not re.search("vis|image", name)
    )
    return list(getattr(decoder, "layers", None) or next(lists, [decoder]))


def connectors_of(model: Any) -> list[nn.Module]:
    """Each module through which the photo reaches the language model, the main one first."""
    found: dict[str, nn.Module] = {}
    for name, part in model.named_modules():
        is_inside_one = any(name.startswith(f"{outer}.") for outer in found)
        if _CONNECTOR.search(name) and not is_inside_one and "audio" not in name:
            found[name] = part
    parts = (
        part
        for outer in sorted(found.values(), key=lambda part: isinstance(part, nn.ModuleList))
        for part in (outer if isinstance(outer, nn.ModuleList) else [outer])
    )
    return [part for part in parts if any(weight.ndim > 1 for weight in part.parameters())]


def tower_before(model: Any, connectors: list[nn.Module]) -> nn.Module | None:
    """The vision tower, unless a connector is inside it, as in Qwen-VL."""
    tower: nn.Module = model.get_encoder(modality="image")
    return None if set(connectors) & set(tower.modules()) or not connectors else tower


def is_gated_mlp(part: nn.Module) -> bool:
    """Whether it is an MLP as in Llama, with no router and no other part."""
    return dict(part.named_children()).keys() == {"gate_proj", "up_proj", "down_proj", "act_fn"}


def output_layer(model: Any) -> Any:
    """The output layer, or None. It is also sought by name, since a few families declare none."""
    named = (part for name, part in model.named_modules() if name.endswith(".lm_head"))
    return model.get_output_embeddings() or next(named, None)


def text_reader(model: Any) -> Any:
    """What takes a text with no photo: the model, or in BLIP-2 and its kin the language model."""
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    pixels = inspect.signature(inner.forward).parameters.get("pixel_values")
    needs_photo = pixels is not None and pixels.default is pixels.empty
    return getattr(inner, "language_model", model) if needs_photo else model


def longest_unscaled(model: Any) -> float:
    """The length past which rotary positions, even a prefix's, depend on the length of a pass."""
    text = model.config.get_text_config()
    rotary = getattr(text, "rope_parameters", None) or {}
    if rotary.get("rope_type") == "longrope":
        return int(rotary["original_max_position_embeddings"])
    return text.max_position_embeddings if rotary.get("rope_type") == "dynamic" else math.inf


def patches_of(features: Any) -> Tensor:
    """(tokens, dims) of a photo's features, which may be a list with a tensor for each tile."""
    tiles = features if isinstance(features, list | tuple) else [features]
    return torch.cat([tile.reshape(-1, tile.shape[-1]) for tile in tiles]).float()


def states_in(output: Any, model: Any) -> Tensor:
    """(rows, tokens, dims) of a layer's output. Its streams, if it has several, are joined."""
    hidden: Tensor = hidden_of(output)
    if model.config.model_type == "gemma3n":  # Its streams come before its rows.
        hidden = hidden.movedim(0, 2)
    return hidden.flatten(2)
