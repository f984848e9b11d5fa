"""A PEFT adapter, such as a LoRA, on its base model."""

import importlib.util
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import transformers

from hubspoke.data.reading import load_json, reading
from hubspoke.errors import InputError
from hubspoke.spokes.adapter_parts import grow_vocabulary, processor_of
from hubspoke.spokes.checkpoints import Checkpoint, load_quietly, quietly, split_revision
from hubspoke.spokes.failures import require_vocabulary, unloadable
from hubspoke.spokes.model_files import watch_model
from hubspoke.spokes.ready_made import SUPPORTED, ReadyMade

CONFIG = "adapter_config.json"
_BASE = "base_model_name_or_path"
# A trainer may have pushed its checkpoints, its state and merged weights beside the adapter.
_NOT_FETCHED = "*/*", "*.pt", "*.pth", "*.gguf", "model*.safetensors", "pytorch_model*"
# PEFT may store a module that it saves whole under these names too.
_COPY = re.compile(r"\.(modules_to_save|original_module)\.")
_AS_TRAINED = "Load the adapter as you trained it, and audit that model with its processor."


def open_checkpoint(name: str, *, trust_remote_code: bool) -> ReadyMade:
    """A model or an adapter, from a name on the hub or a folder's absolute path."""
    folder = Path(name) if Path(name).is_absolute() else _fetched_adapter(name)
    if folder is None or not (folder / CONFIG).is_file():
        return ReadyMade(name, trust_remote_code=trust_remote_code)
    title = folder.name if Path(name).is_absolute() else split_revision(name)[0]
    return Adapted(folder, title, trust_remote_code=trust_remote_code)


class Adapted(ReadyMade):
    """A base model with an adapter, which runs beside the base's weights as in training.

    Merging the two would round the adapter away in half precision, and would change the
    embeddings that an adapted output layer is tied to.
    """

    def __init__(self, folder: Path, title: str, *, trust_remote_code: bool) -> None:
        if not importlib.util.find_spec("peft"):
            raise InputError(
                f'{title} is an adapter. In the hubspoke folder run pip install ".[peft]".'
            )
        files = watch_model(folder)
        self._folder, self._adapter = folder, Checkpoint(str(folder), None, {}, (files,))
        with files.unchanged():
            base = _base_of(folder)
        try:
            super().__init__(base, trust_remote_code=trust_remote_code)
        except InputError as error:
            raise InputError(
                f"{title} is an adapter of the model that {_BASE} names in its {CONFIG}. {error}"
            ) from error
        self._title, self._base = title, self.name
        self.name = f"{self._base} with the adapter {title}"
        self.identity = self.identity | {
            "model": title,
            "base": self.identity["model"],
            "adapter": files.digest,
            "merged": "no",
        }

    @cached_property
    def processor(self) -> Any:
        """Each part is the adapter's, if its folder has that part, and else the base's."""

        def load(loader: Any, **options: object) -> Any:
            options["trust_remote_code"] = self._trust_remote_code
            return load_quietly(loader, self._adapter, hint=SUPPORTED, **options)

        with self._adapter.unchanged():
            processor = processor_of(self._folder, self.config, load, self._processor_of_base)
        require_vocabulary(self.name, processor.tokenizer)
        return processor

    @cached_property
    def model(self) -> Any:
        base = self.load_model()
        with self._adapter.unchanged(), quietly(), warnings.catch_warnings(action="ignore"):
            try:
                adapted, report = self._adapted(base)
            except InputError:
                raise
            except Exception as error:  # PEFT and torch have many errors for what does not fit.
                reason = (str(error).strip().splitlines() or [""])[-1].strip()[:300]
                raise InputError(
                    f"{self._title} did not load as an adapter of {self._base} "
                    f"({type(error).__name__}: {reason}). {_AS_TRAINED}"
                ) from error
        # PEFT only warns of weights that it cannot place, and the base alone would be scored.
        unknown = (name for name in report.unexpected_keys if not _COPY.search(name))
        if unplaced := sorted([*unknown, *report.missing_keys]):
            raise InputError(
                f"{len(unplaced)} weights of {self._title}, such as {unplaced[0]}, do not fit "
                f"{self._base}. {_AS_TRAINED}"
            )
        if self.is_generative:
            return adapted.eval()
        if adapted.active_peft_config.is_prompt_learning:
            raise InputError(
                f"{self._title} is a learned prompt, which PEFT cannot give to such a model. "
                "Pass hubspoke.audit an object with score(images, texts): see docs/audit.md."
            )
        return adapted.get_base_model().eval()

    def _processor_of_base(self) -> Any:
        return self._load(transformers.AutoProcessor)

    def _adapted(self, base: Any) -> tuple[Any, Any]:
        """The PEFT model, and its report of the weights that it could not place."""
        import peft

        folder = str(self._folder)
        grow_vocabulary(base, peft.load_peft_weights(folder, device="cpu"))
        adapted = peft.PeftModel.from_pretrained(base, folder, torch_device="cpu")
        # Only `load_adapter` gives the report. It counts a weight with an older name as placed.
        renamed = getattr(base, "_checkpoint_conversion_mapping", None)
        if adapted.active_peft_config.is_prompt_learning:
            renamed = None
        report = adapted.load_adapter(folder, "default", torch_device="cpu", key_mapping=renamed)
        return adapted, report


def _base_of(folder: Path) -> str:
    """The base's absolute path, or its name on the hub with the revision that was adapted."""
    with reading(folder / CONFIG, "a PEFT adapter's settings"):
        settings = load_json(folder / CONFIG)
        base, revision = settings.get(_BASE), settings.get("revision")
    if not base or not isinstance(base, str):
        raise InputError(f"{folder / CONFIG} names no model in {_BASE}. Add it.")
    if (place := Path(base).expanduser()).is_dir():
        return str(place.resolve())
    if base.startswith((".", "/", "~")) or base.count("/") > 1 or set(base) & set("\\: "):
        raise InputError(
            f'{folder / CONFIG} has {_BASE} "{base}", and there is no such folder. Set it to '
            "where the base model is now, or to its name on the hub."
        )
    return f"{base}@{revision}" if revision else base


def _fetched_adapter(name: str) -> Path | None:
    """The folder of an adapter on the hub, or None for any other name."""
    model, revision = split_revision(name)
    try:
        settings = Path(huggingface_hub.hf_hub_download(model, CONFIG, revision=revision))
    except Exception:  # Whatever is wrong with the name, loading it as a model will say.
        return None
    try:
        # The hub's cache names a file's folder for its commit.
        commit, unused = settings.parent.name, list(_NOT_FETCHED)
        return Path(
            huggingface_hub.snapshot_download(model, revision=commit, ignore_patterns=unused)
        )
    except Exception as error:
        raise unloadable(name, error, SUPPORTED) from error
