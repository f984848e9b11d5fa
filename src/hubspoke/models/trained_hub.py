"""A hub with its FOIL layer, on the vectors of its spokes."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.models.hooks import RandomWeights
from hubspoke.models.model import Bound, Model
from hubspoke.spokes.features import Lookup


class TrainedHub(Model):
    description = "a hub that a study trained"
    offers = "layers"

    def __init__(
        self,
        hub: Hub,
        probes: NDArray[np.float32],
        encode: Callable[[Items], tuple[Lookup, Lookup]],
        *,
        key: str,
    ) -> None:
        """`probes` has one for each read-out, and `encode` gives the spokes' vectors for rows."""
        self._hub, self._probes, self._encode, self.key = hub, probes, encode, key

    def on(self, items: Items) -> Bound:
        return _Probed(self._hub, self._probes, *self._encode(items))


class _Probed(Bound):
    def __init__(
        self, hub: Hub, probes: NDArray[np.float32], vision: Lookup, language: Lookup
    ) -> None:
        self._hub, self._probes, self._vision, self._language = hub, probes, vision, language

    def logits(self, photos: Integers, texts: Integers) -> Floats:
        return self._frozen.logits(self._probes, photos, texts)

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        return {"joint": self._frozen.joint(photos, texts)}

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        """It has one joint layer, and all of its fusion is its connector."""
        states = self._frozen.joint(photos, texts)[:, None]
        if others is None:
            return HiddenStates(states)
        twin = copy.deepcopy(self._hub)
        with RandomWeights([twin.fusion]).in_place():
            of_twin = FrozenHub(twin, self._vision, self._language).joint(photos, texts)
        swapped = self._frozen.joint(others, texts)[:, None]
        return HiddenStates(states, swapped, of_twin, None, self._vision[photos], self._language[texts])

    def release(self) -> None:
        vars(self).pop("_frozen", None)

    @cached_property
    def _frozen(self) -> FrozenHub:
        return FrozenHub(self._hub, self._vision, self._language)
