"""The probe that verdicts on a frozen hub rest on: logistic regression, solved to convergence.

The paper's probe takes small steps on raw vectors, so it gets further on a hub whose vectors are
merely larger. This one standardises them, and has no learning rate or budget.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from hubspoke.hubs.heads import Probe
from hubspoke.measures.spaces import Floats
from hubspoke.threads import one_blas_thread
from hubspoke.training.probe_fit import Encoded
from hubspoke.training.stalls import cross_entropy

PENALTIES = tuple(10.0**power for power in range(2, -7, -1))
_MOST_ITERATIONS = 2000
_GRADIENT_TOLERANCE = 3e-5
# A unit that hardly varies holds mostly rounding errors, which must not be blown up.
_SMALLEST_SPREAD = 1e-3
# Once the validation loss is this many times its lowest, weaker penalties only overfit more.
_OVERFITTED = 1.1


class ConvergedProbe(NamedTuple):
    probe: Probe
    """It takes the hub's raw vectors, since the standardising is folded into its weights."""
    penalty: float
    converged: bool


def fit_converged_probe(train: Encoded, validation: Encoded) -> ConvergedProbe:
    """The probe of the L2 penalty with the lowest validation loss.

    `train.joint` is standardised in place, since it can be a study's largest array.
    """
    mean, spread = _standardise(train.joint)
    regression = _Regression(train)
    weights = np.zeros(len(mean) + 1)
    best, lowest = None, np.inf
    for penalty in PENALTIES:
        # numpy and scipy each have a pool of BLAS threads, and the two would spin on each other.
        with one_blas_thread():
            weights, converged = regression.solve(penalty, weights)
        slopes = weights[:-1] / spread
        probe = np.append(slopes, weights[-1] - slopes @ mean).astype(np.float32)
        loss = cross_entropy(_logits(validation.joint, probe), validation.foiled).mean()
        if loss < lowest:
            best, lowest = ConvergedProbe(probe, penalty, converged), loss
        elif loss > _OVERFITTED * lowest:
            break
    assert best is not None
    return best


class _Regression:
    """Minimises the mean cross-entropy + penalty / 2 * |slopes|^2, on centred vectors."""

    def __init__(self, train: Encoded) -> None:
        self._joint, self._foiled = train.joint, train.foiled
        covariance = (train.joint.T @ train.joint).astype(np.float64) / len(train.joint)
        variances, self._axes = np.linalg.eigh(covariance)
        self._variances = np.maximum(variances, 0)

    def solve(self, penalty: float, start: Floats) -> tuple[Floats, bool]:
        """The slopes followed by the bias, and whether the solver converged."""
        # Along these axes and in these units the loss curves alike in every direction at zero,
        # so L-BFGS needs few passes over the vectors.
        units = 1 / np.sqrt(self._variances / 4 + penalty)

        def weights_at(point: Floats) -> Floats:
            return np.append(self._axes @ (units * point[:-1]), point[-1])

        def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
            weights = weights_at(point)
            slopes, logits = weights[:-1], _logits(self._joint, weights.astype(np.float32))
            errors = (special.expit(logits) - self._foiled) / len(logits)
            gradient = errors.astype(np.float32) @ self._joint + penalty * slopes
            loss = cross_entropy(logits, self._foiled).mean() + penalty / 2 * slopes @ slopes
            return float(loss), np.append(units * (gradient @ self._axes), errors.sum())

        found = optimize.minimize(
            loss_and_gradient,
            np.append(start[:-1] @ self._axes / units, start[-1]),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _MOST_ITERATIONS, "gtol": _GRADIENT_TOLERANCE},
        )
        # The solver may also stop because float32 can show no further gain.
        return weights_at(found.x), bool(np.abs(found.jac).max() < 30 * _GRADIENT_TOLERANCE)


def _standardise(joint: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Changes `joint` in place, and gives each unit's mean and spread."""
    mean = joint.mean(axis=0, dtype=np.float64)
    joint -= mean.astype(np.float32)
    spread = np.sqrt(np.einsum("ij,ij->j", joint, joint, dtype=np.float64) / len(joint))
    spread = np.maximum(spread, _SMALLEST_SPREAD * spread.mean() or 1)
    joint /= spread.astype(np.float32)
    return mean, spread


def _logits(joint: NDArray[np.float32], probe: Probe) -> Floats:
    return np.asarray(joint @ probe[:-1], np.float64) + float(probe[-1])
