"""One probe's training as it goes on, whichever engine takes the steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hubspoke.files import stream
from hubspoke.hubs.heads import Probe
from hubspoke.measures.spaces import Integers
from hubspoke.training.stopping import EarlyStopping, Schedule


@dataclass(frozen=True)
class Encoded:
    """A split's joint vectors, computed once since the hub does not change, and its labels."""

    joint: NDArray[np.float32]
    foiled: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Probing:
    """What all the probes of one frozen hub and seed share."""

    train: Encoded
    validation: Encoded
    start: Probe
    seed: int


class ProbeFit:
    """The `best` probe on some training rows, and a `trace` of it after each of the first epochs.

    Training goes on past its stop to fill that trace, but no later epoch can be chosen.
    """

    def __init__(
        self, probing: Probing, rows: Integers, schedule: Schedule, name: str, *, traced: int = 0
    ) -> None:
        self.probing, self.rows, self.schedule = probing, rows, schedule
        of_part = schedule.for_part(len(rows), len(probing.train.joint))
        self.stopping = EarlyStopping(of_part, len(rows), f"{name}, seed {probing.seed}")
        self.best = probing.start
        self.trace: list[Probe] = []
        self._traced = traced
        self._rng = np.random.default_rng(stream("probe", probing.seed, len(rows)))

    @property
    def running(self) -> bool:
        return not self.stopping.stopped or len(self.trace) < self._traced

    def shuffled(self) -> Integers:
        """The order of the next epoch."""
        return self._rng.permutation(self.rows)

    def record(self, probe: Probe, validation_loss: float, training_loss: float) -> None:
        if len(self.trace) < self._traced:
            self.trace.append(probe.copy())
        if not self.stopping.stopped and self.stopping.is_best(validation_loss, training_loss):
            self.best = probe.copy()
