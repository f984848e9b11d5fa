"""The built-in benchmark: drawn two-by-two groups, whose two photos differ in one thing alone."""

import random
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image, ImageDraw

from hubspoke.data.derived.figures import COLOURS, SHAPES, draw_figure
from hubspoke.data.derived.nouns import one
from hubspoke.data.images.photo import Photo, Pixels
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.items import grid, grid_rows
from hubspoke.files import stream
from hubspoke.measures.shapes.grid import Grid

GROUPS = 50
_SIDE, _SMOOTHING = 224, 2
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
_WARNING = (
    "The photos of the drawn sets are flat shapes on a plain ground. A model may do better or "
    "worse on real ones: a COCO file of boxes in --foils gives such groups on those."
)


class _Figure(NamedTuple):
    colour: str
    shape: str
    x: float
    y: float
    radius: float
    """All three are fractions of the photo's side."""

    @property
    def name(self) -> str:
        return one(f"{self.colour} {self.shape}")


_Group = list[tuple[list[_Figure], str]]
"""Each of two photos, with its caption."""


def drawn_sets() -> tuple[dict[str, Contents], dict[str, Photo]]:
    """Each set by name, and their photos."""
    sets, photos = {}, {}
    for kind, make in _KINDS.items():
        items = []
        for number in range(GROUPS):
            rng = random.Random(stream("drawn", kind, number))
            ground, group = rng.randint(205, 245), make(rng)
            names = [f"drawn/{kind}_{number}_{side}" for side in (0, 1)]
            for name, (figures, _) in zip(names, group, strict=True):
                photos[name] = _draw(figures, ground)
            items.append(grid(names, [caption for _, caption in group], id=str(number)))
        sets[kind] = Contents(grid_rows(items), [_WARNING], kind=Grid)
    return sets, photos


def _object(rng: random.Random) -> _Group:
    colour = rng.choice(list(COLOURS))
    place = rng.uniform(0.35, 0.65), rng.uniform(0.35, 0.65), rng.uniform(0.2, 0.3)
    figures = (_Figure(colour, shape, *place) for shape in rng.sample(list(SHAPES), 2))
    return [([figure], figure.name) for figure in figures]


def _binding(rng: random.Random) -> _Group:
    """Two figures, and the same with swapped colours. A caption names them in random order."""
    a, b = rng.sample(_side_by_side(rng, is_across=rng.random() < 0.5), 2)
    swapped = a._replace(colour=b.colour), b._replace(colour=a.colour)
    return [(list(shown), f"{shown[0].name} and {shown[1].name}") for shown in ((a, b), swapped)]


def _position(rng: random.Random) -> _Group:
    is_across = rng.random() < 0.5
    relations = ["to the left of", "to the right of"] if is_across else ["above", "below"]
    a, b = _side_by_side(rng, is_across=is_across)
    photos = [a, b], [a._replace(x=b.x, y=b.y), b._replace(x=a.x, y=a.y)]
    group = [
        (figures, f"{a.name} {r} {b.name}") for figures, r in zip(photos, relations, strict=True)
    ]
    return rng.sample(group, 2)


def _count(rng: random.Random) -> _Group:
    """Two numbers of one figure, with equal areas, so that the area does not tell the number."""
    colour, shape = rng.choice(list(COLOURS)), rng.choice(list(SHAPES))
    counts = rng.sample(list(_NUMBERS), 2)
    group = []
    for count in counts:
        radius = 0.14 * (min(counts) / count) ** 0.5
        figures = []
        for cell in rng.sample(range(9), count):
            x, y = ((third + 0.5) / 3 + rng.uniform(-0.02, 0.02) for third in divmod(cell, 3))
            figures.append(_Figure(colour, shape, x, y, radius))
        group.append((figures, f"{_NUMBERS[count]} {colour} {shape}s"))
    return group


def _side_by_side(rng: random.Random, *, is_across: bool) -> list[_Figure]:
    """Two figures that share neither colour nor shape. The first is to the left, or above."""
    looks = zip(rng.sample(list(COLOURS), 2), rng.sample(list(SHAPES), 2), strict=True)
    level, figures = rng.uniform(0.35, 0.65), []
    for (colour, shape), along in zip(looks, (0.26, 0.74), strict=True):
        x, y = (along, level) if is_across else (level, along)
        figures.append(_Figure(colour, shape, x, y, rng.uniform(0.16, 0.22)))
    return figures


def _draw(figures: list[_Figure], ground: int) -> Photo:
    side = _SIDE * _SMOOTHING
    picture = Image.new("RGB", (side, side), (ground,) * 3)
    pen = ImageDraw.Draw(picture)
    for colour, shape, x, y, radius in figures:
        draw_figure(pen, colour, shape, (x * side, y * side), radius * side)
    return Pixels(picture.reduce(_SMOOTHING))


_KINDS: dict[str, Callable[[random.Random], _Group]] = {
    "object": _object,
    "binding": _binding,
    "position": _position,
    "count": _count,
}
