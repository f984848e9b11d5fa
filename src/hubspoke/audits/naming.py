"""Gives each model of an audit its name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from hubspoke.addresses import is_address, without_secrets
from hubspoke.audits.series import with_checkpoints
from hubspoke.errors import InputError
from hubspoke.models.blind_rules import RULES
from hubspoke.models.loaded import is_loaded
from hubspoke.models.word_rule import blind_words
from hubspoke.runs.names import BLIND_WORDS, CHANCE, COMMON_ANSWER

BLIND_RULES = {**RULES, BLIND_WORDS: blind_words}
"""An audit's rules that see no photo. A study trains a text-only model in place of the last."""


def named_models(models: object) -> dict[str, object]:
    """Returns the models by name, from one model, a list or a mapping. `NAME=FOLDER` sets one."""
    if isinstance(models, Mapping):
        pairs = [(without_secrets(str(name)), model) for name, model in models.items()]
    else:
        is_one = isinstance(models, str) or is_loaded(models)
        listed = models if isinstance(models, Sequence) and not is_one else [models]
        pairs = [_named(model) for model in listed]
    pairs = [each for name, model in pairs for each in with_checkpoints(name, model)]
    if not pairs:
        raise InputError("There is no model to audit. Name one or more.")
    names = [CHANCE, *BLIND_RULES, COMMON_ANSWER]
    for name, _ in pairs:
        if name in names or not name.strip():
            raise InputError(f'The name "{name}" is taken or empty. Give each model its own.')
        names.append(name)
    return dict(pairs)


def _named(model: object) -> tuple[str, object]:
    if isinstance(model, str) and is_address(model):
        return without_secrets(model), model
    if isinstance(model, str) and "=" in model and not Path(model).exists():
        name, _, place = model.partition("=")
        return name, place
    if isinstance(model, str | os.PathLike):
        return os.fspath(model), model
    if isinstance(model, Sequence) and is_loaded(model):
        return type(model[0]).__name__, model
    return type(model).__name__, model
