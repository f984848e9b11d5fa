"""Gives each model of an audit its name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from hubspoke.errors import InputError
from hubspoke.models.blind_rules import RULES
from hubspoke.runs.names import CHANCE


def named_models(models: object) -> dict[str, object]:
    """One model, a list of them, or a mapping from names. `NAME=FOLDER` names one too."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = (
            models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        )
        pairs = [_named(model) for model in listed]
    if not pairs:
        raise InputError("There is no model to audit. Name one or more.")
    names = [CHANCE, *RULES]
    for name, _ in pairs:
        if name in names or not name.strip():
            raise InputError(f'The name "{name}" is taken or empty. Give each model its own.')
        names.append(name)
    return dict(pairs)


def _named(model: object) -> tuple[str, object]:
    if isinstance(model, str) and "=" in model and not Path(model).exists():
        name, _, place = model.partition("=")
        return name, place
    if isinstance(model, str | os.PathLike):
        return os.fspath(model), model
    return type(model).__name__, model
