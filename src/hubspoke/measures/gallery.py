"""Ranks among all the photos, captions or classes of a set, in blocks of a fixed size."""

from collections.abc import Iterator

import numpy as np

from hubspoke.measures.spaces import Floats, Integers

_CELLS = 2**23
# A product's rounding depends on its place in a block, and equal vectors must tie.
_ROUNDING = 1e-12


def retrieval_rivals(
    photos: Floats, texts: Floats, photo_of: Integers
) -> tuple[Integers, Integers]:
    """Takes unit vectors, and each text's photo. A rival is a wrong one that scores no less.

    Returns each text's rivals among the photos, and each photo's among the texts, where it is its
    best own text that counts.
    """
    true = np.concatenate([np.vecdot(photos[photo_of[b]], texts[b]) for b in _blocks(*texts.shape)])
    best = np.full(len(photos), -np.inf)
    np.maximum.at(best, photo_of, true)
    of_texts, of_photos = np.zeros(len(texts), np.int64), np.zeros(len(photos), np.int64)
    for block in _blocks(len(texts), len(photos)):
        scores = texts[block] @ photos.T
        scores[np.arange(len(scores)), photo_of[block]] = -np.inf
        of_texts[block] = (scores >= true[block, None] - _ROUNDING).sum(axis=1)
        of_photos += (scores >= best - _ROUNDING).sum(axis=0)
    return of_texts, of_photos


def class_rivals(photos: Floats, classes: Floats, labels: Integers) -> Integers:
    """For each photo, how many other classes score no less than its own."""
    rivals = np.zeros(len(photos), np.int64)
    for block in _blocks(len(photos), len(classes)):
        scores = photos[block] @ classes.T
        true = np.take_along_axis(scores, labels[block, None], axis=1)
        rivals[block] = (scores >= true - _ROUNDING).sum(axis=1) - 1
    return rivals


def _blocks(rows: int, columns: int) -> Iterator[slice]:
    size = max(_CELLS // columns, 1)
    return (slice(start, start + size) for start in range(0, rows, size))
