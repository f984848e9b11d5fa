"""Chooses derived foils that text alone does not give away.

Let d = log p(true word | context) - log p(foil word | context). If a swap is kept with
probability min(1, exp(-d)), then in any context each swap is kept as often as its reverse, and
no reader of the text can tell which caption of a pair is the true one. This is the acceptance
rule of Metropolis. d is estimated from the words around the noun, on training photos alone.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from hubspoke.data.captions import words
from hubspoke.files import stream

VERSION = 1
_FOLDS = 5
_PENALTY = 3.0
_STEM = 4


def filter_swaps(swaps: pl.DataFrame, *, seed: int) -> pl.DataFrame:
    """The swaps to keep. Each is judged by a model that has not seen its photo."""
    keep = np.exp(-np.maximum(log_odds(swaps, seed=seed), 0))
    rng = np.random.default_rng(stream("filter", seed))
    return swaps.filter(rng.random(len(swaps)) < keep)


def log_odds(swaps: pl.DataFrame, *, seed: int) -> NDArray[np.float64]:
    """The estimate of d for each swap, cross-fitted by photo."""
    contrasts = _contrasts(swaps)
    fold_of = {name: stream("fold", seed, name) % _FOLDS for name in set(swaps["cluster"])}
    folds = np.array([fold_of[name] for name in swaps["cluster"]])
    training = (swaps["split"] == "train").to_numpy()
    odds = np.zeros(len(swaps))
    for fold in range(_FOLDS):
        weights = _fit(contrasts[np.flatnonzero(training & (folds != fold))])
        odds[folds == fold] = (contrasts @ weights)[folds == fold]
    return odds


def _contrasts(swaps: pl.DataFrame) -> sparse.csr_array:
    """(swaps, cues x words): each cue counts +1 for the true word and -1 for the foil's."""
    columns: dict[tuple[str, str], int] = {}
    indices: list[int] = []
    values: list[float] = []
    starts = [0]
    slots = swaps.select("true_word", "foil_word", "before", "after", "number")
    for true, foil, before, after, number in slots.rows():
        for cue, weight in _cues(words(before), words(after), number).items():
            indices += (columns.setdefault((cue, word), len(columns)) for word in (true, foil))
            values += weight, -weight
        starts.append(len(indices))
    return sparse.csr_array((values, indices, starts), shape=(len(swaps), len(columns)))


def _cues(before: list[str], after: list[str], number: str) -> dict[str, float]:
    """The features of the words around the noun. The penalty shrinks a larger one less."""
    return {
        "": 3.0,
        f"({number})": 2.0,
        f"{' '.join(before[-1:])} _": 1.0,
        f"{' '.join(before[-2:])} __": 1.0,
        f"_ {' '.join(after[:1])}": 1.0,
        **dict.fromkeys(before + after, 0.7),
        **{f"{word[:_STEM]}-": 0.8 for word in before + after if len(word) >= _STEM},
    }


def _fit(contrasts: sparse.csr_array) -> NDArray[np.float64]:
    """Logistic regression in which every row is a win for the true word."""
    used = np.unique(contrasts.indices)
    weights = np.zeros(contrasts.shape[1])
    if not len(used):
        return weights
    rows = contrasts[:, used]

    def loss(w: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = rows @ w
        value = np.logaddexp(0, -odds).sum() + _PENALTY / 2 * np.square(w).sum()
        return float(value), _PENALTY * w - rows.T @ special.expit(-odds)

    fitted = optimize.minimize(loss, weights[used], jac=True, method="L-BFGS-B", tol=1e-5)
    weights[used] = fitted.x
    return weights
