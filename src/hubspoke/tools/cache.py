"""Measures and empties the cache."""

import contextlib
import re
from pathlib import Path

from hubspoke.files import TEMPORARY, cache_dir, writing

_DIGEST = "[0-9a-f]{32}"
_SCENES = r"demo\.toml|images/scene_\d+\.png|annotations/(instances|captions)\.json"
# For each folder of the cache: what it holds, and the pattern of the paths that hubspoke writes.
_PARTS = {
    "features": (
        "vectors of photos, boxes and texts",
        rf"{_DIGEST}/({_DIGEST}\.safetensors|index)",
    ),
    "stages": ("trained models and analyses", rf"\w+/{_DIGEST}\.(parquet|safetensors)"),
    "engines": ("models exported for the CPU", rf"{_DIGEST}\.(onnx|failed)"),
    "listings": ("lists of missing inputs", rf"{_DIGEST}\.txt"),
    "extracted": ("photos taken out of Parquet files", _DIGEST),
    "demo": ("the demo's scenes", f"{_DIGEST}/({_SCENES})"),
}


def cache_sizes() -> dict[str, int]:
    """The bytes of each kind of entry."""
    return {kind: sum(p.stat().st_size for p in _files(part)) for part, (kind, _) in _PARTS.items()}


def clear_cache() -> None:
    for part in _PARTS:
        for path in _files(part):
            with writing(path):
                path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for folder in path.parents[: len(path.relative_to(cache_dir()).parts) - 1]:
                    folder.rmdir()


def _files(part: str) -> list[Path]:
    """Returns the files in a folder of the cache that hubspoke wrote, judging by their paths."""
    folder, (_, pattern) = cache_dir() / part, _PARTS[part]
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        if TEMPORARY.fullmatch(path.name)
        or re.fullmatch(pattern, path.relative_to(folder).as_posix())
    ]
