"""A few photos and texts, and a model's scores of them with no audit around it."""

import numpy as np
import polars as pl
from PIL import Image

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Pixels
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.queries.query import Query

_RNG = np.random.default_rng(0)
IMAGES = [Image.fromarray(_RNG.integers(0, 256, (40, w, 3), np.uint8)) for w in (40, 56, 24)]
TEXTS = ["a cat", "a dog by a wall at night", "a cow", "dog"]
PAIRS = [(image, text) for image in IMAGES[:2] for text in TEXTS]


def items_of(pairs):
    photos = [Pixels(image) for image, _ in pairs]
    names = [photo.digest for photo in photos]
    rows = pl.DataFrame({"caption": [text for _, text in pairs], "photo": names, "cluster": names})
    rows = rows.with_columns(foiled=False, pair=None)
    return Items([Benchmark("set", rows, dict(zip(names, photos, strict=True)))])


class OnItems:
    """Asks an opened model about pairings of the rows of some items."""

    def __init__(self, model, items):
        self.model, self._items = model, items

    def scores(self, photos, texts):
        return self.model.compute(self._items, Query("", "score", photos, texts))["score"]

    def states(self, photos, texts, others):
        query = Query("", "layers", photos, texts, others)
        return HiddenStates(**self.model.compute(self._items, query))


def scores(model, pairs=PAIRS, **settings):
    """As an audit opens, checks and scores the model, under its first prompt."""
    opened, items = (
        open_model(ModelSource("m", model, False, PromptSettings(**settings))),
        items_of(pairs),
    )
    opened.check(items, looks_inside=False)
    rows = np.arange(len(pairs))
    return OnItems(opened, items).scores(rows, rows)[0]


def assert_same(found, expected, tolerance=1e-4):
    assert np.std(expected) > 10 * tolerance
    np.testing.assert_allclose(found, expected, atol=tolerance)
