"""Identifies a model's files, on the Hugging Face hub or in a folder, without loading them."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError

from hubspoke import devices
from hubspoke.environment import call_environment
from hubspoke.errors import InputError
from hubspoke.spokes.failures import unloadable
from hubspoke.spokes.model_files import base_of_adapter, watch_model
from hubspoke.spokes.watched import WatchedFiles

NO_PROCESSOR = (
    "It needs the files of its processor: for photos, and for texts its tokenizer. Save them into "
    "its folder, with processor.save_pretrained."
)


class Checkpoint(NamedTuple):
    name: str
    revision: str | None
    """The hub's commit, or None for a folder."""
    identity: dict[str, str]
    files: tuple[WatchedFiles, ...] = ()
    """The watched files of its folders. A commit of the hub cannot change, and has none."""

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Every load is made in this block, so that what is loaded is what `identity` names."""
        with ExitStack() as stack:
            for files in self.files:
                stack.enter_context(files.unchanged())
            yield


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
        files = watch_model(Path(name))
        identity = {"model": Path(name).name, "weights": files.digest} | shared
        # The libraries load an adapter's folder together with its base.
        base = Path(base_of_adapter(Path(name)) or name).resolve()
        if base == Path(name).resolve() or not base.is_dir():
            return Checkpoint(name, None, identity, (files,))
        of_base = watch_model(base)
        return Checkpoint(name, None, identity | {"base_weights": of_base.digest}, (files, of_base))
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
    options = {"revision": checkpoint.revision, "trust_remote_code": False, **options}
    if "Processor" in loader.__name__:
        hint = NO_PROCESSOR
    with checkpoint.unchanged(), quietly():
        try:
            loaded = loader.from_pretrained(checkpoint.name, **options)
        except Exception as error:  # Each format of weights has errors of its own.
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"{checkpoint.name} needs code of its own. If you trust it, audit it with "
                    "--trust-remote-code."
                ) from error
            raise unloadable(checkpoint.name, error, hint) from error
        if checkpoint.files:
            detach_from_files(loaded[0] if options.get("output_loading_info") else loaded)
    return loaded


@contextmanager
def quietly() -> Iterator[None]:
    """Hides the bars and warnings of transformers, and leaves the caller's settings as they were.

    Its warnings are of unused token ids, or of missing weights, which its callers look for.
    """
    import torch
    from transformers import logging

    logger = logging.get_logger()
    with ExitStack() as stack:
        stack.enter_context(call_environment())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        stack.callback(logging.set_tqdm_hook, logging.set_tqdm_hook(_hidden_bar))
        # Else weights in an older format would make it ask the hub to convert their repository.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
        yield


def _hidden_bar(bar: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return bar(*arguments, **options | {"disable": True})


def detach_from_files(loaded: Any) -> None:
    """Copies a model's weights into memory, since mapped ones change when their file is rewritten.

    Weights too large for that stay mapped until they go to a GPU.
    """
    import torch

    if not isinstance(loaded, torch.nn.Module):
        return
    plain = torch.Tensor, torch.nn.Parameter
    tensors = [t for t in (*loaded.parameters(), *loaded.buffers()) if type(t) in plain]
    is_large = 2 * sum(tensor.nbytes for tensor in tensors) > (devices.host_memory() or math.inf)
    if not (is_large and devices.on_gpu()):
        for tensor in tensors:
            tensor.data = tensor.data.clone()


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
    with checkpoint.unchanged():
        try:
            path = _fetched(checkpoint.name, file, checkpoint.revision)
            return dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, EntryNotFoundError):
            return {}
        except Exception as error:
            raise unloadable(checkpoint.name, error, hint) from error


def _fetched(name: str, file: str, revision: str | None) -> Path:
    if Path(name).is_absolute():
        return Path(name, file)
    return Path(str(huggingface_hub.hf_hub_download(name, file, revision=revision)))
