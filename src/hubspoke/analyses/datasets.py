"""Table 1, and the densities of the paper's section 4.1."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from hubspoke.analyses.rows import score_rows
from hubspoke.data.records import Box, RetrievalItem, RetrievalSet
from hubspoke.data.splits import SPLITS
from hubspoke.files import stream
from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.spaces import Floats, Integers, mean_cosines
from hubspoke.runs.results import Row
from hubspoke.spokes.features import Features

Name = TypeVar("Name")


def sizes(tasks: Mapping[str, RetrievalSet], foils: Mapping[str, pl.DataFrame]) -> Iterator[Row]:
    photos = {}
    for name, task in tasks.items():
        photos[name, "train"] = [item.photo for item in task.train]
        photos[name, "validation"] = [item.photo for item in task.validation]
    for name, foil in foils.items():
        for split in SPLITS:
            photos[name, split] = foil.filter(split=split)["photo"].to_list()
    for (name, split), own in photos.items():
        if not own:
            continue
        label = Row("datasets", dataset=name, condition=split)
        yield label._replace(metric="photos", value=len(set(own)))
        yield label._replace(metric="items", value=len(own))


def kept_swaps(kept: Sequence[tuple[str, int, int]]) -> Iterator[Row]:
    """What the filter kept of each category's possible swaps."""
    for word, possible, count in kept:
        yield Row("foil_filter", None, None, "foil", word, "kept", value=count, n=possible)


def densities(
    tasks: Mapping[str, RetrievalSet],
    vision: Features[str | Box],
    language: Features[str],
    *,
    limit: int,
) -> Iterator[Row]:
    """Of each task's inputs and candidates, on the same photos as far as the tasks share them."""
    for name, task in tasks.items():
        if name == "matching":
            continue
        items = sorted(task.items, key=lambda item: stream("density", item.photo))[:limit]
        listed = [(candidate, item) for item in items for candidate in item.candidates]
        boxes = [(box, item) for box, item in listed if isinstance(box, Box)]
        answers = [(text, item) for text, item in listed if isinstance(text, str)]
        spaces = {
            ("vision", "input"): _density(vision, [(i.photo, i) for i in items], limit),
            ("language", "input"): _density(language, [(i.text, i) for i in items], limit),
            ("vision", "candidates"): _density(vision, boxes, limit),
            ("language", "candidates"): _density(language, answers, limit),
        }
        for (spoke, role), density in spaces.items():
            if density:
                yield from score_rows(Row("density", spoke, None, name, role, "cosine"), density)


def _density(
    features: Features[Name], inputs: Sequence[tuple[Name, RetrievalItem]], limit: int
) -> Estimate | None:
    """Each distinct input counts once."""
    first: dict[int, str] = {}
    for name, item in inputs:
        first.setdefault(features.row[name], item.photo)
    rows, photos = list(first)[:limit], list(first.values())[:limit]
    if len(rows) < 2:
        return None
    clusters = np.unique(photos, return_inverse=True)[1]
    return density_estimate(features.matrix[rows].astype(np.float64), clusters)


def density_estimate(space: Floats, clusters: Integers) -> Estimate:
    mean = mean_of(mean_cosines(space), clusters)
    # An item is one end or the other of each of its pairs, so it has twice a mean's influence.
    return Estimate(mean.values, 2 * mean.influence, mean.n)
