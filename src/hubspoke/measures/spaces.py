"""A space is an (items, dims) array. This checks one, and measures its density."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.errors import InputError

Floats = NDArray[np.float64]
Reals = NDArray[np.floating]
Integers = NDArray[np.int64]
Space = Any
"""An array, a tensor, a frame, or a list of rows."""

# Cosines that are equal on paper differ in their last bits, which must not break a tie.
DECIMALS = 12


def density(a: Space) -> float:
    """The mean cosine over distinct pairs of the rows of `a`, which is (items, dims).

    A high value says that the vectors share a direction, not that they are hard to tell apart.
    """
    (space,) = checked([a], fewest=2)
    return float(mean_cosines(space).mean())


def mean_cosines(space: Reals) -> Floats:
    """Each item's mean cosine with the others. It needs only the sum of the unit vectors."""
    units = unit_rows(space)
    return np.asarray((units @ units.sum(axis=0) - 1) / (len(units) - 1))


def standardised(space: Reals) -> Floats:
    """Returns the space with a mean of 0 and a spread of 1 in each dimension.

    A dimension that hardly varies holds mostly rounding errors, and is set to 0.
    """
    centred = space - space.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0)
    floor = 1e-3 * spread.mean() + 1e-6 * np.abs(space).mean(dtype=np.float64)
    return np.asarray(centred / np.maximum(spread, floor or 1) * (spread > floor))


def checked(spaces: Sequence[Space], *, fewest: int) -> list[Reals]:
    """The spaces as float32 or float64, if all are finite and have the same number of items."""
    arrays = [_as_array(space, _name(i, len(spaces))) for i, space in enumerate(spaces)]
    counts = [len(array) for array in arrays]
    if len(set(counts)) > 1:
        raise InputError(f"The spaces have {counts} rows. Row i must be the same item in each.")
    if counts[0] < fewest:
        raise InputError(f"This measure needs at least {fewest} items, and got {counts[0]}.")
    return arrays


def unit_rows(space: Reals) -> Floats:
    """The rows at unit length, in float64. Each row is first scaled, so no square overflows."""
    peaks = np.maximum(space.max(axis=1), -space.min(axis=1))
    if not peaks.all():
        raise InputError(f"Row {peaks.argmin()} is all zeros, so it has no cosine. Remove it.")
    units = np.divide(space, peaks[:, None], dtype=np.float64, order="C")
    units /= np.sqrt(np.einsum("ij,ij->i", units, units))[:, None]
    return np.asarray(units)


def directions(space: Reals) -> Floats:
    """The space's rows at unit length. It is an error if they all point the same way."""
    units = unit_rows(space)
    if cosines(units[:1], units).min() == 1:
        raise InputError("All rows of a space point the same way, so it has no structure.")
    return units


def cosines(some: Floats, units: Floats) -> Floats:
    """Returns the (some, units) cosines between two sets of unit rows."""
    return np.round(some @ units.T, DECIMALS)


def _name(index: int, count: int) -> str:
    return "The space" if count == 1 else f"Space {index + 1}"


def _as_array(space: Space, name: str) -> Reals:
    if hasattr(space, "detach"):
        space = space.detach().cpu()
        space = (space.double() if space.is_floating_point() else space).numpy()
    try:
        array = np.asarray(space)
        if array.dtype != np.float32:
            array = array.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a table of real numbers: {error}") from None
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(f"{name} has the shape {array.shape}. It must be (items, dims).")
    if not (finite := np.isfinite(array).all(axis=1)).all():
        raise InputError(f"{name} has NaN or infinity in row {finite.argmin()}.")
    return array
