"""Atomic writes, digests, the cache's place, and random streams named by digest."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from hubspoke.errors import InputError

TEMPORARY = re.compile(r"\.[0-9a-f]{32}\.tmp")
"""The name of a file that is being written, or was when its writer was killed."""


def cache_dir() -> Path:
    """Where vectors and finished stages are kept. `HUBSPOKE_CACHE` moves it."""
    place = os.environ.get("HUBSPOKE_CACHE") or platformdirs.user_cache_dir("hubspoke")
    return Path(place).expanduser().absolute()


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
    with atomic(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_listing(lines: Sequence[str]) -> Path:
    """Puts a list that is too long for a message into the cache, and gives its place."""
    path = cache_dir() / "listings" / f"{digest(lines)}.txt"
    write_text(path, "".join(f"{line}\n" for line in lines))
    return path
