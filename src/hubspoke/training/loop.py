"""The paper's training regime: Adam, early stopping, and the best epoch restored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hubspoke import devices
from hubspoke.allocator import reuse_large_blocks
from hubspoke.hubs.hub import weights_of
from hubspoke.measures.spaces import Integers
from hubspoke.progress import progress
from hubspoke.training.adam import Adam
from hubspoke.training.stopping import EarlyStopping, Schedule, batches

Loss = Callable[[Integers], Tensor]
"""The mean loss of these rows."""
Backward = Callable[[Integers], Tensor]
"""Gives each weight the gradient of these rows' mean loss, and returns that loss."""
# In weights times rows. Such a step takes a few milliseconds on one core.
_SMALLEST_SHARED_STEP = 50_000_000


def by_autograd(loss: Loss) -> Backward:
    def backward(rows: Integers) -> Tensor:
        torch.autograd.backward(mean := loss(rows))
        return mean.detach()

    return backward


def epoch(optimiser: Adam, backward: Backward, order: Integers, schedule: Schedule) -> float:
    """Takes a step on each batch, and returns the mean of the rows' losses on the way."""
    reuse_large_blocks()
    parts = batches(order, schedule.batch_size)
    # A small tensor kept from each step would split the free blocks, and the heap would grow.
    sums = torch.empty(len(parts), device=devices.current())
    for step, batch in enumerate(parts):
        sums[step] = backward(batch) * len(batch)
        optimiser.step()
    return float(sums.sum()) / len(order)


@contextmanager
def _threads_for(model: nn.Module, batch_size: int) -> Iterator[None]:
    """Keeps torch to one thread while a small model trains.

    A small step gains little from more threads, and on a busy machine it waits for them.
    """
    threads, weights = torch.get_num_threads(), sum(part.numel() for part in model.parameters())
    torch.set_num_threads(threads if weights * batch_size >= _SMALLEST_SHARED_STEP else 1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def fit(
    model: nn.Module,
    training: tuple[Backward, int],
    validation: tuple[Loss, int],
    schedule: Schedule,
    *,
    name: str,
) -> EarlyStopping:
    """Trains on torch's current random stream. Each split comes with its number of rows."""
    (backward, rows), (validation_loss, held_out) = training, validation
    optimiser = Adam(model, schedule.learning_rate)
    stopping = EarlyStopping(schedule, rows, name)
    with (
        progress(name, stopping.cap) as advance,
        torch.enable_grad(),
        _threads_for(model, min(schedule.batch_size, rows)),
    ):
        while not stopping.stopped:
            model.train()
            on_the_way = epoch(optimiser, backward, torch.randperm(rows).numpy(), schedule)
            model.eval()
            with torch.no_grad():
                parts = batches(np.arange(held_out), schedule.batch_size)
                loss = sum(float(validation_loss(part)) * len(part) for part in parts) / held_out
            if stopping.is_best(loss, on_the_way):
                best = weights_of(model)
            advance(1)
    model.load_state_dict(best)
    return stopping
