"""When a training stops: the paper's early stopping, which also waits on a plateau."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hubspoke.errors import InputError
from hubspoke.measures.spaces import Integers

_PAPERS_MAX_EPOCHS = 100
# On a plateau, a hub's training loss drifts down by a few hundredths as it learns rows by heart.
_FALL_OFF_A_PLATEAU = 0.1


@dataclass(frozen=True)
class Schedule:
    learning_rate: float = 1e-4
    batch_size: int = 256
    patience: int = 10
    max_epochs: int | None = None
    min_patience_steps: int = 0
    plateau_steps: int = 0

    def patience_on(self, rows: int) -> int:
        """The patience in epochs. On little data an epoch is few steps, so it takes more."""
        return max(self.patience, self.epochs_of(self.min_patience_steps, rows))

    def cap_on(self, rows: int) -> int:
        """The most epochs. Unless they are set, they leave as long after a plateau as on it."""
        by_default = max(_PAPERS_MAX_EPOCHS, self.epochs_of(2 * self.plateau_steps, rows))
        return self.max_epochs or by_default

    def epochs_of(self, steps: int, rows: int) -> int:
        return math.ceil(steps / self._steps_on(rows))

    def for_part(self, rows: int, of: int) -> "Schedule":
        """Gives a part of the data as many epochs as the whole, as the paper does."""
        share = self._steps_on(rows) / self._steps_on(of)
        return replace(self, plateau_steps=round(share * self.plateau_steps))

    def _steps_on(self, rows: int) -> int:
        return len(batches(np.arange(rows), self.batch_size))


def batches(rows: Integers, size: int) -> list[Integers]:
    """The rows in batches. A lone last row joins the batch before, since it has no negatives."""
    return np.split(rows, range(size, len(rows) - 1, size))


class EarlyStopping:
    """Follows the losses, epoch by epoch.

    A validation loss that has stopped falling has two causes. If the training loss goes on down,
    the model overfits, and patience runs. If that has stopped too, the model may be on a plateau,
    and patience starts only when it leaves it. That wait ends with the first `plateau_steps`.
    """

    def __init__(self, schedule: Schedule, rows: int, name: str) -> None:
        self._patience, self.cap = schedule.patience_on(rows), schedule.cap_on(rows)
        self._plateau_epochs = schedule.epochs_of(schedule.plateau_steps, rows)
        self._name = name
        self._lowest = self._level = math.inf
        self._left_plateau: int | None = None
        self.epoch = self.best_epoch = 0

    @property
    def stopped(self) -> bool:
        return self.epoch >= max(min(self._end, self.cap), 1)

    @property
    def epochs(self) -> Integers:
        """The best epoch, the last, and 1 if the cap ended the training, else 0."""
        return np.array([self.best_epoch, self.epoch, self.epoch == self.cap])

    def is_best(self, validation_loss: float, training_loss: float) -> bool:
        """Records an epoch, and returns whether its validation loss is the lowest so far."""
        self.epoch += 1
        if not math.isfinite(validation_loss):
            raise InputError(
                f"{self._name} diverged: its loss was {validation_loss} in epoch {self.epoch}. "
                "Lower its learning_rate, or scale its inputs."
            )
        if validation_loss < self._lowest:
            self._lowest, self.best_epoch, self._left_plateau = validation_loss, self.epoch, None
        elif self.epoch == self.best_epoch + 1:
            # The best epoch's own mean has the steps that led down to it.
            self._level = training_loss
        elif (
            self._left_plateau is None
            and self.epoch <= self._plateau_epochs
            and training_loss <= (1 - _FALL_OFF_A_PLATEAU) * self._level
        ):
            self._left_plateau = self.epoch
        return self.best_epoch == self.epoch

    @property
    def _end(self) -> int:
        if self._left_plateau is None:
            return max(self.best_epoch + self._patience, self._plateau_epochs)
        return self._left_plateau + self._patience
