"""A quick tanh. On AMD's CPUs, torch's is four fifths of a frozen hub's work."""

import numpy as np
import torch
from numpy.polynomial import Polynomial
from numpy.typing import NDArray
from torch import Tensor

from hubspoke.measures.compiling import compiled
from hubspoke.measures.spaces import Integers

# Past this, tanh rounds to 1 in float32.
_SATURATED = np.float32(9.1)
# Up to there, more levels would only change what float32 rounds away.
_LEVELS = 8


def _fraction() -> tuple[tuple[np.float32, ...], ...]:
    """Lambert's tanh(x / 2) / x = 1 / (2 + y / (6 + y / (10 + ...))), where y is x squared.

    Returns it as one polynomial in y over another, with the highest powers first.
    """
    above, below = Polynomial([0]), Polynomial([1])
    for level in reversed(range(_LEVELS)):
        above, below = below, (4 * level + 2) * below + Polynomial([0, 1]) * above
    return tuple(tuple(map(np.float32, part.coef[::-1] / below.coef[0])) for part in (above, below))


_ABOVE, _BELOW = _fraction()


def tanh(inputs: Tensor) -> Tensor:
    is_traced = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    # torch cannot follow a value through numpy, for a gradient or for an export.
    is_followed = inputs.requires_grad or is_traced or torch.compiler.is_compiling()
    if is_followed or not inputs.is_cpu or inputs.dtype != torch.float32:
        return torch.tanh(inputs)
    values = inputs.numpy().flatten()
    apply_tanh(values)
    return torch.from_numpy(values).reshape(inputs.shape)


@compiled(fastmath={"reassoc", "contract"})
def weighted_tanh(
    seen: NDArray[np.float32],
    read: NDArray[np.float32],
    photos: Integers,
    texts: Integers,
    weights: NDArray[np.float32],
    multiplies: bool,
) -> NDArray[np.float32]:
    """(weights, pairs): weights . tanh(seen[photo] + read[text]), or with a product for the sum.

    Each pair stays in the CPU's nearest cache, and is summed in the same order wherever it stands.
    """
    width = seen.shape[1]
    sums, joint = np.empty((len(weights), len(photos)), np.float32), np.empty(width, np.float32)
    for pair in range(len(photos)):
        photo, text = seen[photos[pair]], read[texts[pair]]
        for unit in range(width):
            joint[unit] = photo[unit] * text[unit] if multiplies else photo[unit] + text[unit]
        apply_tanh(joint)
        for row in range(len(weights)):
            total = np.float32(0)
            for unit in range(width):
                total += weights[row, unit] * joint[unit]
            sums[row, pair] = total
    return sums


@compiled(fastmath={"contract"}, error_model="numpy")
def apply_tanh(values: NDArray[np.float32]) -> None:
    for place in range(len(values)):
        x = values[place]
        x = _SATURATED if x > _SATURATED else x
        x = -_SATURATED if x < -_SATURATED else x
        y, above, below = x * x, _ABOVE[0], _BELOW[0]
        for coefficient in _ABOVE[1:]:
            above = above * y + coefficient
        for coefficient in _BELOW[1:]:
            below = below * y + coefficient
        above *= x
        # With t = above / below = tanh(x / 2), tanh(x) = 2 t / (1 + t^2).
        values[place] = (above + above) * below / (above * above + below * below)
