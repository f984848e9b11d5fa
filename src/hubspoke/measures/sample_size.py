"""How many photos and seeds would settle a difference that is still open."""

import bisect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from scipy import special

from hubspoke.measures.estimates import Estimate
from hubspoke.measures.intervals import ALPHA, Margins, Uncertainty

_MORE_SEEDS = 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 1000
_GROWTHS = [1.1**step for step in range(120)]


class SampleSize(NamedTuple):
    clusters: int
    seeds: int


def size_that_settles(difference: Estimate, *, alpha: float, margins: Margins) -> SampleSize | None:
    """The cheapest size that would do, if the difference and its spread stayed as they are."""
    now = Uncertainty.of(difference)
    return cheapest_size(
        SampleSize(now.clusters, now.seeds),
        lambda size: margins.side(grown(now, *size).interval(alpha)) is not None,
    )


def smallest_change(clusters: int, *, comparisons: int, flipping: float = 0.1) -> float:
    """The change in a share that shows four times in five, if that share of the clusters flip.

    A change that is larger than that needs as many more to flip.
    """
    z = float(special.ndtri(0.8) - special.ndtri(ALPHA / comparisons / 2))
    return max(z * math.sqrt(flipping / clusters), z**2 / clusters)


def cheapest_size(now: SampleSize, is_enough: Callable[[SampleSize], bool]) -> SampleSize | None:
    """The cheapest size from `now` on that is enough, or None if no study could have it.

    Photos are harder to get than seeds, so twice the photos count as four times the seeds.
    """

    def fewest_clusters(seeds: int) -> int | None:
        counts = [math.ceil(now.clusters * growth) for growth in _GROWTHS]
        first = bisect.bisect(counts, False, key=lambda count: is_enough(SampleSize(count, seeds)))
        return counts[first] if first < len(counts) else None

    # One seed says nothing of how seeds differ.
    choices = [now.seeds, *(seeds for seeds in _MORE_SEEDS if seeds > now.seeds > 1)]
    sizes = [SampleSize(found, seeds) for seeds in choices if (found := fewest_clusters(seeds))]
    return min(sizes, key=lambda size: size.clusters**2 * size.seeds, default=None)


def grown(now: Uncertainty, clusters: int, seeds: int) -> Uncertainty:
    """The same value and spread, on that many clusters and seeds."""
    shrink = now.clusters / clusters
    return replace(
        now,
        clusters=clusters,
        seeds=seeds,
        photo_variance=shrink * now.photo_variance,
        seed_variance=now.seed_variance - (1 - shrink) * now.luck_variance,
        luck_variance=shrink * now.luck_variance,
        varied=now.varied / shrink,
    )
