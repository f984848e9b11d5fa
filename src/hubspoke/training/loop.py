"""The paper's training regime: Adam, early stopping, and the best epoch restored."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.hubs.hub import weights_of
from hubspoke.measures.spaces import Integers
from hubspoke.progress import progress

Loss = Callable[[Integers], Tensor]
"""The mean loss of these rows."""
# In weights times rows. Such a step takes a few milliseconds on one core.
_SMALLEST_SHARED_STEP = 50_000_000


@dataclass(frozen=True)
class Schedule:
    learning_rate: float = 1e-4
    batch_size: int = 256
    patience: int = 10
    max_epochs: int = 100
    min_patience_steps: int = 0

    def patience_on(self, rows: int) -> int:
        """The patience in epochs. On little data an epoch is few steps, so it takes more."""
        steps = len(batches(np.arange(rows), self.batch_size))
        return max(self.patience, math.ceil(self.min_patience_steps / steps))


class EarlyStopping:
    """Follows the validation loss, epoch by epoch."""

    def __init__(self, schedule: Schedule, rows: int, name: str) -> None:
        self._patience, self._max_epochs = schedule.patience_on(rows), schedule.max_epochs
        self._name = name
        self._lowest = math.inf
        self.epoch = self.best_epoch = 0

    @property
    def stopped(self) -> bool:
        waited = self.epoch - self.best_epoch
        return waited >= self._patience or self.epoch >= self._max_epochs

    @property
    def epochs(self) -> Integers:
        """The best epoch and the last."""
        return np.array([self.best_epoch, self.epoch])

    def is_best(self, loss: float) -> bool:
        """Records an epoch's validation loss, and returns whether it is the lowest so far."""
        self.epoch += 1
        if not math.isfinite(loss):
            raise InputError(
                f"{self._name} diverged: its loss was {loss} in epoch {self.epoch}. "
                "Lower its learning_rate, or scale its inputs."
            )
        if loss < self._lowest:
            self._lowest, self.best_epoch = loss, self.epoch
        return self.best_epoch == self.epoch


def batches(rows: Integers, size: int) -> list[Integers]:
    """The rows in batches. A lone last row joins the batch before, since it has no negatives."""
    return np.split(rows, range(size, len(rows) - 1, size))


def adam(model: nn.Module, schedule: Schedule) -> torch.optim.Adam:
    """Moves the model to the current device, and gives its optimiser."""
    parameters = model.to(devices.current()).parameters()
    return torch.optim.Adam(parameters, schedule.learning_rate, fused=True)


def epoch(optimiser: torch.optim.Adam, loss: Loss, order: Integers, schedule: Schedule) -> None:
    # Once glibc has freed a block this large, it keeps each step's gradients for the next step,
    # and does not page them in anew. See M_MMAP_THRESHOLD in mallopt(3).
    np.empty(31 << 20, np.uint8)
    for batch in batches(order, schedule.batch_size):
        optimiser.zero_grad()
        torch.autograd.backward(loss(batch))
        optimiser.step()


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
    training: tuple[Loss, int],
    validation: tuple[Loss, int],
    schedule: Schedule,
    *,
    name: str,
) -> EarlyStopping:
    """Trains on torch's current random stream. Each split is a loss and its number of rows."""
    (training_loss, rows), (validation_loss, held_out) = training, validation
    optimiser = adam(model, schedule)
    stopping = EarlyStopping(schedule, rows, name)
    with (
        progress(name, schedule.max_epochs) as advance,
        torch.enable_grad(),
        _threads_for(model, min(schedule.batch_size, rows)),
    ):
        while not stopping.stopped:
            model.train()
            epoch(optimiser, training_loss, torch.randperm(rows).numpy(), schedule)
            model.eval()
            with torch.no_grad():
                parts = batches(np.arange(held_out), schedule.batch_size)
                loss = sum(float(validation_loss(part)) * len(part) for part in parts) / held_out
            if stopping.is_best(loss):
                best = weights_of(model)
            advance(1)
    model.load_state_dict(best)
    return stopping
