"""Applies a hub, without training it, to any pairing of a set's photos and texts."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hubspoke import devices
from hubspoke.devices import to_device, to_numpy
from hubspoke.hubs.fusions import Concat, Product
from hubspoke.hubs.heads import Probe
from hubspoke.hubs.hub import Hub
from hubspoke.hubs.tanh import weighted_tanh
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.spokes.features import Lookup
from hubspoke.threads import in_threads

_CPU_CHUNK, _LARGE_CHUNK = 256, 8192


class FrozenHub:
    """Projects each distinct photo and text once, and joins them on request."""

    def __init__(self, hub: Hub, vision: Lookup, language: Lookup) -> None:
        self._hub = (copy.deepcopy(hub).to(devices.current()) if devices.on_gpu() else hub).eval()
        self._vision, self._language = vision, language

    def joint(
        self, photos: Integers | None = None, texts: Integers | None = None
    ) -> NDArray[np.float32]:
        """(items, width): h for the photos and texts of these items. None stands for all items."""
        photos = self._vision.rows if photos is None else self._vision.rows[photos]
        texts = self._language.rows if texts is None else self._language.rows[texts]
        joint = np.empty((len(photos), self._hub.architecture.width), np.float32)
        # A text is seldom there twice, so keeping the projections would only double the memory.
        for rows, chunk in self._chunks(photos, lambda rows: self._read(texts[rows])):
            joint[rows] = to_numpy(chunk)
        return joint

    def logits(self, probe: Probe, photos: Integers, texts: Integers) -> Floats:
        """As `joint`, through a probe, or through a stack of probes for a row of logits each.

        Equal inputs are scored once, so they tie exactly.
        """
        count = len(self._all_read)
        codes = self._vision.rows[photos] * count + self._language.rows[texts]
        distinct, back = np.unique(codes, return_inverse=True)
        has_kernel = type(self._hub.fusion) in (Concat, Product) and not devices.on_gpu()
        weigh = self._weigh_in_kernel if has_kernel else self._weigh
        weights = np.ascontiguousarray(np.atleast_2d(probe)[:, :-1], np.float32)
        sums = weigh(weights, *np.divmod(distinct, count)).reshape(*probe.shape[:-1], len(distinct))
        return sums[..., back].astype(np.float64) + probe[..., -1:]

    def item_logits(self, probe: Probe) -> Floats:
        """`logits` for each item's photo with that item's text."""
        rows = np.arange(len(self._vision))
        return self.logits(probe, rows, rows)

    def _weigh(
        self, weights: NDArray[np.float32], photos: Integers, texts: Integers
    ) -> NDArray[np.float32]:
        """(weights, pairs): each row of weights times the h of these rows of the spokes."""
        sums = np.empty((len(weights), len(photos)), np.float32)
        on_device = to_device(weights[:, None])
        for rows, chunk in self._chunks(photos, lambda rows: _take(self._all_read, texts[rows])):
            sums[:, rows] = to_numpy((chunk * on_device).sum(dim=-1))
        return sums

    def _weigh_in_kernel(
        self, weights: NDArray[np.float32], photos: Integers, texts: Integers
    ) -> NDArray[np.float32]:
        seen, read = self._all_seen.numpy(), self._all_read.numpy()
        multiplies = isinstance(self._hub.fusion, Product)

        def weigh(rows: Integers) -> NDArray[np.float32]:
            return weighted_tanh(seen, read, photos[rows], texts[rows], weights, multiplies)

        if len(photos) <= _LARGE_CHUNK:
            return weigh(np.arange(len(photos)))
        parts = np.array_split(np.arange(len(photos)), torch.get_num_threads())
        return np.hstack(in_threads(weigh, parts))

    @torch.no_grad()
    def _chunks(
        self, photos: Integers, read: Callable[[slice], Tensor]
    ) -> Iterator[tuple[slice, Tensor]]:
        for rows in _slices(len(photos), _LARGE_CHUNK if devices.on_gpu() else _CPU_CHUNK):
            yield rows, self._hub.fusion.join(_take(self._all_seen, photos[rows]), read(rows))

    @cached_property
    def _all_seen(self) -> Tensor:
        return _joined(self._see, len(self._vision.matrix))

    @cached_property
    def _all_read(self) -> Tensor:
        return _joined(self._read, len(self._language.matrix))

    @torch.no_grad()
    def _see(self, rows: slice) -> Tensor:
        return self._hub.see(to_device(self._vision.matrix[rows]))

    @torch.no_grad()
    def _read(self, rows: Integers | slice) -> Tensor:
        return self._hub.read(to_device(self._language.matrix[rows]))


def _joined(project: Callable[[slice], Tensor], count: int) -> Tensor:
    """Filled in place, since joining the parts at the end would hold each of them twice."""
    for rows in _slices(count):
        part = project(rows)
        if rows.start == 0:
            whole = part.new_empty((count, *part.shape[1:]))
        whole[rows] = part
    return whole


def _take(matrix: Tensor, rows: Integers) -> Tensor:
    return matrix.index_select(0, to_device(rows))


def _slices(count: int, size: int = _LARGE_CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
