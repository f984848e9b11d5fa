"""A world with known answers: photos of one animal each."""

import csv
from contextlib import contextmanager
from unittest import mock

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.lists import known_labels
from hubspoke.data.images.photo import Crop, PhotoFile
from hubspoke.display.lettering import make_printable
from hubspoke.files import file_digest
from hubspoke.measures.shapes.foils import shape_of
from hubspoke.runs.cards import Cards, SetCard
from hubspoke.runs.results import Summaries, as_frame
from hubspoke.spokes import catalogue
from hubspoke.spokes.features import Lookup
from hubspoke.training.arrays import FoilExamples, RetrievalExamples

from planted_spokes import PixelSpoke, WordSpoke

_SAVE_FIGURE = Figure.savefig
ANIMALS = ["cat", "dog", "cow", "hen", "fox", "owl"]
PLACES = ["by a wall", "in a field", "on a road", "at night", "under a tree"]
QUICK = """
[training]
learning_rate = 0.01
batch_size = 64
patience = 3
min_patience_steps = 0
plateau_steps = 0
max_epochs = 15
head_width = 16
[analysis]
curve_epochs = 5
emap_references = 48
"""


@contextmanager
def real_figures(*, pdf=True):
    """Undoes `conftest._blank_figures`."""

    def save(figure, file, **options):
        if pdf or options["format"] != "pdf":
            _SAVE_FIGURE(figure, file, **options)

    with (
        mock.patch.object(Figure, "savefig", save),
        mock.patch("hubspoke.display.drawing.make_printable", make_printable),
    ):
        yield


def no_report():
    """Runs inside this are saved but not drawn, which would take most of a small run's time."""
    return mock.patch("hubspoke.pipeline.write_report")


def photo(path, edges=None):
    whole = PhotoFile(path, file_digest(path) if path.is_file() else path.name)
    return Crop(whole, edges) if edges else whole


class Constant:
    def score(self, images, texts):
        return [0.3] * len(texts)


@contextmanager
def plain_spokes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "_vision_spoke", lambda name: PixelSpoke())
        patch.setattr(catalogue, "_language_spoke", lambda name: WordSpoke())
        yield


def animal_rows(folder, photos, seed=0):
    """Saves the photos, and gives two pairs for each. Only photo and text together tell them."""
    rng = np.random.default_rng(seed)
    (folder / "photos").mkdir(parents=True)
    rows = []
    for number in range(photos):
        animal = rng.integers(len(ANIMALS))
        pixels = rng.integers(0, 40, 12, dtype=np.uint8)
        pixels[animal] += 200
        Image.fromarray(pixels.reshape(2, 2, 3)).save(folder / "photos" / f"{number}.png")
        for place in rng.choice(PLACES, 2, replace=False):
            other = rng.choice([name for name in ANIMALS if name != ANIMALS[animal]])
            caption, foil = (f"a {name} {place}" for name in (ANIMALS[animal], other))
            rows.append({"image": f"{number}.png", "caption": caption, "foil": foil})
    return rows


def write_study(folder, rows, settings="[hubs.paper]\ntasks = []\nwidth = 16\n"):
    with (folder / "foils.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    data = '[data]\nimages = "photos"\ntest_share = 0.4\n[data.foil]\ntable = "foils.csv"\n'
    (folder / "study.toml").write_text(data + QUICK + settings)
    return folder / "study.toml"


def random_examples(rows, seed):
    """Foil examples whose label follows the first dimension of the text, with much noise."""
    rng = np.random.default_rng(seed)
    vision, language = (rng.normal(size=(rows, dim)).astype(np.float32) for dim in (12, 8))
    foiled = language[:, 0] + 2 * rng.normal(size=rows) > 0
    order = np.arange(rows)
    truth = shape_of(foiled, order // 2, np.full(rows, -1))
    return FoilExamples(Lookup(vision, order), Lookup(language, order), truth)


def pointing(rows, seed):
    """The text names one of eight things, which is among two to four listed candidates."""
    rng = np.random.default_rng(seed)
    lists = np.stack([rng.permutation(8)[:4] for _ in range(rows)])
    lengths = rng.integers(2, 5, rows)
    answers, things = rng.integers(lengths), np.eye(8, dtype=np.float32)
    right = lists[np.arange(rows), answers]
    vision = Lookup(np.eye(8, 12, dtype=np.float32), right)
    listed = np.arange(4) < lengths[:, None]
    return RetrievalExamples(
        vision, Lookup(things, right), Lookup(things, lists), listed, answers, np.arange(rows)
    )


def summaries(results):
    return Summaries(results, known_labels())


def run_results(rows, models, **settings):
    """A study's results with only these rows."""
    test = SetCard(name="foil", role="judged", metric="pairwise_accuracy", chance=0.5, photos=400)
    cards, manifest = Cards(models=models, sets=[test]), {"job": "study", "margin": 0.02}
    return RunResults(summaries(as_frame(rows)), cards, manifest, settings)


def logits(run):
    return pl.read_parquet(run / "predictions.parquet")["logit"].to_numpy()
