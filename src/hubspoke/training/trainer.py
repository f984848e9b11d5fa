"""Trains the FOIL settings of the paper's section 4.2. Each (hub, task, seed) is cached."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from hubspoke.cache.stages import Arrays, cached_arrays
from hubspoke.files import digest
from hubspoke.hubs.heads import Probe, as_probe, foil_layer
from hubspoke.hubs.hub import Architecture, Hub, hub_from_weights, seeded, weights_of
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.training.arrays import FoilExamples, RetrievalExamples
from hubspoke.training.converged_probe import fit_converged_probe
from hubspoke.training.foil_loss import foil_backward, foil_loss
from hubspoke.training.loop import fit
from hubspoke.training.probe_fit import Encoded, Probing
from hubspoke.training.probes import photo_blocks, train_probes
from hubspoke.training.retrieval import Matcher, Objective, Retriever, pretrain
from hubspoke.training.stacked_probes import seeds_that_fit
from hubspoke.training.stalls import foil_gain
from hubspoke.training.stopping import Schedule

_VERSION = 8


@dataclass(frozen=True)
class Recipe:
    """A hub's architecture and how it is trained."""

    architecture: Architecture = field(default_factory=Architecture)
    schedule: Schedule = field(default_factory=Schedule)
    objective: Objective = field(default_factory=Objective)


@dataclass(frozen=True)
class Trained:
    """A hub after a stage of training, with the outputs of its stages and their cache key."""

    hub: Hub
    key: str
    outputs: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def probe(self) -> Probe:
        return self.outputs["probe"]


@dataclass(frozen=True)
class Trainer:
    """Trains one recipe with one seed. All its settings start from the same weights."""

    recipe: Recipe
    train: FoilExamples
    validation: FoilExamples
    seed: int

    def untrained(self, *, draw: int = 0) -> Trained:
        """Random weights and a random FOIL layer. Scaling is fitted on the training split."""
        architecture = self.recipe.architecture
        vision, language = self.train.vision, self.train.language
        dims = vision.matrix.shape[1], language.matrix.shape[1]
        with seeded("hub", self.seed, draw):
            hub = Hub(architecture, *dims)
        scaled_on = None
        if architecture.scaling == "standardise":
            hub.scale_vision.standardise_by(*vision.moments)
            hub.scale_language.standardise_by(*language.moments)
            scaled_on = self.train.key
        key = digest(_VERSION, asdict(architecture), dims, scaled_on, self.seed, draw)
        probe = as_probe(foil_layer(architecture.width, self.seed))
        return Trained(hub.eval(), key, {"probe": probe})

    def pretrained(
        self, task: str, train: RetrievalExamples, validation: RetrievalExamples, *, name: str
    ) -> Trained:
        """The hub after pre-training. Its output `retrieval` scores the validation candidates."""

        def compute(hub: Hub) -> Arrays:
            with seeded("pretraining", task, self.seed):
                dim = train.candidates.matrix.shape[1]
                model = (
                    Matcher(hub)
                    if task == "matching"
                    else Retriever(hub, self.recipe.objective, dim)
                )
                return pretrain(
                    model, train, validation, self.recipe.schedule, name=self._label(name)
                )

        inputs = task, train.key, validation.key, asdict(self.recipe.objective)
        return self._changed("pretraining", inputs, compute)

    def fully_trained(self, *, name: str) -> Trained:
        """The hub and the FOIL layer, trained together."""

        def compute(hub: Hub) -> Arrays:
            layer = foil_layer(hub.architecture.width, self.seed)

            with seeded("fully trained", self.seed):
                stopping = fit(
                    nn.ModuleList([hub, layer]),
                    (foil_backward(hub, layer, self.train), len(self.train)),
                    (partial(foil_loss, hub, layer, self.validation), len(self.validation)),
                    self.recipe.schedule,
                    name=self._label(name),
                )
            probe, held_out = as_probe(layer), self.validation
            logits = FrozenHub(hub, held_out.vision, held_out.language).item_logits(probe)
            gain = foil_gain(logits, held_out.truth)
            return {"probe": probe, "foil_epochs": stopping.epochs, "foil_gain": gain}

        return self._changed("fully_trained", (self.train.key, self.validation.key), compute)

    def with_converged_probe(self, frozen: Trained) -> Trained:
        """Returns the frozen hub with `converged_probe` among its outputs."""

        def compute() -> Arrays:
            splits = (_encoded(frozen.hub, data) for data in (self.train, self.validation))
            probe, penalty, converged = fit_converged_probe(*splits)
            return {"converged_probe": probe, "convergence": np.array([penalty, not converged])}

        key = digest("converged", frozen.key, self.train.key, self.validation.key)
        outputs = cached_arrays("converged_probe", key, compute)
        return Trained(frozen.hub, key, frozen.outputs | outputs)

    def _changed(self, stage: str, inputs: object, compute: Callable[[Hub], Arrays]) -> Trained:
        """Runs a stage that trains the untrained hub in place."""
        start = self.untrained()
        key = digest(stage, start.key, asdict(self.recipe.schedule), inputs)

        def with_weights() -> Arrays:
            outputs = compute(start.hub)
            return outputs | {f"hub.{n}": w.numpy() for n, w in weights_of(start.hub).items()}

        arrays = cached_arrays(stage, key, with_weights)
        names = [name for name in arrays if name.startswith("hub.")]
        weights = {name.removeprefix("hub."): torch.from_numpy(arrays.pop(name)) for name in names}
        return Trained(
            hub_from_weights(self.recipe.architecture, weights), key, start.outputs | arrays
        )

    def _label(self, name: str) -> str:
        return f"{name}, seed {self.seed}"


def train_frozen(
    trainers: Sequence[Trainer], frozen: Sequence[Trained], *, traced: int, name: str
) -> list[Trained]:
    """The FOIL layer on each seed's frozen hub. The trainers differ only in their seed.

    `traced` is the length of the learning curve. With 0, the probes on parts of the data are left
    out too.
    """
    schedule, splits = trainers[0].recipe.schedule, (trainers[0].train, trainers[0].validation)
    traced = min(traced, schedule.cap_on(len(splits[0])))

    def probing(index: int) -> Probing:
        hub, start = frozen[index].hub, frozen[index].probe
        train, validation = (_encoded(hub, data) for data in splits)
        return Probing(train, validation, start, trainers[index].seed)

    @cache
    def trained(indices: range) -> list[Arrays]:
        blocks = photo_blocks(splits[0].truth.clusters) if traced else [np.arange(len(splits[0]))]
        return train_probes(list(map(probing, indices)), blocks, schedule, traced=traced, name=name)

    def compute(index: int) -> Arrays:
        # A GPU trains as many seeds together as fit. A CPU holds one seed's vectors at a time.
        count = max(seeds_that_fit(sum(map(len, splits)), frozen[0].hub.architecture.width), 1)
        together = range(len(frozen))[index - index % count :][:count]
        return trained(together)[together.index(index)]

    models = []
    for index, start in enumerate(frozen):
        key = digest(start.key, splits[0].key, splits[1].key, asdict(schedule), traced)
        outputs = cached_arrays("probe", key, partial(compute, index))
        models.append(Trained(start.hub, key, start.outputs | outputs))
    return models


def _encoded(hub: Hub, data: FoilExamples) -> Encoded:
    return Encoded(FrozenHub(hub, data.vision, data.language).joint(), data.truth.foiled)
