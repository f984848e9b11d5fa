"""`examples.json`: the items that a report shows, with small copies of their photos."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from PIL import Image
from pydantic import BaseModel

from hubspoke.data.images.photo import Edges, Photo
from hubspoke.data.reading import reading
from hubspoke.files import write_text
from hubspoke.measures.shapes.shape import Asks
from hubspoke.threads import in_threads

_FILE = "examples.json"
_SIDE, _QUALITY = 256, 60
Outcome = Literal["right", "wrong", "tie"]
Totals = dict[str, dict[str, dict[str, int]]]
"""By model and set, how many of all the items have each outcome, and under "all" their number."""


class Judged(BaseModel, frozen=True):
    scores: list[float]
    """Each caption's score, higher for a better match. In retrieval and classes, its rank."""
    outcome: Outcome | None
    threshold: float | None = None
    """The threshold that a caption with no partner is compared with."""
    answer: str | None = None
    """The option that it picked, or what it wrote."""
    blind_answer: str | None = None
    """The same with no photo."""
    is_always_right: bool | None = None
    """Whether it picks the right letter in every order of the options."""


class FoilExample(BaseModel, frozen=True):
    """An item: true captions with their foils, or a caption or question that stands alone."""

    dataset: str
    photo: str
    photos: list[str] = []
    """The photo of each caption, if the item has several photos."""
    asks: Asks = "caption"
    question: str | None = None
    """One that needs an answer. `captions` are then its options, or else its right answers."""
    prompt: str | None = None
    """Exactly what a generative model was asked, if the item is one question."""
    word: str | None
    captions: list[str]
    foiled: list[bool]
    models: dict[str, Judged]
    mistake_of: str | None = None
    """The model whose mistake or flip it was picked as. None for an item that was drawn blindly."""


class RetrievalExample(BaseModel, frozen=True):
    task: str
    photo: str
    text: str | None
    answer: str | Edges
    chosen: dict[str, str | Edges]
    """The candidate that each model chose."""
    candidates: int


class Neighbours(BaseModel, frozen=True):
    categories: list[str] = []
    nearest: dict[str, list[list[int]]] = {}
    """For `vision`, `language` and each model: each category's neighbours, the nearest first."""


class Examples(BaseModel, frozen=True):
    foils: list[FoilExample]
    retrieval: list[RetrievalExample]
    neighbours: Neighbours
    thumbnails: dict[str, str]
    """Each photo as a JPEG in base64."""
    has_own_scores: bool = False
    """Whether the scores are the models' own. If not, each is a score minus its threshold."""
    totals: Totals = {}


def save_examples(
    folder: Path,
    photos: Mapping[str, Photo],
    foils: Sequence[FoilExample],
    retrieval: Sequence[RetrievalExample] = (),
    neighbours: Neighbours | None = None,
    totals: Totals | None = None,
) -> None:
    further = (photo for example in foils for photo in example.photos)
    names = sorted(
        {example.photo for kind in (foils, retrieval) for example in kind}.union(further)
    )
    thumbnails = in_threads(lambda name: thumbnail(photos[name].open()), names)
    examples = Examples(
        foils=list(foils),
        retrieval=list(retrieval),
        neighbours=neighbours or Neighbours(),
        thumbnails=dict(zip(names, thumbnails, strict=True)),
        has_own_scores=True,
        totals=totals or {},
    )
    write_text(folder / _FILE, examples.model_dump_json())


def read_examples(folder: Path) -> Examples:
    with reading(folder / _FILE, "a run's examples"):
        return Examples.model_validate_json((folder / _FILE).read_bytes())


def thumbnail(photo: Image.Image) -> str:
    photo.thumbnail((_SIDE, _SIDE))
    # A photo's comment would otherwise go out with the report.
    photo.info.clear()
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=_QUALITY)
    return base64.b64encode(file.getvalue()).decode()
