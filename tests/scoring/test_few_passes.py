"""A costly model's controls take few passes, and still give back an additive model's ranking."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from benchmarks.grade_worlds import CHEAP, whole_set
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.records import Caption
from hubspoke.data.sets.items import choice, choice_rows, photo_choice_rows
from hubspoke.measures.shapes.ranked import Choice, PhotoChoice
from hubspoke.scoring.controls import controls


def made(rows, kind):
    rows = rows.with_columns(cluster=pl.col("photo").str.split(" ").list.first())
    return Benchmark("set", rows, {n: SimpleNamespace(digest=n) for n in rows["photo"]}, kind=kind)


def of_captions():
    items = (choice(f"{n}", [f"{n}"], [f"{n} x", f"{n} y"]) for n in range(30))
    return made(choice_rows(items), Choice)


def of_photos():
    items = ([Caption(f"{n} {k}", f"{n}", bool(k)) for k in (0, 1)] for n in range(30))
    return made(photo_choice_rows(items), PhotoChoice)


SETS = {
    "groups": (lambda: whole_set("groups"), 0),
    "pairs": (lambda: whole_set("pairs"), 2 * 2 * 200),
    "captions": (of_captions, 2 * 3 * 30),
    "photos": (of_photos, 2 * 2 * 30),
}


@pytest.mark.parametrize(("make", "passes"), SETS.values(), ids=SETS)
def test_the_projection_gives_back_an_additive_model_and_takes_away_sight(make, passes):
    items, rng = Items([benchmark := make()]), np.random.default_rng(0)
    projection, shape = controls(items, benchmark, CHEAP, seed=0)[-1], benchmark.shape
    of_photos, of_texts = rng.normal(size=len(items.photos)), rng.normal(size=len(items.texts))

    def additive(photos, texts):
        return (of_photos[items.photo_of[photos]] + of_texts[items.text_of[texts]])[None]

    def seeing(photos, texts):
        return np.where(photos == texts, shape.foiled[texts], 0.5)[None]

    def projected(model):
        return projection.combine(model(*pairing) for pairing in projection.pairings())

    rows = items.rows_of("set")
    np.testing.assert_allclose(projected(additive), additive(rows, rows))
    assert shape.main_score(projected(seeing)).value == 0.5
    further = {
        (items.photo_of[photo], items.text_of[text])
        for photos, texts in projection.pairings()
        for photo, text in zip(photos, texts, strict=True)
        if shape.clusters[photo] != shape.clusters[text]
    }
    assert len(further) == passes
