"""Joins a Ray cluster if one is named. Ray is an extra, and is imported only then."""

import importlib.util
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from hubspoke.errors import InputError

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool


def join_ray(address: str | None, device: str) -> "AbstractContextManager[RayPool | None]":
    if address is None:
        return nullcontext()
    if not importlib.util.find_spec("ray"):
        raise InputError('--ray needs Ray. In the hubspoke folder run pip install ".[ray]".')
    from hubspoke.scoring.ray_pool import connected

    return connected(address, device)
