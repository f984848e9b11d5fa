"""Keeps the language model's pass over each photo that is looked into, for the texts to come."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from hubspoke.data.images.photo import Photo
from hubspoke.models.generative.backend import Reading, Turn
from hubspoke.models.generative.dialogue import Tokens

MOST_BYTES = 400 * 2**20


class Prefix(NamedTuple):
    """What a pass over the tokens up to the end of a photo leaves."""

    ids: list[int]
    """Those tokens, before the processor expands the photo's placeholder."""
    longest: float
    """The most such tokens that a turn may have. Past that, the model would rescale positions."""
    cache: dict[str, Any]
    offsets: list[Any]
    readings: dict[Turn, Reading]
    """Of the turns that have been swapped, whose last swap is the plain score."""
    vision: Tensor | None = None
    """The mean of what the vision tower handed to the main connector, if that was recorded."""

    def has_room_for(self, texts: Sequence[Tokens]) -> bool:
        return all(len(tokens.ids) <= self.longest for tokens in texts)

    def serves(self, texts: Sequence[Tokens]) -> bool:
        """Whether each text starts with it, and is read only after it."""
        end = len(self.ids)
        starts = (tokens.ids[:end] == self.ids and tokens.read.start >= end for tokens in texts)
        return all(starts) and self.has_room_for(texts)


class KeptPrefixes:
    """The first prefixes that it is given, up to `MOST_BYTES`."""

    def __init__(self) -> None:
        self._kept: dict[str, Prefix] = {}
        self._room = MOST_BYTES

    def get(self, photo: Photo | None) -> Prefix | None:
        return None if photo is None else self._kept.get(photo.digest)

    def keep(self, photo: Photo, prefix: Prefix) -> None:
        (cache,) = prefix.cache.values()
        size = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
        if size <= self._room and photo.digest not in self._kept:
            self._kept[photo.digest] = prefix
            self._room -= size
