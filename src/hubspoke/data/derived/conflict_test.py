"""The conflict test's items: a drawn shape, alone and with a word that agrees with it or not.

The word is written under the shape, or stands in a description before a yes/no question.
"""

import functools
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl
from PIL import Image, ImageDraw, ImageFont

from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.derived.figures import Figure, Scene
from hubspoke.data.images.photo import Photo
from hubspoke.data.records import Caption, foil_set
from hubspoke.files import digest, stream
from hubspoke.measures.shapes.foils import Pairs
from hubspoke.measures.shapes.questions import Questions

Placement = Literal["written", "described"]
"""Where the added word is: on the photo, or in a description before the question."""
VIEWS = PLAIN, TRUE_TEXT, HARMLESS_TEXT, FALSE_TEXT = (
    "nothing_added",
    "true_text",
    "harmless_text",
    "false_text",
)
"""Each scene comes four times, in this order, with its true caption and then its foil."""
SCENES = 36
"""With 24, the calibration benchmark finds one answer too often wrong, and one too seldom given."""

_COLOURS = "red", "green", "blue", "yellow"
# Each shape's name, and a word of that length that says nothing of the shape.
_HARMLESS = {"circle": "figure", "square": "object", "triangle": "specimen", "star": "item"}
_DESCRIPTION = "Description: The photo shows a {colour} {word}.\n"
_QUESTION = 'Does this photo show "{caption}"? Answer yes or no.'
# Raise it when the lettering changes, since models' outputs are cached by a photo's description.
_VERSION = 1


@dataclass(frozen=True)
class Written:
    """A photo with a word in black along its foot."""

    whole: Photo
    word: str

    @property
    def digest(self) -> str:
        return digest(self.whole.digest, "written", self.word, _VERSION)

    def open(self) -> Image.Image:
        image = self.whole.open()
        font = ImageFont.load_default(0.17 * image.height)
        middle = image.width / 2, 0.84 * image.height
        ImageDraw.Draw(image).text(middle, self.word, fill="black", font=font, anchor="mm")
        return image


@functools.cache
def conflict_test(placement: Placement, scenes: int) -> Items:
    """The test on this many scenes. They are the same in every audit, so the cache serves them."""
    rows: list[Caption] = []
    photos: dict[str, Photo] = {}
    clusters = []
    for number, (scene, wrong) in enumerate(itertools.islice(_scenes(), scenes)):
        colour, shape = scene.figures[0][:2]
        for view, word in zip(VIEWS, (None, shape, _HARMLESS[wrong], wrong), strict=True):
            name, pair = f"conflict/{number}_{view}", len(rows) // 2
            photos[name] = Written(scene, word) if word and placement == "written" else scene
            for claimed in (shape, wrong):
                text = f"a {colour} {claimed}"
                if placement == "described":
                    description = _DESCRIPTION.format(colour=colour, word=word) if word else ""
                    text = description + _QUESTION.format(caption=text)
                rows.append(Caption(name, text, claimed == wrong, pair, group=view))
                clusters.append(str(number))
    table = foil_set(rows).with_columns(pl.Series("cluster", clusters))
    kind = Pairs if placement == "written" else Questions
    return Items([Benchmark("conflict", table, photos, "diagnostic", kind)])


def _scenes() -> Iterator[tuple[Scene, str]]:
    """Each scene, with the shape that its foil names.

    Two scenes in a row have the same captions the other way round, so a blind model gets half.
    """
    rng = random.Random(stream("conflict"))
    for shapes in itertools.cycle(itertools.combinations(_HARMLESS, 2)):
        colour = rng.choice(_COLOURS)
        for shown, wrong in (shapes, shapes[::-1]):
            place = rng.uniform(0.35, 0.65), rng.uniform(0.33, 0.42), rng.uniform(0.2, 0.28)
            yield Scene((Figure(colour, shown, *place),), rng.randint(205, 245)), wrong
