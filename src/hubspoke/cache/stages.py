"""The stage cache: work that is done is found again by its name, settings and inputs."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from hubspoke.cache.on_disk import RowsOnDisk, in_parts
from hubspoke.files import cache_dir, digest, require_writable_cache, write_bytes

Arrays = dict[str, NDArray[np.generic]]
Value = TypeVar("Value")


def cached_frame(stage: str, key: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """`compute()`, once for each key. A key holds the stage's version, settings and inputs."""
    return _cached(_path(stage, key, "parquet"), compute, _read_parquet, as_parquet)


def cached_arrays(stage: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """As `cached_frame`, for named arrays."""
    return _cached(_path(stage, key, "safetensors"), compute, load_file, _as_safetensors)


def as_parquet(frame: pl.DataFrame) -> bytes:
    """The frame as Parquet bytes. Writing a file, polars would blame a full disk on the format."""
    file = io.BytesIO()
    frame.lazy().sink_parquet(file)
    return file.getvalue()


def frame_digest(frame: pl.DataFrame) -> str:
    return hashlib.sha256(frame.write_csv().encode()).hexdigest()


def array_digest(*arrays: NDArray[np.generic] | RowsOnDisk) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(f"{array.dtype}{array.shape}".encode())
        for part in in_parts(array) if isinstance(array, RowsOnDisk) else [array]:
            hashed.update(np.ascontiguousarray(part).data)
    return hashed.hexdigest()


def _path(stage: str, key: object, suffix: str) -> Path:
    return cache_dir() / "stages" / stage / f"{digest(key)}.{suffix}"


def _read_parquet(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)


def _as_safetensors(arrays: Arrays) -> bytes:
    return save({name: np.require(array, requirements="C") for name, array in arrays.items()})


def _cached(
    path: Path,
    compute: Callable[[], Value],
    read: Callable[[Path], Value],
    encode: Callable[[Value], bytes],
) -> Value:
    try:
        return read(path)
    except (OSError, SafetensorError, pl.exceptions.ComputeError):
        pass  # Missing and damaged entries alike are made again.
    require_writable_cache()
    value = compute()
    write_bytes(path, encode(value))
    return value
