"""The stage cache: work that is done is found again by its name, settings and inputs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from hubspoke.files import atomic, cache_dir, digest

Arrays = dict[str, NDArray[np.generic]]
Value = TypeVar("Value")


def cached_frame(stage: str, key: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`compute()`, once for each key. A key holds the stage's version, settings and inputs."""
    return _cached(
        _path(stage, key, "parquet"), compute, pl.read_parquet, pl.DataFrame.write_parquet
    )


def cached_arrays(stage: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """As `cached_frame`, for named arrays."""
    return _cached(_path(stage, key, "safetensors"), compute, load_file, _save_arrays)


def frame_digest(frame: pl.DataFrame) -> str:
    return hashlib.sha256(frame.write_csv().encode()).hexdigest()


def array_digest(*arrays: NDArray[np.generic]) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def _path(stage: str, key: object, suffix: str) -> Path:
    return cache_dir() / "stages" / stage / f"{digest(key)}.{suffix}"


def _save_arrays(arrays: Arrays, path: Path) -> None:
    save_file({name: np.require(array, requirements="C") for name, array in arrays.items()}, path)


def _cached(
    path: Path,
    compute: Callable[[], Value],
    read: Callable[[Path], Value],
    write: Callable[[Value, Path], object],
) -> Value:
    try:
        return read(path)
    except (FileNotFoundError, SafetensorError, pl.exceptions.ComputeError):
        pass  # Missing and damaged entries alike are made again.
    value = compute()
    with atomic(path) as temporary:
        write(value, temporary)
    return value
