"""Reads a study file into settings, and writes settings back."""

import os
import tomllib
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import BaseModel, ValidationError

from hubspoke.data.reading import read_toml
from hubspoke.errors import InputError, suggest
from hubspoke.studies.settings import FORMAT, Study


def read_study(
    source: Path | Mapping[str, Any], overrides: Mapping[str, object] | None = None
) -> Study:
    """The study, with `overrides` by dotted key. Each file that it names exists.

    A mapping is what a file would hold. Its paths are relative to the current folder.
    """
    if isinstance(source, Path):
        path, base, content = str(source), source.parent, read_toml(source)
    else:
        path, base, content = "The study", Path(), _as_read(source)
    for key, value in (overrides or {}).items():
        _override(content, key, value)
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise InputError(f"{path} has format {version}, and this is {FORMAT}. Upgrade hubspoke.")
    try:
        study = Study.model_validate(content, context={"base": base})
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, so it is the better thing to report.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(first)}") from None
    for key, location in named_paths(study):
        if not location.exists():
            raise InputError(f"{path}: {key} names {location}, which does not exist. Correct it.")
        if key != "data.diagnostics" and location.is_dir() != (key == "data.images"):
            wanted = "a file" if location.is_dir() else "a folder"
            raise InputError(f"{path}: {key} must name {wanted}, and {location} is not one.")
    return _with_possible_tasks(study)


def _as_read(value: Any) -> Any:
    """Returns a copy of the value, in the types that reading TOML gives."""
    if isinstance(value, Mapping):
        return {name: _as_read(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_as_read, value))
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _with_possible_tasks(study: Study) -> Study:
    """Makes `matching` each hub's default task if there are only captions, which give no other."""
    data = study.data
    if not data.has_only_captions or data.vqa or data.referit or data.guesswhat:
        return study
    hubs = {
        name: hub
        if "tasks" in hub.model_fields_set
        else hub.model_copy(update={"tasks": ["matching"]})
        for name, hub in study.hubs.items()
    }
    return study.model_copy(update={"hubs": hubs})


def parse_override(text: str) -> tuple[str, object]:
    """Reads `KEY=VALUE`. The value is TOML, or else a bare string."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write KEY=VALUE, such as --set training.patience=5.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value


def as_toml(study: Study) -> str:
    """The study with every default and path resolved."""
    return tomli_w.dumps(study.model_dump(mode="json", exclude_none=True))


def named_paths(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """The key and path of each data file and folder."""
    for name, value in section:
        if isinstance(value, BaseModel):
            yield from named_paths(value, f"{prefix}{name}.")
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, Path):
                yield prefix + name, entry


def _override(content: dict[str, Any], key: str, value: object) -> None:
    *tables, last = key.split(".")
    if len(tables) >= 2 and tables[0] == "hubs" and "hubs" in content:
        # A slip in the name would otherwise add a hub, and leave the meant one as it was.
        names = content["hubs"]
        if tables[1] not in names and last != "fusion":
            hint = suggest(tables[1], names, prefix="hubs.")
            raise InputError(
                f"{key}: there is no such hub. {hint} To add one, set its fusion first."
            )
    for name in tables:
        content = content.setdefault(name, {})
        if not isinstance(content, dict):
            raise InputError(f"{key} is not a setting, since {name} has no settings under it.")
    content[last] = value


def _explain(error: Mapping[str, Any]) -> str:
    names = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(names)
    if error["type"] == "extra_forbidden":
        prefix = key.removesuffix(names[-1])
        return f"{key} is not a setting. {suggest(names[-1], _keys(names[:-1]), prefix=prefix)}"
    if error["type"] == "missing":
        return f"{key} is missing. Add it; `hubspoke init coco` prints an example."
    if error["type"] == "value_error":
        return f"{key} {error['ctx']['error']}."
    if error["type"] == "model_type":
        return f"{key} must be a table, written [{key}], with: {', '.join(_keys(names))}."
    return f"{key} cannot be {error['input']!r}. {error['msg'].replace('Input', 'It')}."


def _keys(tables: Sequence[str]) -> list[str]:
    """The settings in the table at this path."""
    section: Any = Study
    for name in tables:
        if typing.get_origin(section) is dict:
            section = typing.get_args(section)[1]
            continue
        section = section.model_fields[name].annotation
        if type(None) in typing.get_args(section):
            section = typing.get_args(section)[0]
    return list(section.model_fields)
