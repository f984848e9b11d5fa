"""A blind rule on a text's words: logistic regression on its runs of one to three of them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse, special

from hubspoke.measures.spaces import Floats
from hubspoke.models.blind_rules import Rule

_LONGEST_RUN = 3
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_MOST_STEPS = 100


def blind_words(captions: Sequence[str], foiled: Sequence[bool]) -> Rule:
    """A logistic regression on a caption's runs of words.

    Each weight has a standard normal prior, which is fixed and so is chosen on no data.
    """
    totals, foils = (
        Counter(captions),
        Counter(c for c, f in zip(captions, foiled, strict=True) if f),
    )
    columns: dict[tuple[str, ...], int] = {}
    runs = [[columns.setdefault(run, len(columns)) for run in _runs(text)] for text in totals]
    if not runs:
        return lambda caption: 0.0
    starts = np.cumsum([0, *map(len, runs)])
    features = sparse.csr_array((np.ones(starts[-1]), np.concatenate(runs), starts))
    counts, positives = (
        np.array([counter[text] for text in totals]) for counter in (totals, foils)
    )

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = features @ weights
        value = counts @ np.logaddexp(0, logits) - positives @ logits + weights @ weights / 2
        return float(value), features.T @ (counts * special.expit(logits) - positives) + weights

    weights = optimize.minimize(
        loss, np.zeros(len(columns)), jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}
    ).x
    # Rounded, so that a set with nothing to find gives ties, and not the optimiser's noise.
    by_run = dict(zip(columns, weights.round(4).tolist(), strict=True))
    return lambda caption: round(sum(by_run.get(run, 0.0) for run in _runs(caption)), 4)


def _runs(text: str) -> list[tuple[str, ...]]:
    """A text's distinct runs of words, after the empty run that every text has."""
    words = _WORD.findall(text.lower())
    sizes = range(1, _LONGEST_RUN + 1)
    found = (tuple(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1))
    return [(), *dict.fromkeys(found)]
