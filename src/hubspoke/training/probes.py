"""Trains the FOIL layer on a frozen hub: on all the data, and on nested parts of it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hubspoke.files import stream
from hubspoke.hubs.heads import Probe
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.training.loop import EarlyStopping, Schedule
from hubspoke.training.probe_kernel import probe_epoch, probe_losses

# Where Voita and Titov (2020) cut the data for the online code, in percent.
_CUTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100)


@dataclass(frozen=True)
class Encoded:
    """A split's joint vectors, computed once since the hub does not change, and its labels."""

    joint: NDArray[np.float32]
    foiled: NDArray[np.bool_]


@dataclass(frozen=True)
class Probing:
    train: Encoded
    validation: Encoded
    start: Probe
    schedule: Schedule
    seed: int
    name: str

    def fit(self, rows: Integers, *, traced: int = 0) -> tuple[Probe, list[Probe], EarlyStopping]:
        """The best probe on these training rows, and the probe after each of the first epochs.

        Training goes on past its stop to fill that trace, but no later epoch can be chosen.
        """
        rng = np.random.default_rng(stream("probe", self.seed, len(rows)))
        state = np.stack([self.start, *np.zeros((2, len(self.start)), np.float32)])
        stopping = EarlyStopping(self.schedule, self.name)
        settings = self.schedule.batch_size, self.schedule.learning_rate
        trace: list[Probe] = []
        steps = 0
        while not stopping.stopped or len(trace) < traced:
            order = rng.permutation(rows)
            steps = probe_epoch(self.train.joint, self.train.foiled, order, state, steps, *settings)
            if len(trace) < traced:
                trace.append(state[0].copy())
            if not stopping.stopped:
                losses = probe_losses(self.validation.joint, self.validation.foiled, state[0])
                if stopping.is_best(float(losses.mean())):
                    best = state[0].copy()
        return best, trace, stopping

    def online_code(self, blocks: list[Integers]) -> tuple[list[Probe], Floats]:
        """The probe of all blocks before each later one, and the bits that each row then costs.

        The first block is coded uniformly, at one bit a row.
        """
        bits = np.ones(len(self.train.joint))
        probes = []
        for index, block in enumerate(blocks[1:], start=1):
            probe, _, _ = self.fit(np.concatenate(blocks[:index]))
            nats = probe_losses(self.train.joint[block], self.train.foiled[block], probe)
            bits[block] = nats / math.log(2)
            probes.append(probe)
        return probes, bits


def photo_blocks(clusters: Integers) -> list[Integers]:
    """The rows, cut on a log scale with each photo whole.

    The order is the same for every model and seed, so that their sizes and codes compare.
    """
    count = int(clusters.max()) + 1
    place = np.random.default_rng(stream("blocks")).permutation(count)[clusters]
    ends = sorted({math.ceil(count * cut / 100) for cut in _CUTS})
    block = np.searchsorted(ends, place, side="right")
    return [np.flatnonzero(block == index) for index in range(len(ends))]
