"""Compiles kernels with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Kernel], Kernel]:
    """As `numba.njit`, without the GIL. The machine code is kept on disk where that is possible."""

    def decorate(kernel: Kernel) -> Kernel:
        try:
            return cast(Kernel, numba.njit(cache=True, nogil=True, **options)(kernel))
        except RuntimeError:  # Neither the installed files nor the home folder can be written.
            return cast(Kernel, numba.njit(nogil=True, **options)(kernel))

    return decorate
