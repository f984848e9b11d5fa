"""Identifies a model's files, on the Hugging Face hub or in a folder, without loading them."""

from pathlib import Path
from typing import NamedTuple

import huggingface_hub

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import folder_digest


class Checkpoint(NamedTuple):
    name: str
    revision: str | None
    """The hub's commit, or None for a folder."""
    identity: dict[str, str]


def find_checkpoint(name: str, *, hint: str) -> Checkpoint:
    """`name` is a model on the hub, or a folder's absolute path. `hint` says what to name."""
    shared = {"preprocessing": "the model's own", "precision": devices.precision()}
    if Path(name).is_absolute():
        identity = {"model": Path(name).name, "weights": folder_digest(Path(name))}
        return Checkpoint(name, None, identity | shared)
    failures = []
    for file in ("config.json", "modules.json"):
        try:
            # The hub's cache names a file's folder for its commit.
            commit = Path(str(huggingface_hub.hf_hub_download(name, file))).parent.name
            return Checkpoint(name, commit, {"model": name, "weights": commit} | shared)
        except Exception as error:  # The hub's errors share no base class with its HTTP library's.
            failures.append(error)
    raise unloadable(name, failures[0], hint)


def unloadable(name: str, error: Exception, hint: str) -> InputError:
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return InputError(
        f'"{name}" did not load ({reason[:200]}). Check the name and the connection. {hint}'
    )
