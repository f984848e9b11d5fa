"""Baselines that see neither the photo nor the meaning. Each is fitted on training captions."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from hubspoke.measures.spaces import Integers

Rule = Callable[[str], float]
"""A caption as written -> a logit for "foil"."""

_FOLDS = 5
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


RULES = {"shorter_caption": shorter_caption, "surface_form": surface_form}


def folds_of(clusters: Integers) -> Integers:
    """Each row's fold. The clusters are dealt out in turn, and each stays whole."""
    return np.unique(clusters, return_inverse=True)[1] % _FOLDS


def cross_fitted(
    fit: Callable[[Sequence[str], Sequence[bool]], Rule],
    captions: Sequence[str],
    foiled: Sequence[bool],
    folds: Sequence[int],
) -> list[float]:
    """For a set with no training split: each caption's logit from a rule fitted on other folds."""
    rules = {}
    for fold in set(folds):
        others = [row for row, own in enumerate(folds) if own != fold]
        rules[fold] = fit([captions[row] for row in others], [foiled[row] for row in others])
    return [rules[fold](caption) for fold, caption in zip(folds, captions, strict=True)]


def _length(caption: str) -> int:
    return len(" ".join(caption.split()))


def _form(caption: str) -> tuple[bool, ...]:
    first, rest = caption.strip()[:1], caption.strip()[1:]
    case = first.isupper(), rest != rest.lower(), caption.isupper()
    return (*case, *(bool(form.search(caption)) for form in _FORMS))
