"""The densities of the paper's section 4.1: how alike the inputs of each task are."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.images.names import portable_name
from hubspoke.data.records import Box, RetrievalItem
from hubspoke.display.table import Columns, Table, two_places
from hubspoke.files import stream
from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.spaces import Floats, Integers, mean_cosines
from hubspoke.runs.results import Labels, Row
from hubspoke.spokes.features import Features

Name = TypeVar("Name")


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """Yields the density of each task's inputs and candidates, on shared photos where it can."""
    study = outputs.of_study
    vision, language, limit = study.vision, study.language, study.density_items
    for name, task in study.tasks.items():
        if name == "matching":
            continue
        items = sorted(task.items, key=lambda item: stream("density", portable_name(item.photo)))
        items = items[:limit]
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
                label = Row("density", model=spoke, dataset=name, condition=role, metric="cosine")
                yield from score_rows(label, density)


def _density(
    features: Features[Name], inputs: Sequence[tuple[Name, RetrievalItem]], limit: int
) -> Estimate | None:
    """The mean cosine of up to `limit` inputs, of which each distinct one counts once."""
    first: dict[int, str] = {}
    for name, item in inputs:
        first.setdefault(features.row[name], item.photo)
    rows, photos = list(first)[:limit], list(first.values())[:limit]
    if len(rows) < 2:
        return None
    clusters = np.unique(photos, return_inverse=True)[1]
    return density_estimate(features.matrix[np.array(rows)].astype(np.float64), clusters)


def density_estimate(space: Floats, clusters: Integers) -> Estimate:
    mean = mean_of(mean_cosines(space), clusters)
    # An item is one end or the other of each of its pairs, so it has twice a mean's influence.
    return Estimate(mean.values, 2 * mean.influence, mean.n)


def _density_table(run: RunResults) -> Table:
    columns: Columns = {
        "photos": ({"model": "vision", "condition": "input"}, two_places),
        "texts": ({"model": "language", "condition": "input"}, two_places),
        "candidates": ({"condition": "candidates"}, two_places),
    }
    reading = "The mean cosine over distinct inputs. In a dense space, all vectors look alike."
    grid = run.pivot(run.results.all("density"), ("dataset",), columns)
    return Table("density", "Density of the spokes' spaces (section 4.1)", reading, *grid)


ANALYSIS = Analysis(
    "density",
    labels=Labels(("density",), metrics=("cosine",), conditions=("input", "candidates")),
    measure=_measure,
    show=lambda run: [_density_table(run)],
)
