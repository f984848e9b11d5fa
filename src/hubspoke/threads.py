"""Spreads work that releases the GIL over the cores."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """As `map`, on as many threads as BLAS would use, and with BLAS held to one in each."""
    count = max((library["num_threads"] for library in _blas().info()), default=None)
    listed = list(items)
    with one_blas_thread(), ThreadPoolExecutor(count) as pool:
        if count == 1 or len(listed) == 1:  # A new thread would only add its own start.
            return list(map(work, listed))
        return list(pool.map(work, listed))


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
