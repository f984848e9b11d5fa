"""Applies a hub, without training it, to any pairing of a set's photos and texts."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hubspoke.hubs.heads import Probe
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.spokes.features import Lookup

_CHUNK = 256


class FrozenHub:
    """Projects each distinct photo and text once, and joins them on request.

    With `equalise`, both inputs are brought to the shorter one's mean length after the hub's own
    scaling, so that neither leads by its size alone.
    """

    @torch.no_grad()
    def __init__(
        self, hub: Hub, vision: Lookup, language: Lookup, *, equalise: bool = False
    ) -> None:
        self._hub = hub.eval()
        self._photos, self._texts = vision.rows, language.rows
        images = hub.scale_vision(torch.from_numpy(vision.matrix))
        texts = hub.scale_language(torch.from_numpy(language.matrix))
        if equalise:
            length = min(side.norm(dim=1).mean() for side in (images, texts))
            images, texts = (length * torch.nn.functional.normalize(s) for s in (images, texts))
        self._seen, self._read = hub.fusion.see(images), hub.fusion.read(texts)

    def joint(
        self, photos: Integers | None = None, texts: Integers | None = None
    ) -> NDArray[np.float32]:
        """(items, width): h for the photos of some items with the texts of others, or their own."""
        photos = self._photos if photos is None else self._photos[photos]
        texts = self._texts if texts is None else self._texts[texts]
        joint = np.empty((len(photos), self._hub.architecture.width), np.float32)
        for rows, chunk in self._chunks(photos, texts):
            joint[rows] = chunk
        return joint

    def logits(self, probe: Probe, photos: Integers, texts: Integers) -> Floats:
        """As `joint`, through a probe. Equal inputs are scored once, so they tie exactly."""
        codes = self._photos[photos] * len(self._read) + self._texts[texts]
        distinct, back = np.unique(codes, return_inverse=True)
        logits = np.empty(len(distinct))
        weights = torch.from_numpy(probe[:-1])
        for rows, chunk in self._chunks(*np.divmod(distinct, len(self._read))):
            logits[rows] = (chunk * weights).sum(dim=1).numpy()
        return logits[back] + float(probe[-1])

    def own_logits(self, probe: Probe) -> Floats:
        rows = np.arange(len(self._photos))
        return self.logits(probe, rows, rows)

    @torch.no_grad()
    def _chunks(self, photos: Integers, texts: Integers) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(photos), _CHUNK):
            rows = slice(start, start + _CHUNK)
            seen = self._seen.index_select(0, torch.from_numpy(photos[rows]))
            read = self._read.index_select(0, torch.from_numpy(texts[rows]))
            yield rows, self._hub.fusion.join(seen, read)
