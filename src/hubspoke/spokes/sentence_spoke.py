"""Any sentence-transformers model as the spoke for text."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.spokes.checkpoints import find_checkpoint, read_settings, split_revision
from hubspoke.spokes.engine import (
    EXAMPLE_TEXTS,
    PROBE_TEXTS,
    KeywordEngine,
    batch_size,
    keyword_engine,
)
from hubspoke.spokes.failures import require_vocabulary, unloadable
from hubspoke.spokes.spoke import in_batches

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_BATCH = 32
_HINT = "Name a sentence-transformers model, such as all-MiniLM-L6-v2, or a folder that holds one."


class SentenceSpoke:
    """A model on the Hugging Face hub or in a folder. It is loaded only to encode."""

    def __init__(self, name: str) -> None:
        if not (Path(name).is_absolute() or "/" in split_revision(name)[0]):
            name = f"sentence-transformers/{name}"
        self._checkpoint = find_checkpoint(name, hint=_HINT)
        self._name, self.identity = self._checkpoint.name, self._checkpoint.identity
        settings = read_settings(self._checkpoint, "config_sentence_transformers.json", hint=_HINT)
        if dims := settings.get("truncate_dim"):
            self.identity = self.identity | {"truncate_dim": str(dims)}

    def encode(self, inputs: Sequence[str]) -> NDArray[np.float32]:
        # Texts of one length share a batch, so that little of it is padding.
        order = np.argsort(self._token_counts(inputs), kind="stable")
        batches = in_batches(order, batch_size(_BATCH))
        vectors = [self._engine(self._features([inputs[i] for i in rows])) for rows in batches]
        dims = int(self.identity.get("truncate_dim", 0)) or None
        return np.concatenate(vectors)[np.argsort(order), :dims]

    @cached_property
    def model(self) -> "SentenceTransformer":
        import transformers
        from sentence_transformers import SentenceTransformer

        transformers.logging.disable_progress_bar()
        try:
            model = SentenceTransformer(
                self._name, revision=self._checkpoint.revision, device="cpu"
            )
        except Exception as error:  # Each format of weights has errors of its own.
            raise unloadable(self._name, error, _HINT) from error
        require_vocabulary(self._name, getattr(model, "tokenizer", None))
        return model.float().eval()

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        return self._token_counts(texts) > (self.model.max_seq_length or np.inf)

    def _token_counts(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """All 0 for a static model, which pads nothing and has no limit."""
        if not callable(getattr(self.model, "tokenizer", None)):
            return np.zeros(len(texts), np.int64)
        tokens = self.model.tokenizer(list(texts), verbose=False)["input_ids"]
        return np.array([len(own) for own in tokens])

    def _features(self, texts: list[str]) -> dict[str, Any]:
        prompt = self.model.prompts.get(self.model.default_prompt_name or "")
        return dict(self.model.preprocess(texts, prompt=prompt))

    @cached_property
    def _engine(self) -> KeywordEngine:
        example = self._features(EXAMPLE_TEXTS)
        return keyword_engine(
            self.model,
            lambda model, features: model(features)["sentence_embedding"],
            self.identity,
            example=example,
            probe=self._features(PROBE_TEXTS),
            # A static model only looks its tokens up, and an export would gain nothing.
            free_axes=2 if "attention_mask" in example else None,
        )
