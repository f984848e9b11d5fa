"""An epoch of Adam on a linear probe, compiled: one pass over the rows and no allocation."""

import math

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.compiling import compiled

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


@compiled(fastmath={"reassoc", "contract"})
def probe_epoch(
    joint: NDArray[np.float32],
    foiled: NDArray[np.bool_],
    order: NDArray[np.int64],
    state: NDArray[np.float32],
    steps: int,
    batch_size: int,
    learning_rate: float,
) -> tuple[int, float]:
    """Updates `state`, which is the probe and Adam's two moments.

    Returns the steps so far, and the mean of the rows' losses on the way.

    The paper's layer has two outputs. Their gradients are opposite, and so are their Adam steps,
    so their difference, which is the probe, moves by twice the step.
    """
    width = joint.shape[1]
    probe, first, second = state[0], state[1], state[2]
    gradient, loss, product = np.empty(width + 1, np.float32), 0.0, 1.0
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        gradient[:] = 0
        for row in batch:
            h = joint[row]
            logit = probe[width]
            for i in range(width):
                logit += probe[i] * h[i]
            odds = math.exp(-logit)
            # A row's loss is max(z, 0) + log(1 + exp(-|z|)). Many rows share one logarithm.
            loss += max(-logit if foiled[row] else logit, 0.0)
            product *= 1.0 + (odds if logit > 0 else 1.0 / odds)
            if product > 1e300:
                loss, product = loss + math.log(product), 1.0
            error = np.float32((1 / (1 + odds) - foiled[row]) / len(batch))
            for i in range(width):
                gradient[i] += error * h[i]
            gradient[width] += error
        steps += 1
        size = 2 * learning_rate / (1 - BETA1**steps)
        unbias = 1 / math.sqrt(1 - BETA2**steps)
        for i in range(width + 1):
            first[i] = BETA1 * first[i] + (1 - BETA1) * gradient[i]
            second[i] = BETA2 * second[i] + (1 - BETA2) * gradient[i] ** 2
            probe[i] -= size * first[i] / (math.sqrt(second[i]) * unbias + EPSILON)
    return steps, (loss + math.log(product)) / len(order)


@compiled(fastmath={"reassoc", "contract"})
def probe_losses(
    joint: NDArray[np.float32],
    foiled: NDArray[np.bool_],
    rows: NDArray[np.int64],
    probe: NDArray[np.float32],
) -> NDArray[np.float64]:
    """These rows' cross-entropy, in nats."""
    losses = np.empty(len(rows))
    for index, row in enumerate(rows):
        logit = probe[-1]
        for i in range(joint.shape[1]):
            logit += probe[i] * joint[row, i]
        losses[index] = np.logaddexp(0.0, -logit if foiled[row] else logit)
    return losses
