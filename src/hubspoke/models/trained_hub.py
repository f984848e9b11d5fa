"""A hub with its FOIL layer, on the vectors of its spokes."""

import copy
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.hubs.hub import Hub
from hubspoke.measures.spaces import Integers
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.models.hooks import RandomWeights
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.queries.query import Answer, Query
from hubspoke.spokes.features import Lookup


class TrainedHub(Model):
    def __init__(
        self,
        hub: Hub,
        probes: NDArray[np.float32],
        encode: Callable[[Items], tuple[Lookup, Lookup]],
        info: ModelInfo,
    ) -> None:
        """`probes` has one for each read-out, and `encode` gives the spokes' vectors for rows."""
        self._hub, self._probes, self._encode = hub, probes, encode
        description = "a hub that a study trained"
        self.info = replace(info, description=description, offers="layers", threshold=0)
        self._vectors: WeakKeyDictionary[Items, tuple[Lookup, Lookup]] = WeakKeyDictionary()
        self._frozen: WeakKeyDictionary[Items, FrozenHub] = WeakKeyDictionary()

    def compute(self, items: Items, query: Query) -> Answer:
        if items not in self._vectors:
            self._vectors[items] = self._encode(items)
        if items not in self._frozen:
            self._frozen[items] = FrozenHub(self._hub, *self._vectors[items])
        frozen, photos, texts = self._frozen[items], query.with_photos, query.texts
        match query.output:
            case "score":  # A probe's logit is for "foil".
                return {"score": -frozen.logits(self._probes, photos, texts)}
            case "vectors":
                return {"joint": frozen.joint(photos, texts)}
            case "layers":
                return self._hidden_states(items, photos, texts, query.others).arrays()
        return {}

    def close(self) -> None:
        self._frozen.clear()

    def _hidden_states(
        self, items: Items, photos: Integers, texts: Integers, others: Integers | None
    ) -> HiddenStates:
        """A hub has one joint layer. Its baseline has random weights in the whole fusion."""
        frozen, (vision, language) = self._frozen[items], self._vectors[items]
        states = frozen.joint(photos, texts)[:, None]
        if others is None:
            return HiddenStates(states)
        baseline = copy.deepcopy(self._hub)
        with RandomWeights([baseline.fusion]).in_place():
            of_baseline = FrozenHub(baseline, vision, language).joint(photos, texts)
        swapped = frozen.joint(others, texts)[:, None]
        return HiddenStates(states, swapped, of_baseline, None, vision[photos], language[texts])
