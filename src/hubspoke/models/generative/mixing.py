"""A batch whose rows read one photo's prefix at some layers, and another's at the rest."""

import copy
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import nn

Choices = list[list[int]]
"""For each layer, the prefix that each row reads there."""


def mixed_cache(caches: list[dict[str, Any]], choices: Choices) -> dict[str, Any]:
    """A cache whose rows take each layer's keys and values from the cache that is chosen there."""
    ((name, mixed),) = copy.deepcopy(caches[0]).items()
    for place, (layer, chosen) in enumerate(zip(mixed.layers, choices, strict=True)):
        sources = [caches[choice][name].layers[place] for choice in chosen]
        layer.keys = torch.cat([source.keys for source in sources])
        layer.values = torch.cat([source.values for source in sources])
    return {name: mixed}


def pasts_of(layers: Sequence[nn.Module], choices: Choices) -> dict[nn.Module, Sequence[Hashable]]:
    """For each run of layers with the same choices, what each row has chosen so far."""
    pasts: dict[nn.Module, Sequence[Hashable]] = {}
    for _, run in itertools.groupby(range(len(layers)), choices.__getitem__):
        depths = list(run)
        so_far = zip(*choices[: depths[0] + 1], strict=True)
        pasts[nn.ModuleList(layers[depth] for depth in depths)] = list(so_far)
    return pasts
