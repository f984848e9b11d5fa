"""What loaded dual encoders need not do again: run an unchanged tower, or prepare a photo."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.utils._pytree import tree_leaves

from hubspoke.data.images.photo import Photo

_MOST_BYTES = 2 * 2**30


class TowerMemory:
    def __init__(self, *, is_for_training: bool = False) -> None:
        """In a training, only each tower's latest vectors are of use, and photos come again."""
        self._is_for_training = is_for_training
        self._vectors: dict[str, dict[str, dict[str, NDArray[Any]]]] = {}
        self._preparation, self._room = "", 0
        self._photos: dict[str, object] = {}

    def vectors(self, side: str, fingerprint: str) -> dict[str, NDArray[Any]]:
        """The tower's vectors so far, by their inputs' digests. Its store adds to them."""
        towers = self._vectors.setdefault(side, {})
        if self._is_for_training and fingerprint not in towers:
            towers.clear()
        return towers.setdefault(fingerprint, {})

    def prepared(
        self, photos: Iterable[Photo], prepare: Callable[[Image], object], preparation: str
    ) -> Iterator[object]:
        """`preparation` identifies `prepare`. The first photos are kept, up to 2 GB."""
        if self._is_for_training and preparation != self._preparation:
            self._preparation, self._room, self._photos = preparation, _MOST_BYTES, {}
        for photo in photos:
            if (ready := self._photos.get(photo.digest)) is None:
                ready = prepare(photo.open())
                size = sum(leaf.nbytes for leaf in tree_leaves(ready) if isinstance(leaf, Tensor))
                if 0 < size <= self._room:
                    self._photos[photo.digest], self._room = ready, self._room - size
            yield ready
