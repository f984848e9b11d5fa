"""Ridge probes that are fitted and scored on one benchmark, in folds of whole clusters."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers, Reals, standardised
from hubspoke.threads import one_blas_thread

_FOLDS, _BLOCKS, _UNCODED_BLOCKS = 5, 8, 2
# As multiples of an item's mean squared length.
_PENALTIES = np.array([100, 10, 1, 0.1, 0.01])


class Probed(NamedTuple):
    by_layer: list[Estimate]
    chosen: Estimate
    """The score when each fold uses the layer that did best on the other folds."""
    layers: list[int]
    """The layer chosen for each fold, counted from 1."""


def probe_layers(states: Reals, shape: Shape, together: Integers | None = None) -> Probed:
    """The main score of a probe at each layer of (rows, layers, dims) states.

    Rows with one number in `together` share a fold. By default those are the clusters.
    """
    folds = _dealt(shape.clusters if together is None else together, _FOLDS)
    logits, errors = np.zeros((states.shape[1], len(folds))), np.zeros((states.shape[1], _FOLDS))
    with one_blas_thread():
        for layer in range(states.shape[1]):
            logits[layer], errors[layer] = _Ridge(states[:, layer], shape, folds).cross_fitted()
    best, within_folds = errors.argmin(axis=0), replace(shape, folds=folds)
    *by_layer, chosen = (
        _widened(within_folds.main_score(by_row[None]))
        for by_row in (*logits, logits[best[folds], np.arange(len(folds))])
    )
    return Probed(by_layer, chosen, (best + 1).tolist())


def description_length(vectors: Reals, shape: Shape, together: Integers | None = None) -> Estimate:
    """Bits for each label, in the online code of Voita and Titov (2020). Guessing costs 1.

    Each block of clusters is sent with a probe that was fitted on the blocks before it.
    """
    blocks = _dealt(shape.clusters if together is None else together, _BLOCKS)
    ridge = _Ridge(vectors, shape, blocks)
    bits = np.ones(len(ridge.targets))
    with one_blas_thread():
        for block in range(_UNCODED_BLOCKS, _BLOCKS):
            earlier, sent = range(block), ridge.folds == block
            held_out = ridge.held_out(earlier)
            penalty = int(ridge.errors(held_out, earlier).argmin())
            agreement = (held_out[penalty] * ridge.targets)[ridge.folds < block]
            guesses = ridge.of_units(ridge.fitted(earlier)[penalty])[sent]
            sure = _confidence(agreement) * guesses * ridge.targets[sent]
            bits[sent] = np.logaddexp(0, -sure) / np.log(2)
    return _widened(mean_of(bits, ridge.clusters))


class _Ridge:
    """A ridge probe. Its units are pairs (a foil's vector minus its original's), or else rows."""

    def __init__(self, vectors: Reals, shape: Shape, folds: Integers) -> None:
        scaled = standardised(vectors)
        self._row_folds, self._is_paired = folds, shape.main_metric != Labelled.main_metric
        self._true, self._rows = shape.pairs if self._is_paired else 2 * (np.arange(len(folds)),)
        self.targets = np.where(shape.foiled[self._rows], 1.0, -1.0)
        self.folds, self.clusters = folds[self._rows], shape.clusters[self._rows]
        # The 1 is an intercept, which cancels in a pair.
        self._features = np.column_stack([scaled / np.sqrt(scaled.shape[1]), np.ones(len(scaled))])
        self._units = self.of_units(self._features.T).T
        is_wide = len(self._units) <= self._units.shape[1]
        self._kernel = self._units @ self._units.T if is_wide else None
        self._fits: dict[tuple[int, ...], Floats] = {}

    def of_units(self, by_row: Floats) -> Floats:
        values = by_row[..., self._rows]
        return values - by_row[..., self._true] if self._is_paired else values

    def fitted(self, folds: Sequence[int]) -> Floats:
        """(penalties, rows): every row's logit from a probe that is fitted on these folds."""
        if (key := tuple(folds)) not in self._fits:
            weights = self._weights(np.flatnonzero(np.isin(self.folds, key)))
            # Rounded, so that rows with equal vectors tie.
            self._fits[key] = (weights @ self._features.T).round(9)
        return self._fits[key]

    def _weights(self, chosen: Integers) -> Floats:
        """(penalties, dims), solved among the units or the dimensions, whichever are fewer."""
        units, targets = self._units[chosen], self.targets[chosen]
        if (total := np.square(units).sum()) <= 1e-9:
            return np.zeros((len(_PENALTIES), units.shape[1]))
        penalties = total / len(units) * _PENALTIES[:, None]
        if len(units) > units.shape[1]:
            values, axes = np.linalg.eigh(units.T @ units)
            return np.asarray(targets @ units @ axes / (values + penalties) @ axes.T)
        kernel = units @ units.T if self._kernel is None else self._kernel[np.ix_(chosen, chosen)]
        values, axes = np.linalg.eigh(kernel)
        return np.asarray(targets @ axes / (values + penalties) @ axes.T @ units)

    def held_out(self, folds: Sequence[int]) -> Floats:
        """(penalties, units): the units of each of these folds, from a probe on the others."""
        guesses = np.zeros((len(_PENALTIES), len(self.targets)))
        for fold in folds:
            by_unit = self.of_units(self.fitted([other for other in folds if other != fold]))
            guesses[:, self.folds == fold] = by_unit[:, self.folds == fold]
        return guesses

    def errors(self, guesses: Floats, folds: Sequence[int]) -> Floats:
        return np.asarray(np.square(guesses - self.targets) @ np.isin(self.folds, folds))

    def cross_fitted(self) -> tuple[Floats, Floats]:
        """Returns each row's held-out logit, and each fold's least error on the other folds."""
        logits, least = np.zeros(len(self._row_folds)), np.zeros(_FOLDS)
        for others in itertools.combinations(range(_FOLDS), _FOLDS - 1):
            (fold,) = set(range(_FOLDS)) - set(others)
            errors, rows = self.errors(self.held_out(others), others), self._row_folds == fold
            logits[rows], least[fold] = self.fitted(others)[errors.argmin(), rows], errors.min()
        return logits, least


def _confidence(agreement: Floats) -> float:
    """The factor that turns a ridge probe's guesses into log-odds, from held-out guesses."""
    if not agreement.any():
        return 0.0
    spread = float(np.sqrt(np.square(agreement).mean()))

    def loss(factor: float) -> float:
        # A weak prior keeps it finite where every guess was right.
        return float(np.logaddexp(0, -factor * agreement / spread).sum()) + factor**2 / 50

    return float(optimize.minimize_scalar(loss, bounds=(0, 30), method="bounded").x) / spread


def _dealt(clusters: Integers, parts: int) -> Integers:
    return np.unique(clusters, return_inverse=True)[1] % parts


def _widened(score: Estimate) -> Estimate:
    """Doubles a score's variance, since each item helps to fit the probes that score the others."""
    return replace(score, influence=score.influence * np.sqrt(2))
