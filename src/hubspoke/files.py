"""Atomic writes, digests, the cache's place, and random streams named by digest."""

import atexit
import functools
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import platformdirs

from hubspoke.errors import InputError

TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.tmp")
"""The name of a file that is being written, or was when its writer was killed."""
_LISTINGS = "listings"
_is_dry = ContextVar("is_dry", default=False)


def cache_dir() -> Path:
    """Where vectors and finished stages are kept. `HUBSPOKE_CACHE` moves it.

    If the default folder cannot be written, it is a temporary one that lasts for this process.
    """
    if place := os.environ.get("HUBSPOKE_CACHE"):
        return Path(place).expanduser().absolute()
    default = Path(platformdirs.user_cache_dir("hubspoke")).expanduser().absolute()
    if _takes_files(default):
        return default
    stand_in = _temporary_cache(default)
    if not is_dry():
        with writing(stand_in):
            stand_in.mkdir(mode=0o700, exist_ok=True)
    return stand_in


def require_writable_cache() -> None:
    """Raises `InputError` if the cache takes no files, unless this is a dry run.

    Call it before work whose result will be cached. A cache that has it all need only be read.
    """
    if not is_dry():
        folder = cache_dir()
        with writing(folder):
            _try_a_file(folder)


@functools.cache
def _takes_files(folder: Path) -> bool:
    try:
        _try_a_file(folder)
    except OSError:
        return False
    return True


def _try_a_file(folder: Path) -> None:
    """Opens a nameless file, since permissions do not show every file system's refusal."""
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    tempfile.TemporaryFile(dir=nearest).close()


@functools.cache
def _temporary_cache(default: Path) -> Path:
    print(
        f"{default} cannot be written, so the cache is temporary and ends with this program. To "
        "keep it, set HUBSPOKE_CACHE to a folder that can be written.",
        file=sys.stderr,
    )
    folder = Path(tempfile.gettempdir(), f"hubspoke-{uuid.uuid4().hex}")
    atexit.register(_remove_temporary_cache, folder)
    return folder


def _remove_temporary_cache(folder: Path) -> None:
    """Removes all but the listings, since a message has just told the user to read one."""
    has_listings = (folder / _LISTINGS).exists()
    for part in set(folder.glob("*")) - {folder / _LISTINGS} if has_listings else [folder]:
        shutil.rmtree(part, ignore_errors=True)


@contextmanager
def writing_nothing() -> Iterator[None]:
    """For a dry run: until the block ends, the cache is read and `write_bytes` does nothing."""
    token = _is_dry.set(True)
    try:
        yield
    finally:
        _is_dry.reset(token)


def is_dry() -> bool:
    return _is_dry.get()


def digest(*parts: object) -> str:
    """32 hex digits that identify JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """Identifies the names and bytes of every file under a folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in files])


def stream(*names: object) -> int:
    """The seed of the random stream with these names.

    Each draw names its own stream, so adding a task or a hub moves no other number.
    """
    return int(digest(*names)[:15], 16)


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yields a file to write, which gets the name `path` once all of it is on the disk."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk, or a place that takes no files, into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Free some space or choose "
            "another place (HUBSPOKE_CACHE moves the cache), and run the same command again."
        ) from None


def write_bytes(path: Path, content: bytes) -> None:
    if is_dry():
        return
    with atomic(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_listing(lines: Sequence[str]) -> str:
    """Writes a list that is too long for a message into the cache, and returns its path."""
    if is_dry():
        return "the file that the same command names without --dry-run"
    path = cache_dir() / _LISTINGS / f"{digest(lines)}.txt"
    write_text(path, "".join(f"{line}\n" for line in lines))
    return str(path)
