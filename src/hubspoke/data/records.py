"""The two record shapes that carry every data set: retrieval sets and foil sets."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl


@dataclass(frozen=True, slots=True)
class Box:
    """A region of a photo, in fractions of its size, so that a resized copy crops alike."""

    photo: str
    left: float
    top: float
    right: float
    bottom: float
    category: str
    pixels: float = field(default=0.0, compare=False)
    photo_aspect: float = field(default=1.0, compare=False)
    """The photo's width over height, as the annotations give it."""

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    @property
    def x(self) -> float:
        """The centre, from the left."""
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        """The centre, from the top."""
        return (self.top + self.bottom) / 2

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        shared = max(width, 0) * max(height, 0)
        return shared / (self.area + other.area - shared)


def clipped_box(
    photo: str, bbox: Iterable[float], size: tuple[float, float], category: str
) -> Box | None:
    """COCO's x, y, width and height as a box inside the photo. None if nothing is inside."""
    x, y, width, height = map(float, bbox)
    if not (math.isfinite(x + y + width + height) and size[0] and size[1]):
        raise ValueError(f"{photo} has the size {size} and the box {[x, y, width, height]}")
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, size[0]), min(y + height, size[1])
    if not (right > left and bottom > top):
        return None
    edges = (left / size[0], top / size[1], right / size[0], bottom / size[1])
    return Box(photo, *edges, category, (right - left) * (bottom - top), size[0] / size[1])


@dataclass(frozen=True, slots=True)
class RetrievalItem:
    """A photo and a text, the candidates to choose among, and the index of the right one."""

    photo: str
    text: str
    candidates: tuple[str, ...] | tuple[Box, ...]
    answer: int

    @property
    def target(self) -> str | Box:
        return self.candidates[self.answer]


def renamed(item: RetrievalItem, photo: str) -> RetrievalItem:
    """The same item, with another name for its photo."""
    if photo == item.photo:
        return item
    boxes = tuple(replace(box, photo=photo) for box in item.candidates if isinstance(box, Box))
    return replace(item, photo=photo, candidates=boxes or item.candidates)


def by_photo(items: Iterable[RetrievalItem]) -> dict[str, list[RetrievalItem]]:
    grouped: dict[str, list[RetrievalItem]] = {}
    for item in items:
        grouped.setdefault(item.photo, []).append(item)
    return grouped


class Caption(NamedTuple):
    """A row of a foil set. An original and its foil share a `pair`."""

    photo: str
    caption: str
    foiled: bool
    pair: int | None = None
    split: str | None = None
    group: str | None = None
    word: str | None = None
    """The foiled word: the wrong one that was put in."""
    id: str | None = None
    """That of its item in the file that it came from."""
    item: int | None = None
    """Shared by the rows that are ranked together, in a set whose shape is `Ranked`."""
    part: int | None = None
    """See `Ranked.part`."""
    view: str | None = None
    """What is shown of the photo, if not all of it as it is: see `photo.view_of`."""


_FOIL_SCHEMA = {
    "photo": pl.String,
    "caption": pl.String,
    "foiled": pl.Boolean,
    "pair": pl.Int64,
    "split": pl.String,
    "group": pl.String,
    "word": pl.String,
    "id": pl.String,
    "item": pl.Int64,
    "part": pl.Int64,
    "view": pl.String,
}


def paired(together: Iterable[list[Caption]]) -> Iterator[Caption]:
    """Numbers the pairs in lists that each hold an original with its foils, or lone captions.

    The original is repeated for each foil. Any further originals follow, with no partner.
    """
    pair = 0
    for captions in together:
        originals = [caption for caption in captions if not caption.foiled]
        foils = [caption for caption in captions if caption.foiled]
        if not (originals and foils):
            yield from captions
            continue
        for foil in foils:
            yield originals[0]._replace(pair=pair, word=foil.word, group=foil.group)
            yield foil._replace(pair=pair)
            pair += 1
        yield from originals[1:]


def foil_set(captions: Iterable[Caption]) -> pl.DataFrame:
    """A frame with the columns of `Caption`."""
    return pl.DataFrame([tuple(row) for row in captions], schema=_FOIL_SCHEMA, orient="row")


def can_be_scored(rows: pl.DataFrame) -> bool:
    """Whether a set has both true captions and foils, or is of a kind that needs no foil."""
    needs_foils = {"answers", "is_photo", "classes"}.isdisjoint(rows.columns)
    return rows["foiled"].n_unique() == (2 if needs_foils else 1)


@dataclass(frozen=True)
class RetrievalSet:
    """A pre-training task, split by photo."""

    name: str
    train: list[RetrievalItem]
    validation: list[RetrievalItem]

    @property
    def items(self) -> list[RetrievalItem]:
        return self.train + self.validation
