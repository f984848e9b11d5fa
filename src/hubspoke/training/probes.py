"""Trains the FOIL layer on a frozen hub: on all the data, and on nested parts of it."""

import math
from collections.abc import Sequence

import numpy as np

from hubspoke.cache.stages import Arrays
from hubspoke.files import stream
from hubspoke.hubs.heads import Probe
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.threads import in_threads
from hubspoke.training.probe_fit import ProbeFit, Probing
from hubspoke.training.probe_kernel import probe_epoch, probe_losses
from hubspoke.training.stacked_probes import fit_stacked, seeds_that_fit
from hubspoke.training.stopping import Schedule

# Where Voita and Titov (2020) cut the data for the online code, in percent.
_CUTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100)


def train_probes(
    seeds: Sequence[Probing], blocks: list[Integers], schedule: Schedule, *, traced: int, name: str
) -> list[Arrays]:
    """For each seed: its `probe`, the probes `by_epoch` and `by_size`, and each row's `bits`."""
    sizes = np.cumsum([len(block) for block in blocks])
    parts = [np.concatenate(blocks)[:size] for size in sizes[:-1]]
    fits = [
        [
            *(ProbeFit(seed, rows, schedule, name) for rows in parts),
            ProbeFit(seed, np.arange(sizes[-1]), schedule, name, traced=traced),
        ]
        for seed in seeds
    ]
    largest_first = [fit for size in reversed(list(zip(*fits, strict=True))) for fit in size]
    train, validation = seeds[0].train.joint, seeds[0].validation.joint
    if seeds_that_fit(len(train) + len(validation), train.shape[1]):
        fit_stacked(largest_first, schedule)
    else:
        in_threads(_fit_alone, largest_first)
    return [
        {
            "probe": of_seed[-1].best,
            "foil_epochs": of_seed[-1].stopping.epochs,
            "by_epoch": np.array(of_seed[-1].trace, np.float32),
            "by_size": np.stack([fit.best for fit in of_seed]),
            "sizes": sizes,
            "bits": _online_code(seed, blocks, [fit.best for fit in of_seed[:-1]]),
        }
        for seed, of_seed in zip(seeds, fits, strict=True)
    ]


def photo_blocks(clusters: Integers) -> list[Integers]:
    """The rows, cut on a log scale with each photo whole.

    The order is the same for every model and seed, so that their sizes and codes compare.
    """
    count = int(clusters.max()) + 1
    place = np.random.default_rng(stream("blocks")).permutation(count)[clusters]
    ends = sorted({math.ceil(count * cut / 100) for cut in _CUTS})
    block = np.searchsorted(ends, place, side="right")
    return [np.flatnonzero(block == index) for index in range(len(ends))]


def _fit_alone(fit: ProbeFit) -> None:
    train, validation = fit.probing.train, fit.probing.validation
    state = np.stack([fit.probing.start, *np.zeros((2, len(fit.probing.start)), np.float32)])
    settings = fit.schedule.batch_size, fit.schedule.learning_rate
    steps = 0
    while fit.running:
        order = fit.shuffled()
        steps, on_the_way = probe_epoch(train.joint, train.foiled, order, state, steps, *settings)
        rows = np.arange(len(validation.joint))
        losses = probe_losses(validation.joint, validation.foiled, rows, state[0])
        fit.record(state[0], float(losses.mean()), on_the_way)


def _online_code(seed: Probing, blocks: list[Integers], probes: list[Probe]) -> Floats:
    """Returns each row's bits under the probe of all earlier blocks, or 1 in the first block."""
    bits = np.ones(len(seed.train.joint))
    for block, probe in zip(blocks[1:], probes, strict=True):
        bits[block] = probe_losses(seed.train.joint, seed.train.foiled, block, probe) / math.log(2)
    return bits
