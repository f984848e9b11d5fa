"""Identifies a model's files, on the Hugging Face hub or in a folder, without loading them."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import folder_digest
from hubspoke.spokes.failures import unloadable

NO_PROCESSOR = (
    "It needs the files of its processor: for photos, and for texts its tokenizer. Save them into "
    "its folder, with processor.save_pretrained."
)


class Checkpoint(NamedTuple):
    name: str
    revision: str | None
    """The hub's commit, or None for a folder."""
    identity: dict[str, str]


def split_revision(name: str) -> tuple[str, str | None]:
    """The two parts of `NAME@REVISION`. A folder's absolute path has no revision."""
    if Path(name).is_absolute():
        return name, None
    model, _, revision = name.partition("@")
    return model, revision or None


def find_checkpoint(name: str, *, hint: str) -> Checkpoint:
    """`name` is a model on the hub, or a folder's absolute path. `hint` says what to name."""
    shared = {"preprocessing": "the model's own", "precision": devices.precision()}
    if Path(name).is_absolute():
        identity = {"model": Path(name).name, "weights": folder_digest(Path(name))}
        return Checkpoint(name, None, identity | shared)
    (model, revision), failures = split_revision(name), []
    for file in ("config.json", "modules.json"):
        try:
            # The hub's cache names a file's folder for its commit.
            commit = _fetched(model, file, revision).parent.name
            return Checkpoint(model, commit, {"model": model, "weights": commit} | shared)
        except Exception as error:  # The hub's errors share no base class with its HTTP library's.
            failures.append(error)
    raise unloadable(name, failures[0], hint)


def load_quietly(loader: Any, checkpoint: Checkpoint, *, hint: str, **options: object) -> Any:
    """Calls `from_pretrained` of a class of transformers."""
    import transformers

    # Its warnings are of unused token ids, or of missing weights, which its callers look for.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"revision": checkpoint.revision, "trust_remote_code": False, **options}
    # Else weights in an older format would make it ask the hub to convert their repository.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    if "Processor" in loader.__name__:
        hint = NO_PROCESSOR
    try:
        return loader.from_pretrained(checkpoint.name, **options)
    except Exception as error:  # Each format of weights has errors of its own.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{checkpoint.name} needs code of its own. If you trust it, audit it with "
                "--trust-remote-code."
            ) from error
        raise unloadable(checkpoint.name, error, hint) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def is_of_transformers(name: str) -> bool:
    """Whether its configuration is one of transformers, and not of timm. False if it has none."""
    model, revision = split_revision(name)
    try:
        config = json.loads(_fetched(model, "config.json", revision).read_bytes())
    except Exception:  # Whatever is wrong with it, timm will say.
        return False
    return "model_type" in config and "architecture" not in config


def read_settings(checkpoint: Checkpoint, file: str, *, hint: str) -> dict[str, Any]:
    """One of its JSON files, or nothing if it has no such file."""
    try:
        return dict(json.loads(_fetched(checkpoint.name, file, checkpoint.revision).read_bytes()))
    except (FileNotFoundError, EntryNotFoundError):
        return {}
    except Exception as error:
        raise unloadable(checkpoint.name, error, hint) from error


def _fetched(name: str, file: str, revision: str | None) -> Path:
    if Path(name).is_absolute():
        return Path(name, file)
    return Path(str(huggingface_hub.hf_hub_download(name, file, revision=revision)))
