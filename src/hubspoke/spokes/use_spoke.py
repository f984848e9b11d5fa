"""Google's Universal Sentence Encoder, the paper's spoke for text."""

import importlib.util
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.spoke import in_batches
from hubspoke.errors import InputError
from hubspoke.spokes.model_files import all_files
from hubspoke.spokes.watched import WatchedFiles

_BATCH = 256


class UseSpoke:
    """A SavedModel that maps strings to vectors, from a folder or by its Kaggle handle."""

    def __init__(self, source: str) -> None:
        if not all(map(importlib.util.find_spec, ("tensorflow", "kagglehub"))):
            raise InputError(
                '"use:" needs TensorFlow. In the hubspoke folder run '
                'pip install ".[use]", or name a sentence-transformers model.'
            )
        self._folder = saved_model_folder(source)
        if not (self._folder / "saved_model.pb").is_file():
            raise InputError(
                f"{self._folder} has no saved_model.pb. "
                "Name the folder that the model was unpacked to."
            )
        self._files = WatchedFiles(self._folder, _saved_model)
        self.identity = {
            "model": "universal-sentence-encoder",
            "weights": self._files.digest,
            "preprocessing": "the model's own",
            "precision": "float32",
        }

    def encode(self, inputs: Sequence[str]) -> NDArray[np.float32]:
        batches = in_batches(inputs, _BATCH)
        return np.concatenate([np.asarray(self._model(texts), np.float32) for texts in batches])

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("_model", None)

    @cached_property
    def _model(self) -> Any:
        import tensorflow

        with self._files.unchanged():
            return tensorflow.saved_model.load(str(self._folder))


def _saved_model(folder: Path) -> list[Path]:
    parts = (all_files(folder / part) for part in ("variables", "assets"))
    return [folder / "saved_model.pb", *(path for part in parts for path in part)]


def saved_model_folder(source: str) -> Path:
    return Path(source) if Path(source).is_absolute() else _download(source)


def _download(handle: str) -> Path:
    import kagglehub

    try:
        return Path(kagglehub.model_download(handle))
    except Exception as error:  # kagglehub passes on the errors of its HTTP library.
        raise InputError(
            f'"{handle}" did not download from Kaggle ({type(error).__name__}). '
            'Check the handle, or unpack the model yourself and write "use:FOLDER".'
        ) from error
