"""The box test's pairs: each as it is, with its object hidden, and with as much else hidden."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from hubspoke.data.benchmark import Benchmark
from hubspoke.data.coco import Coco
from hubspoke.data.derived.nouns import Vocabulary
from hubspoke.data.images.names import aligned
from hubspoke.data.images.photo import Edges, Masked, Photo, edges_in
from hubspoke.files import stream
from hubspoke.measures.interventions import spread_over_clusters
from hubspoke.measures.shapes.foils import Pairs

VIEWS = _, OBJECT, ELSEWHERE = "plain", "object_hidden", "elsewhere_hidden"
"""Each pair comes three times, in this order, with its true caption first."""
_SMALLEST_AREA, _PLACES = 0.01, 17


def with_hidden_boxes(name: str) -> str:
    """The name of a set's box test."""
    return f"{name} [boxes]"


def box_test(benchmark: Benchmark, coco: Coco, *, most: int) -> Benchmark | None:
    """A set's box test on at most `most` pairs. None if no foil replaces a usable box's object."""
    if not (found := list(_hideable(benchmark, coco))):
        return None
    clusters = benchmark.shape.clusters[[rows[0] for rows, _, _ in found]]
    chosen = spread_over_clusters(clusters, most, np.random.default_rng(stream("boxes")))
    order: list[int] = []
    photos: dict[str, Photo] = {}
    names = []
    for rows, boxes, aspect in (found[place] for place in sorted(chosen)):
        name = benchmark.rows["photo"][rows[0]]
        whole = benchmark.photos[name]
        views = {name: whole} | {
            f"{name} [hidden: {box}]": Masked(whole, (edges_in(whole, box, aspect=aspect),))
            for box in boxes
        }
        photos |= views
        order += rows * len(VIEWS)
        names += [view for view in views for _ in rows]
    place = pl.int_range(pl.len())
    table = benchmark.rows[order].with_columns(
        photo=pl.Series(names),
        pair=place // 2,
        group=(place // 2 % len(VIEWS)).replace_strict(dict(enumerate(VIEWS))),
    )
    return Benchmark(with_hidden_boxes(benchmark.name), table, photos, "boxes", Pairs)


def _hideable(
    benchmark: Benchmark, coco: Coco
) -> Iterator[tuple[list[int], tuple[Edges, Edges], float]]:
    """Each usable pair's rows, its object's box with the box elsewhere, and its photo's aspect."""
    vocabulary, rows = Vocabulary(coco.supercategories), benchmark.rows.to_dicts()
    known = aligned(benchmark.rows["photo"], coco.scenes)
    for places in np.stack(benchmark.shape.pairs, axis=1).tolist():
        true, foil = (rows[place] for place in places)
        if true["view"] or true["photo"] != foil["photo"]:
            continue
        scene = coco.scenes.get(known.get(true["photo"], ""))
        gone = vocabulary.hinted(true["caption"]) - vocabulary.hinted(foil["caption"])
        if scene is None or len(gone := gone & scene.categories) != 1 or gone & scene.uncounted:
            continue
        edges = np.array([box.edges for box in scene.boxes if box.category in gone])
        left, top = edges[:, :2].min(axis=0).round(4).tolist()
        right, bottom = edges[:, 2:].max(axis=0).round(4).tolist()
        if elsewhere := _elsewhere((left, top, right, bottom)):
            yield places, ((left, top, right, bottom), elsewhere), scene.boxes[0].photo_aspect


def _elsewhere(box: Edges) -> Edges | None:
    """Another box, of the same size and distance from the centre, that is clear of this one.

    Models heed the centre more, and some crop the edges away.
    """
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    if width * height < _SMALLEST_AREA:
        return None
    corners = itertools.product(*(np.linspace(0, 1 - side, _PLACES) for side in (width, height)))
    free = [
        (float(x), float(y))
        for x, y in corners
        if abs(x - left) >= width - 1e-9 or abs(y - top) >= height - 1e-9
    ]
    if not free:
        return None
    middle = (1 - width) / 2, (1 - height) / 2
    x, y = min(free, key=lambda at: abs(math.dist(at, middle) - math.dist((left, top), middle)))
    return round(x, 4), round(y, 4), round(x + width, 4), round(y + height, 4)
