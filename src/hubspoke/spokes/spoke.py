"""What a spoke is."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Input_contra = TypeVar("Input_contra", contravariant=True)


class Crop(NamedTuple):
    """A photo, or the part of it between these left, top, right and bottom fractions."""

    path: Path
    edges: tuple[float, float, float, float] | None = None


class Spoke(Protocol[Input_contra]):
    """A frozen encoder of one modality."""

    @property
    def identity(self) -> dict[str, str]:
        """All that its vectors depend on: the weights' revision, preprocessing and precision."""

    def encode(self, inputs: Sequence[Input_contra]) -> NDArray[np.float32]:
        """(inputs, dims)."""
