"""Scores a model on photos and texts that do not belong together, to see what it needs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.spaces import Floats, Integers

Pairings = tuple[Integers, Integers]
"""The row of each pairing's photo, and the row of its text."""


def rows_of_other_photos(clusters: Integers, rng: np.random.Generator) -> Integers:
    """For each row, a row of another cluster, drawn across the whole set."""
    order = np.argsort(clusters, kind="stable")
    start = np.searchsorted(clusters[order], clusters, "left")
    size = np.searchsorted(clusters[order], clusters, "right") - start
    drawn = rng.integers(len(clusters) - size)
    return np.asarray(order[np.where(drawn < start, drawn, drawn + size)], np.int64)


def one_of_each(clusters: Integers, limit: int, rng: np.random.Generator) -> Integers:
    """One random row of each of up to `limit` random clusters, in random order."""
    order = rng.permutation(len(clusters))
    _, first = np.unique(clusters[order], return_index=True)
    return np.asarray(rng.permutation(order[first])[:limit], np.int64)


def spread_over_clusters(clusters: Integers, limit: int, rng: np.random.Generator) -> Integers:
    """Up to `limit` random rows, with a second of any cluster only once each has given one."""
    order = rng.permutation(len(clusters))
    order = order[np.argsort(clusters[order], kind="stable")]
    turns = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    return np.asarray(order[np.lexsort((rng.random(len(order)), turns))][:limit], np.int64)


def variance_parts(
    joint: Callable[[Integers, Integers], NDArray[np.floating]], items: int
) -> Floats:
    """(3, blocks): unbiased estimates of the variance due to vision, language and interaction.

    `joint` gives the joint vectors for photos and texts by item. In each block of four items,
    the photos of two are crossed with the texts of the other two, and then the other way round.
    """
    a, b, c, d = np.arange(items - items % 4).reshape(4, -1)
    parts = np.zeros((3, len(a)))
    for photos, texts in (((a, b), (c, d)), ((c, d), (a, b))):
        (h00, h01), (h10, h11) = ([joint(p, t) for t in texts] for p in photos)
        contrasts = h00 + h01 - h10 - h11, h00 - h01 + h10 - h11, h00 - h01 - h10 + h11
        vision, language, both = np.square(contrasts).sum(axis=-1)
        parts += np.stack([(vision - both) / 8, (language - both) / 8, both / 4]) / 2
    return parts
