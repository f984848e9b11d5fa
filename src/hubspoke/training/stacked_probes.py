"""Trains many probes as one stacked model, which is what makes a GPU worth using for them.

Each probe takes the steps that `probe_kernel` would take for it alone.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hubspoke import devices
from hubspoke.devices import to_device, to_numpy
from hubspoke.training.probe_fit import ProbeFit
from hubspoke.training.probe_kernel import BETA1, BETA2, EPSILON
from hubspoke.training.stopping import Schedule

# The rest of a GPU's memory is left to torch, to the display and to other programs.
_SHARE_OF_MEMORY = 0.6


def seeds_that_fit(rows: int, width: int) -> int:
    """How many seeds' joint vectors the GPU holds at once. It is 0 with no GPU."""
    if not devices.on_gpu():
        return 0
    return int(_SHARE_OF_MEMORY * (devices.memory() or 0) // (4 * rows * width))


def fit_stacked(fits: Sequence[ProbeFit], schedule: Schedule) -> None:
    """Trains the probes together until each has stopped.

    `fits` must come largest first, so that those with a batch left in an epoch are a prefix.
    """
    seeds = list(dict.fromkeys(fit.probing for fit in fits))
    # Filled in place, since joining the seeds on the GPU would hold each of them twice.
    count, width = seeds[0].train.joint.shape
    joint = torch.empty((len(seeds) * count, width), dtype=torch.float32, device=devices.current())
    for place, seed in enumerate(seeds):
        joint[place * count : (place + 1) * count].copy_(torch.from_numpy(seed.train.joint))
    foiled = torch.cat([to_device(seed.train.foiled) for seed in seeds]).float()
    held_out = {s: (to_device(s.validation.joint), to_device(s.validation.foiled)) for s in seeds}
    probes = to_device(np.stack([fit.probing.start for fit in fits]))
    # A probe, Adam's two moments, and its number of steps.
    state = [probes, *(torch.zeros_like(like) for like in (probes, probes, probes[:, :1]))]
    size = schedule.batch_size
    while fits:
        batches = np.array([-(-len(fit.rows) // size) for fit in fits])
        orders = np.full((len(fits), batches[0] * size), -1)
        for order, fit in zip(orders, fits, strict=True):
            offset = seeds.index(fit.probing) * len(fit.probing.train.joint)
            order[: len(fit.rows)] = offset + fit.shuffled()
        all_rows, sums = to_device(orders), state[0].new_zeros(len(fits))
        for step in range(batches[0]):
            active = int((batches > step).sum())
            rows = all_rows[:active, step * size : (step + 1) * size]
            gradient, losses = _gradient(state[0][:active], joint, foiled, rows)
            sums[:active] += losses
            _adam(gradient, [part[:active] for part in state], schedule.learning_rate)
        for index, fit in enumerate(fits):
            probe, (vectors, labels) = state[0][index], held_out[fit.probing]
            logits = vectors @ probe[:-1] + probe[-1]
            loss = float(F.softplus(torch.where(labels, -logits, logits)).mean())
            fit.record(to_numpy(probe), loss, float(sums[index]) / len(fit.rows))
        running = [index for index, fit in enumerate(fits) if fit.running]
        fits = [fits[index] for index in running]
        state = [part.index_select(0, to_device(np.array(running, np.int64))) for part in state]


def _gradient(probes: Tensor, joint: Tensor, foiled: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each probe's gradient and summed loss. In the (probes, batch) rows, -1 pads a short batch."""
    used, rows = rows >= 0, rows.clamp(min=0)
    h, labels = F.embedding(rows, joint), F.embedding(rows, foiled[:, None])[..., 0]
    logits = (h @ probes[:, :-1, None])[..., 0] + probes[:, -1:]
    errors = (torch.sigmoid(logits) - labels) * used / used.sum(dim=1, keepdim=True)
    gradient = torch.cat([(errors[:, None] @ h)[:, 0], errors.sum(dim=1, keepdim=True)], dim=1)
    return gradient, (F.softplus((1 - 2 * labels) * logits) * used).sum(dim=1)


def _adam(gradient: Tensor, state: Sequence[Tensor], rate: float) -> None:
    probes, first, second, steps = state
    steps += 1
    first.lerp_(gradient, 1 - BETA1)
    second.lerp_(gradient**2, 1 - BETA2)
    spread = (second / (1 - BETA2**steps)).sqrt() + EPSILON
    probes -= 2 * rate / (1 - BETA1**steps) * first / spread
