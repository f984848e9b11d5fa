"""Any sentence-transformers model as the spoke for text."""

import gc
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.spoke import in_batches
from hubspoke.spokes.checkpoints import (
    detach_from_files,
    find_checkpoint,
    quietly,
    read_settings,
    split_revision,
)
from hubspoke.spokes.engine import (
    EXAMPLE_TEXTS,
    PROBE_TEXTS,
    KeywordEngine,
    batch_size,
    keyword_engine,
)
from hubspoke.spokes.failures import require_vocabulary, unloadable
from hubspoke.spokes.tokens import by_length, in_given_order, packed

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_BATCH, _TOKENISED_AT_ONCE = 32, 512
_HINT = "Name a sentence-transformers model, such as all-MiniLM-L6-v2, or a folder that holds one."


class SentenceTokens:
    """How a sentence-transformers model reads a text, after its default prompt."""

    def __init__(self, model: Any) -> None:
        self._model, self._prompt = model, model.prompts.get(model.default_prompt_name or "")
        # A static model pads nothing and has no limit.
        self._is_static = not callable(getattr(model, "tokenizer", None))

    def features(self, texts: list[str]) -> dict[str, Any]:
        return dict(self._model.preprocess(texts, prompt=self._prompt))

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        if (kept := self._ids(texts)) is None:
            return np.zeros(len(texts), bool)
        prompted = [(self._prompt or "") + text.strip() for text in texts]
        whole = self._model.tokenizer(prompted, verbose=False)["input_ids"]
        return np.array([len(ids) > len(cut) for ids, cut in zip(whole, kept, strict=True)])

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        return None if (kept := self._ids(texts)) is None else packed(kept)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._ids(texts) or [[]] * len(texts)))

    def _ids(self, texts: Sequence[str]) -> list[list[int]] | None:
        if self._is_static:
            return None
        kept = []
        for batch in map(self.features, in_batches(texts, _TOKENISED_AT_ONCE)):
            ids = batch["input_ids"].numpy()
            masks = np.asarray(batch.get("attention_mask", np.ones_like(ids))).astype(bool)
            kept += [row[mask].tolist() for row, mask in zip(ids, masks, strict=True)]
        return kept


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
        batches = list(by_length(SentenceTokens(self.model).lengths(inputs), batch_size(_BATCH)))
        vectors = [self._engine(self._features([inputs[i] for i in rows])) for rows in batches]
        dims = int(self.identity.get("truncate_dim", 0)) or None
        return in_given_order(batches, vectors)[:, :dims]

    @cached_property
    def model(self) -> "SentenceTransformer":
        return self._loaded()

    @cached_property
    def _tokens(self) -> SentenceTokens:
        """Its tokenizer, with no weights unless they are loaded to encode as well."""
        return SentenceTokens(self.model if "model" in vars(self) else self._loaded().to("meta"))

    def _loaded(self) -> "SentenceTransformer":
        with self._checkpoint.unchanged(), quietly():
            from sentence_transformers import SentenceTransformer

            try:
                model = SentenceTransformer(
                    self._name, revision=self._checkpoint.revision, device="cpu"
                )
            except Exception as error:  # Each format of weights has errors of its own.
                raise unloadable(self._name, error, _HINT) from error
            if self._checkpoint.files:
                detach_from_files(model)
        require_vocabulary(self._name, getattr(model, "tokenizer", None))
        return model.float().eval()

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        return self._tokens.too_long(texts)

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        return self._tokens.kept_tokens(texts)

    def _features(self, texts: list[str]) -> dict[str, Any]:
        return SentenceTokens(self.model).features(texts)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        has_weights = "model" in vars(self)
        for name in ("_engine", "model", "_tokens"):
            vars(self).pop(name, None)
        if has_weights:
            gc.collect()  # A `SentenceTransformer` is in a cycle of references.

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
