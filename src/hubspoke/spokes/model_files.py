"""Which files of a folder make a model, and which only lie beside it, such as logs and results."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hubspoke.spokes.watched import WatchedFiles

_READ_BY_LIBRARIES = re.compile(
    r".*\.(safetensors|bin|pth?|gguf|model|spm|codes|tiktoken|tokenizer|jinja)"
    r"|.*(config|token|vocab|merges|template|processor).*\.(json|txt)"
    r"|.*\.index\.json"
    r"|(modules|normalizer|tekken|params|emoji|byte_maps|word_pronunciation|word_shape)\.json"
    r"|dict\.txt"
)
_NEVER_READ = re.compile(
    r"\..*|__pycache__|events\.out\..*|.*\.(md|log|out|html|tmp)|.*(results|metrics)\.(json|csv)"
    r"|(optimizer|scheduler|scaler|rng_state|random_states|trainer_state|training_args).*"
)
_PROCESSORS_FOLDER = re.compile(r".*(tokenizer|processor|chat_templates)")
_ROUTES_FOLDER = re.compile(r".+_\d+_[A-Z]\w*")
"""A sentence model with a route for each kind of input has these, and lists them elsewhere."""


def watch_model(folder: Path) -> WatchedFiles:
    """Digests the files of a checkpoint's or an adapter's folder."""
    return WatchedFiles(folder, model_files)


def model_files(folder: Path) -> list[Path]:
    """The files that a model is loaded from: weights, settings, vocabularies and templates.

    A checkpoint's own code may read any file, so beside such code all count but logs and a
    trainer's state.
    """
    entries = _entries(folder)
    configs = (path for path in entries if path.name.endswith("config.json"))
    has_code = any("auto_map" in _json(path) for path in configs)
    files = {
        path
        for path in entries
        if path.is_file() and (has_code or _READ_BY_LIBRARIES.fullmatch(path.name))
    }
    modules = {folder / str(module.get("path", "")) for module in _modules(folder)}
    for path in filter(Path.is_dir, entries):
        is_module = any(module.is_relative_to(path) for module in modules)
        is_module |= bool(modules and _ROUTES_FOLDER.fullmatch(path.name))
        is_package = has_code and any(path.glob("*.py"))
        if is_module or is_package or _PROCESSORS_FOLDER.fullmatch(path.name):
            files.update(all_files(path))
    for index in (path for path in entries if path.name.endswith(".index.json")):
        shards = set(_json(index).get("weight_map", {}).values())
        files.update(filter(Path.is_file, (folder / shard for shard in shards)))
    return sorted(path for path in files if path.is_relative_to(folder))


def all_files(folder: Path) -> list[Path]:
    """A folder's files at any depth, less the hidden ones and the logs."""
    found = []
    for path in _entries(folder):
        found += all_files(path) if path.is_dir() else [path]
    return list(filter(Path.is_file, found))


def base_of_adapter(folder: Path) -> str | None:
    """The name or path of the model that the folder adapts, if it holds an adapter."""
    return _json(folder / "adapter_config.json").get("base_model_name_or_path") or None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not _NEVER_READ.fullmatch(path.name))


def _modules(folder: Path) -> list[dict[str, object]]:
    """The modules of a sentence-transformers model, each of which has a folder."""
    with suppress(OSError, ValueError, TypeError):
        return list(map(dict, json.loads((folder / "modules.json").read_bytes())))
    return []


def _json(path: Path) -> dict[str, Any]:
    """A file's JSON, or {} if it is missing or damaged, which its loader will report."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
