"""Measures and empties the cache."""

import contextlib
import re
from pathlib import Path

from hubspoke.files import TEMPORARY, cache_dir, writing

_PARTS = {
    "features": "vectors of photos, boxes and texts",
    "stages": "trained models and analyses",
    "engines": "models exported for the CPU",
    "listings": "lists of missing inputs",
    "extracted": "photos taken out of Parquet files",
    "demo": "the demo's scenes",
}
_DIGEST = re.compile(r"[0-9a-f]{32}(\.\w+)?")


def cache_sizes() -> dict[str, int]:
    """The bytes of each kind of entry."""
    return {kind: sum(p.stat().st_size for p in _files(part)) for part, kind in _PARTS.items()}


def clear_cache() -> None:
    for part in _PARTS:
        for path in _files(part):
            with writing(path):
                path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for folder in path.parents[: len(path.relative_to(cache_dir()).parts) - 1]:
                    folder.rmdir()


def _files(part: str) -> list[Path]:
    """The files of a part that are named for a digest. Any others there are not ours."""
    folder = cache_dir() / part
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and any(
            _DIGEST.fullmatch(name) or TEMPORARY.fullmatch(name)
            for name in path.relative_to(folder).parts[:2]
        )
    ]
