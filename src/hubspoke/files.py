"""Atomic writes, digests, the cache's place, and random streams named by digest."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Where vectors and finished stages are kept. `HUBSPOKE_CACHE` moves it."""
    return Path(os.environ.get("HUBSPOKE_CACHE") or platformdirs.user_cache_dir("hubspoke"))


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
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write a file at, and renames it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
