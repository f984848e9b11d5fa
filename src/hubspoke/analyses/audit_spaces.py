"""How alike the spaces of audited models are."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from hubspoke.analyses.rows import score_rows
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.neighbours import overlap_estimate, useful_ks
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.runs.names import CHANCE
from hubspoke.runs.results import Row


def between_spaces(spaces: Mapping[tuple[str, str], NDArray[np.float32]]) -> Iterator[Row]:
    """Spaces are keyed by model and by `joint`, `vision` or `language`, and hold the same items."""
    arrays = list(spaces.values())
    if len(arrays) < 2 or (n := len(arrays[0])) < FEWEST_CLUSTERS:
        return
    matrices = {
        ("rsa", "spearman"): rsa_jackknife(arrays),
        ("cka", "unbiased"): cka_jackknife(arrays),
    }
    for analysis, metric in matrices:
        yield Row(analysis, CHANCE, metric=metric, value=0.0, n=n)
    for k in useful_ks(n):
        yield Row("overlap", CHANCE, metric=f"overlap@{k}", value=k / (n - 1), n=n)
    for (i, (model, part)), (j, (versus, other)) in itertools.combinations(enumerate(spaces), 2):
        labels = model, versus, None, f"{part}/{other}"
        for (analysis, metric), values in matrices.items():
            estimate = from_jackknife(values[None, :, i, j], n)
            yield from score_rows(Row(analysis, *labels, metric), estimate)
        for k in useful_ks(n):
            shared = overlap_estimate([arrays[i]], arrays[j], k=k)
            yield from score_rows(Row("overlap", *labels, f"overlap@{k}"), shared)
