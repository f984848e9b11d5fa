"""A checkpoint that open_clip's training wrote. It has weights alone, so it needs its base."""

import copy
import re
import weakref
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch

from hubspoke.data.reading import reading
from hubspoke.errors import InputError
from hubspoke.models.loaded import is_loaded
from hubspoke.models.loaded_towers import OpenClipTowers
from hubspoke.models.model import Model
from hubspoke.models.source import ModelSource
from hubspoke.models.user_object import open_loaded_towers
from hubspoke.spokes.watched import WatchedFiles


def open_model(source: ModelSource) -> Model | None:
    if not ((path := source.path) and path.suffix == ".pt" and path.is_file()):
        return None
    base: Any = source.base
    if not (is_loaded(base) and len(base) == 3):
        raise InputError(
            f"{source.place} has weights alone. If open_clip wrote it, audit it in Python with the "
            "model that it started from, as twin=(model, preprocess, tokenizer)."
        )
    return open_loaded_towers(source, _FromFile(source.name, path, *base))


class _Copy:
    """One copy of a base serves all its checkpoints in turn."""

    def __init__(self, model: Any) -> None:
        self.model, self.holds = copy.deepcopy(model).eval(), ""


_COPIES: WeakKeyDictionary[Any, weakref.ref[_Copy]] = WeakKeyDictionary()


class _FromFile(OpenClipTowers):
    def __init__(self, name: str, path: Path, model: Any, *helpers: Any) -> None:
        self._path, self._file = path, WatchedFiles(path.parent, lambda _: [path])
        self._copy = (model in _COPIES and _COPIES[model]()) or _Copy(model)
        _COPIES[model] = weakref.ref(self._copy)
        super().__init__(name, self._copy.model, *helpers)

    @property
    def model(self) -> Any:
        if self._copy.holds != self._file.digest:
            self._copy.holds = ""
            with (
                self._file.unchanged(),
                reading(self._path, "a checkpoint of open_clip", limit=None),
            ):
                try:
                    stored = torch.load(self._path, "cpu", weights_only=True, mmap=True)
                    weights = stored.get("state_dict", stored).items()
                    named = {re.sub(r"^(module\.|_orig_mod\.)+", "", n): w for n, w in weights}
                    self._copy.model.load_state_dict(named)
                except RuntimeError as error:
                    raise ValueError(" ".join(str(error).split())[:300]) from None
            self._copy.holds = self._file.digest
        return self._copy.model
