"""Any sentence-transformers model as the spoke for text."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import huggingface_hub
import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from hubspoke.errors import InputError
from hubspoke.files import folder_digest
from hubspoke.spokes.engine import Engine, fast_engine

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_BATCH = 32
_EXAMPLE = ["a dog", "two people ride horses on a beach"]
_PROBE = ["Is it red? Yes", "7", "a long table with a plant on top of it, and six wooden chairs"]


class SentenceSpoke:
    """A model on the Hugging Face hub or in a folder. It is loaded only to encode."""

    def __init__(self, name: str) -> None:
        if Path(name).is_absolute():
            self._name, self._revision = name, None
            identity = {"model": Path(name).name, "weights": folder_digest(Path(name))}
        else:
            self._name = name if "/" in name else f"sentence-transformers/{name}"
            self._revision = _revision(self._name)
            identity = {"model": self._name, "weights": self._revision}
        self.identity = identity | {"preprocessing": "the model's own", "precision": "float32"}

    def encode(self, inputs: Sequence[str]) -> NDArray[np.float32]:
        # Texts of one length share a batch, so that little of it is padding.
        order = np.argsort([len(text) for text in inputs], kind="stable")
        batches = (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))
        vectors = [self._engine(self._tokens([inputs[i] for i in rows])) for rows in batches]
        return np.concatenate(vectors)[np.argsort(order)]

    @cached_property
    def model(self) -> "SentenceTransformer":
        import transformers
        from sentence_transformers import SentenceTransformer

        transformers.logging.disable_progress_bar()
        try:
            model = SentenceTransformer(self._name, revision=self._revision, device="cpu")
        except (OSError, ValueError) as error:
            raise _unloadable(self._name, error) from error
        return model.float().eval()

    def _features(self, texts: list[str]) -> dict[str, Any]:
        prompt = self.model.prompts.get(self.model.default_prompt_name or "")
        return dict(self.model.preprocess(texts, prompt=prompt))

    def _tokens(self, texts: list[str]) -> list[Tensor]:
        return [value for value in self._features(texts).values() if isinstance(value, Tensor)]

    @cached_property
    def _engine(self) -> Engine:
        module = _Embedding(self.model, self._features(_EXAMPLE)).eval()
        example, probe = self._tokens(_EXAMPLE), self._tokens(_PROBE)
        return fast_engine(module, self.identity, example=[*example], probe=probe, free_axes=2)


class _Embedding(nn.Module):
    """The model as a function of its token tensors alone, which is what the exporter needs."""

    def __init__(self, model: nn.Module, features: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        self.features = features
        self.names = [name for name, value in features.items() if isinstance(value, Tensor)]

    def forward(self, *tokens: Tensor) -> Tensor:
        features = self.features | dict(zip(self.names, tokens, strict=True))
        embedding: Tensor = self.model(features)["sentence_embedding"]
        return embedding


def _revision(name: str) -> str:
    """The commit of the model's files, which the hub's cache has as a folder's name."""
    failures = []
    for file in ("modules.json", "config.json"):
        try:
            return Path(str(huggingface_hub.hf_hub_download(name, file))).parent.name
        except Exception as error:  # The hub's errors share no base class with its HTTP library's.
            failures.append(error)
    raise _unloadable(name, failures[0])


def _unloadable(name: str, error: Exception) -> InputError:
    return InputError(
        f'spokes.language: the model "{name}" did not load ({type(error).__name__}). Check the '
        "name and the connection. Name a sentence-transformers model, such as "
        "sentence-transformers/all-MiniLM-L6-v2, or a folder that holds one."
    )
