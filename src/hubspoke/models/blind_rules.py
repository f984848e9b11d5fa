"""Baselines that see neither the photo nor the meaning. Each is fitted on training captions."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.folds import folds_of
from hubspoke.measures.spaces import Floats
from hubspoke.models.model import Model, ModelInfo
from hubspoke.queries.query import Answer, Query

Rule = Callable[[str], float]
"""A caption as written -> a logit for "foil"."""
Fit = Callable[[Sequence[str], Sequence[bool]], Rule]
"""Training captions, and which of them are foils -> a rule."""

_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"^\s",
        r"\s\Z",
        r"\s\s|[\n\t]",
        r"\s[,.;:!?]",
        r"\.\s*\Z",
        r"[!?]",
        ",",
        "['\"]",
    )
]


def shorter_caption(captions: Sequence[str], foiled: Sequence[bool]) -> Rule:
    """Takes the shorter caption for the true one, and one past the median length for a foil."""
    median = statistics.median(list(map(_length, captions)) or [0])
    return lambda caption: _length(caption) - median


def surface_form(captions: Sequence[str], foiled: Sequence[bool]) -> Rule:
    """Goes by how often training captions of the same case, spacing and punctuation were foils."""
    counts = Counter(zip(map(_form, captions), foiled, strict=True))

    def rule(caption: str) -> float:
        form = _form(caption)
        return math.log((counts[form, True] + 1) / (counts[form, False] + 1))

    return rule


RULES: dict[str, Fit] = {"shorter_caption": shorter_caption, "surface_form": surface_form}


class BlindRule(Model):
    """A rule that is fitted on `training` rows. With none, it is cross-fitted on each benchmark."""

    def __init__(self, fit: Fit, training: pl.DataFrame | None = None) -> None:
        self._fit, self._training, self.info = fit, training, ModelInfo()
        self._logits: WeakKeyDictionary[Items, Floats] = WeakKeyDictionary()

    def compute(self, items: Items, query: Query) -> Answer:
        if query.output != "score":
            return {}
        if items not in self._logits:
            self._logits[items] = self._by_row(items)
        return {"score": -self._logits[items][None, query.texts]}

    def _by_row(self, items: Items) -> Floats:
        if self._training is None:
            return np.concatenate(list(map(self._cross_fitted, items.benchmarks.values())))
        rule = self._fit(self._training["caption"].to_list(), self._training["foiled"].to_list())
        return np.array([rule(text) for text in items.texts], np.float64)[items.text_of]

    def _cross_fitted(self, benchmark: Benchmark) -> Floats:
        """Each caption's logit, from the rule as fitted on the other folds."""
        rows, folds = benchmark.rows, folds_of(benchmark.shape.clusters)
        captions, foiled = np.array(rows["caption"].to_list(), object), rows["foiled"].to_numpy()
        logits = np.zeros(len(rows))
        for fold in np.unique(folds):  # One at a time, since a rule on words holds all their runs.
            others = captions[folds != fold].tolist(), foiled[folds != fold].tolist()
            logits[folds == fold] = list(map(self._fit(*others), captions[folds == fold]))
        return logits


def _length(caption: str) -> int:
    return len(" ".join(caption.split()))


def _form(caption: str) -> tuple[bool, ...]:
    first, rest = caption.strip()[:1], caption.strip()[1:]
    case = first.isupper(), rest != rest.lower(), caption.isupper()
    return (*case, *(bool(form.search(caption)) for form in _FORMS))
