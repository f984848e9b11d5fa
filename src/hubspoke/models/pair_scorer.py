"""A model that reads a photo and a text together, in a pass for each pairing."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.data.photo import Photo
from hubspoke.files import digest
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.model import Bound, Model
from hubspoke.spokes.spoke import too_long_for
from hubspoke.spokes.store import Store

Pair = tuple[Photo, str]


class PairScorer(Model):
    is_costly = True

    def __init__(
        self,
        store: Store[Pair],
        *,
        threshold: float | None,
        key: str | None,
        has_joint: bool,
        free_weights: Callable[[], None] = lambda: None,
    ) -> None:
        """The store gives each pair its score, followed by its joint vector if it `has_joint`."""
        self.store, self.threshold, self.has_joint = store, threshold or 0, has_joint
        self.identity, self.key = store.spoke.identity, key
        self.has_threshold, self.free_weights = threshold is not None, free_weights

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return too_long_for(self.store.spoke, texts)

    def on(self, items: Items) -> Bound:
        return _Pairings(self, items)


class _Pairings(Bound):
    def __init__(self, model: PairScorer, items: Items) -> None:
        self._model, self._items = model, items

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        outputs, places = self._outputs(photos, texts)
        return self._model.threshold - outputs[None, places, 0].astype(np.float64)

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        if not self._model.has_joint:
            return {}
        outputs, places = self._outputs(photos, texts)
        return {"joint": outputs[places, 1:]}

    def release(self) -> None:
        self._model.free_weights()

    def _outputs(self, photos: Integers, texts: Integers) -> tuple[NDArray[np.float32], Integers]:
        """Scores the distinct pairings, photo by photo. Also gives each pairing's place in them."""
        items, count = self._items, len(self._items.texts)
        codes = items.photo_of[photos] * count + items.text_of[texts]
        distinct, places = np.unique(codes, return_inverse=True)
        pairs = ((items.photos[code // count], items.texts[code % count]) for code in distinct)
        inputs = {digest(photo.digest, text): (photo, text) for photo, text in pairs}
        return self._model.store.vectors(inputs, description="Scoring pairs"), places
