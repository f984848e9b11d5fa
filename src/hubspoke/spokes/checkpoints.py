"""Identifies a model's files, on the Hugging Face hub or in a folder, without loading them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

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


def load_quietly(loader: Any, checkpoint: Checkpoint, *, hint: str, **options: object) -> Any:
    """Calls `from_pretrained` of a class of transformers."""
    import transformers

    # Its warnings are of unused token ids, or of missing weights, which its callers look for.
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"revision": checkpoint.revision, "trust_remote_code": False, **options}
    try:
        return loader.from_pretrained(checkpoint.name, **options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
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
    try:
        is_folder = Path(name).is_absolute()
        path = (
            Path(name, "config.json")
            if is_folder
            else huggingface_hub.hf_hub_download(name, "config.json")
        )
        config = json.loads(Path(str(path)).read_bytes())
    except Exception:  # Whatever is wrong with it, timm will say.
        return False
    return "model_type" in config and "architecture" not in config


def unloadable(name: str, error: Exception, hint: str) -> InputError:
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return InputError(
        f'"{name}" did not load ({reason[:200]}). Check the name and the connection. {hint}'
    )
