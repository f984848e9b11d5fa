"""Keeps what a vision tower makes of a photo, which is most of the cost of a generative pass."""

import copy
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves

from hubspoke.models.pair_scorer import TowerUse
from hubspoke.models.widening import replaced_forward

MOST_BYTES = 700 * 2**20


class KeptPhotos:
    """A tower's outputs, by the digest of its inputs.

    It keeps the latest, and the first ones up to `MOST_BYTES`. An audit takes the photos that it
    looks into first, and only those are needed again.
    """

    def __init__(self, tower: nn.Module | None) -> None:
        """With no tower, nothing is kept."""
        self._tower, self._room = tower, MOST_BYTES
        self._first: dict[bytes, Any] = {}
        self._latest: dict[bytes, Any] = {}
        self.use = TowerUse()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Until the block ends, the tower runs only on inputs whose output is not kept."""
        if self._tower is None:
            yield
            return
        forward = self._tower.forward

        def once(*inputs: object, **keywords: object) -> Any:
            key = _digest_of(inputs, keywords)
            if key not in self._first and key not in self._latest:
                start = time.perf_counter()
                output = forward(*inputs, **keywords)
                self._keep(key, output, time.perf_counter() - start)
            # A copy, since a model may write its connector's output into that of its tower.
            return copy.deepcopy((self._first if key in self._first else self._latest)[key])

        with replaced_forward(self._tower, once):
            yield

    def _keep(self, key: bytes, output: Any, seconds: float) -> None:
        tensors = [leaf for leaf in tree_leaves(output) if isinstance(leaf, Tensor)]
        size = sum(tensor.nbytes for tensor in tensors)
        # A GPU's memory is the scarce one, and its passes are quick.
        can_keep = size > 0 and all(tensor.is_cpu for tensor in tensors)
        if can_keep:
            self.use = TowerUse(self.use.runs + 1, self.use.seconds + seconds, MOST_BYTES // size)
        if can_keep and size <= self._room:
            self._first[key], self._room = output, self._room - size
        else:
            self._latest = {key: output}


def _digest_of(*given: object) -> bytes:
    leaves, layout = tree_flatten(given)
    digest = hashlib.sha256(str(layout).encode())
    for leaf in leaves:
        if isinstance(leaf, Tensor):
            digest.update(f"{leaf.dtype}{leaf.shape}".encode())
            digest.update(leaf.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        else:
            digest.update(repr(leaf).encode())
    return digest.digest()
