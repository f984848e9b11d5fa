"""How often each kind of interval covers the truth, in simulation.

The truth is the estimate's mean over all the draws. Each function here makes one draw.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.timing import Line
from hubspoke.analyses.study.density import density_estimate
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.estimates import Estimate, from_jackknife, mean_of, over_seeds, shares_of
from hubspoke.measures.intervals import interval
from hubspoke.measures.interventions import variance_parts
from hubspoke.measures.neighbours import overlap_estimate
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.measures.shapes.shape import Shape

Random = np.random.Generator
DRAWS = 2000


def coverage(repeats: int) -> Iterator[Line]:
    """Yields the coverage of each kind of interval. The draws are seeded, so it runs once."""
    for name, draw in KINDS.items():
        share = covered(draw, DRAWS)
        yield Line(f"intervals on {name}", f"{share:.1%} cover", "92 to 98%", 0.92 <= share <= 0.98)


def covered(draw: Callable[[Random], Estimate], draws: int) -> float:
    rng = np.random.default_rng(1)
    estimates = [draw(rng) for _ in range(draws)]
    truth = np.mean([estimate.value for estimate in estimates])
    return float(np.mean([low <= truth <= high for low, high in map(interval, estimates)]))


def _logits(rng: Random, photos: int, pairs: int, seeds: int) -> tuple[Shape, np.ndarray]:
    """(2 models, seeds, rows). Some photos and captions are hard for all, and some seeds lucky."""
    rows = np.arange(2 * photos * pairs)
    truth = shape_of(rows % 2 == 1, rows // (2 * pairs), rows // 2)
    skill = 1 + 0.7 * rng.normal(size=photos)[truth.clusters] + np.array([0.2, 0])[:, None, None]
    skill = skill + (0.15 * rng.normal(size=(2, seeds, 1)) if seeds > 1 else 0)
    noise = 0.7 * rng.normal(size=len(rows)) + 0.7 * rng.normal(size=(2, seeds, len(rows)))
    return truth, skill * (truth.foiled - 0.5) + noise


def _score(metric: str, size: tuple[int, int, int], rng: Random) -> Estimate:
    truth, logits = _logits(rng, *size)
    return getattr(truth, metric)(logits[0])


def _difference(metric: str, size: tuple[int, int, int], rng: Random) -> Estimate:
    truth, (one, other) = _logits(rng, *size)
    return getattr(truth, metric)(one) - getattr(truth, metric)(other)


def _auroc_within_folds(rng: Random) -> Estimate:
    truth, logits = _logits(rng, 150, 1, 1)
    return replace(truth, folds=truth.clusters % 5).auroc(logits[0])


def _rare_gain(rng: Random) -> Estimate:
    """Two models that agree on nine pairs in ten."""
    wins = rng.random(48) < 0.7
    better = wins | (rng.random(48) < 1 / 3)
    return mean_of(better, is_share=True) - mean_of(wins, is_share=True)


def _bits(rng: Random) -> Estimate:
    truth, logits = _logits(rng, 150, 4, 5)
    losses = np.logaddexp(0, np.where(truth.foiled, -logits[0], logits[0]))
    return mean_of(losses / np.log(2), truth.clusters)


def _spaces(rng: Random, items: int, dims: int, likeness: float, groups: int = 0) -> list:
    first = rng.normal(size=(items, dims))
    if groups:
        first = 0.6 * first + dims**0.5 * np.eye(dims)[rng.integers(groups, size=items)]
    return [first, likeness * first + (1 - likeness**2) ** 0.5 * rng.normal(size=first.shape)]


def _similarity(jackknife: Callable, rng: Random) -> Estimate:
    return from_jackknife(jackknife(_spaces(rng, 120, 8, 0.8, 4))[None, :, 0, 1], 120)


def _overlap(k: int, *shape: float) -> Callable[[Random], Estimate]:
    def draw(rng: Random) -> Estimate:
        first, second = _spaces(rng, 80, *shape)
        return overlap_estimate([first], second, k=k)

    return draw


def _overlap_lead(rng: Random) -> Estimate:
    vision, language = rng.normal(size=(2, 80, 8))
    inputs = np.hstack([1.5 * vision, language])
    joints = [np.tanh(inputs @ rng.normal(size=(16, 64)) / 6) for _ in range(5)]
    return overlap_estimate(joints, vision, k=10) - overlap_estimate(joints, language, k=10)


def _variance_shares(rng: Random) -> list[Estimate]:
    vision, language = rng.normal(size=(2, 400, 8))
    parts = []
    for see, read in rng.normal(size=(5, 2, 8, 32)):
        seen, heard = 0.5 * vision @ see, 0.3 * language @ read
        parts.append(variance_parts(lambda p, t, v=seen, w=heard: np.tanh(v[p] + w[t]), 400))
    return shares_of(np.stack(parts, axis=1), 400)


def _variance_lead(rng: Random) -> Estimate:
    vision, language, _ = _variance_shares(rng)
    return vision - language


_STUDY, _AUDIT = (150, 4, 5), (48, 1, 1)
KINDS: dict[str, Callable[[Random], Estimate]] = {
    "pairwise accuracy, 150 photos and 5 seeds": partial(_score, "pairwise_accuracy", _STUDY),
    "pairwise accuracy, 48 pairs": partial(_score, "pairwise_accuracy", _AUDIT),
    "accuracy": partial(_score, "accuracy", _STUDY),
    "AUROC": partial(_score, "auroc", _STUDY),
    "AUROC within folds": _auroc_within_folds,
    "a gain over chance, 48 pairs": lambda rng: _score("pairwise_accuracy", _AUDIT, rng) - 0.5,
    "a difference in pairwise accuracy": partial(_difference, "pairwise_accuracy", _STUDY),
    "a difference, 48 pairs": partial(_difference, "pairwise_accuracy", _AUDIT),
    "a difference, 48 pairs of which few disagree": _rare_gain,
    "a difference in AUROC": partial(_difference, "auroc", _STUDY),
    "a mean, such as bits or rank": _bits,
    "compression": lambda rng: _bits(rng).inverse(),
    "a value over 5 seeds alone": lambda rng: over_seeds(rng.normal(size=5), 1),
    "density": lambda rng: density_estimate(rng.normal(size=(150, 16)) + 0.5, np.arange(150)),
    "RSA": partial(_similarity, rsa_jackknife),
    "CKA": partial(_similarity, cka_jackknife),
    "overlap at 10 of 80, independent spaces": _overlap(10, 16, 0),
    "overlap at 10 of 80, related spaces of 3 dimensions": _overlap(10, 3, 0.8),
    "overlap at 10 of 80, related spaces of 4": _overlap(10, 4, 0.8),
    "overlap at 10 of 80, related spaces of 128": _overlap(10, 128, 0.8),
    "overlap at 10 of 80, items in groups": _overlap(10, 16, 0.8, 8),
    "overlap at 1 of 80": _overlap(1, 16, 0.8),
    "a lead in overlap": _overlap_lead,
    "a share of variance": lambda rng: _variance_shares(rng)[0],
    "the interaction's share of variance": lambda rng: _variance_shares(rng)[2],
    "a lead in variance": _variance_lead,
}
