"""The built-in benchmark: seven skills, each in groups of two drawn photos by two captions.

A group's two photos differ in one thing alone. Each caption is true of one and false of the other,
so a model that ignores either input scores exactly 50%. The sets share their scenes, so that a
group of each of the seven costs eight photos in all.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from hubspoke.data.derived.figures import SHAPES, Figure, Scene
from hubspoke.data.images.photo import Photo
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.items import grid, grid_rows
from hubspoke.files import stream
from hubspoke.measures.shapes.grid import CELLS, Grid

GROUPS = 200
FACTS = "facts"
"""The column with what a row's caption claims, such as "red circle, blue square". It has only the
facts that its skill is about, and they hold for the photo of which the caption is true."""
TESTS = {
    "object": "Tells one shape from another, such as a circle from a star.",
    "colour": "Tells which colour a shape has.",
    "binding": "Tells which of two shapes has which of two colours.",
    "position": "Tells which of two shapes is on the left.",
    "count": "Counts two to five shapes, which cover the same area whatever their number.",
    "size": "Tells a large shape from a small one.",
    "negation": 'Tells "a circle and no star" from "a star and no circle".',
}
"""What each set tests, by its skill."""

# Few words keep the distinct captions few, and each of those costs a pass.
_COLOURS = "red", "green", "blue", "yellow"
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
_RADII = {"small": (0.075, 0.095), "medium": (0.135, 0.155), "large": (0.21, 0.23)}
_WARNING = (
    "The photos of the drawn sets are flat shapes on a plain ground. A model may do better or "
    "worse on real ones: a COCO file of boxes in --foils gives such groups on those."
)


class _Base(NamedTuple):
    """A scene of two figures side by side, which share neither colour nor shape."""

    subject: Figure
    """The figure that the variants change. It is large or small, and on either side."""
    other: Figure
    """It is of medium size."""
    size: str
    spare_colour: str
    spare_shape: str
    """Neither figure has these two."""


class _Side(NamedTuple):
    """One of a group's photos, with the caption that is true of it."""

    photo: str
    """Its name within the scene. Sets that show the same photo give it the same name."""
    figures: tuple[Figure, ...]
    caption: str
    facts: list[str]


def drawn_sets() -> tuple[dict[str, Contents], dict[str, Photo]]:
    """Each set by its skill, and their photos."""
    scenes = []
    for number in range(GROUPS):
        rng = random.Random(stream("drawn", "scene", number))
        scenes.append((_base(rng), rng.randint(205, 245)))
    sets: dict[str, Contents] = {}
    photos: dict[str, Photo] = {}
    for skill, make in _SKILLS.items():
        items, facts = [], []
        for number, (base, ground) in enumerate(scenes):
            sides = make(base, random.Random(stream("drawn", skill, number)))
            names = [f"drawn/{number}_{side.photo}" for side in sides]
            for name, side in zip(names, sides, strict=True):
                photos[name] = Scene(side.figures, ground)
            items.append(grid(names, [side.caption for side in sides], id=str(number)))
            facts += [", ".join(sides[caption].facts) for _, caption in CELLS]
        rows = grid_rows(items).with_columns(pl.Series(FACTS, facts))
        sets[skill] = Contents(rows, [_WARNING], kind=Grid, skill=skill, tests=TESTS[skill])
    return sets, photos


def _base(rng: random.Random) -> _Base:
    colours, shapes = rng.sample(_COLOURS, 3), rng.sample(list(SHAPES), 3)
    size, centres = rng.choice(["small", "large"]), rng.sample([0.26, 0.74], 2)
    subject, other = (
        Figure(colour, shape, x + rng.uniform(-0.02, 0.02), rng.uniform(0.3, 0.7), _radius(of, rng))
        for colour, shape, x, of in zip(colours, shapes, centres, (size, "medium"), strict=False)
    )
    return _Base(subject, other, size, colours[2], shapes[2])


def _object(base: _Base, rng: random.Random) -> list[_Side]:
    return [
        _Side(photo, (figure, base.other), f"a {_name(figure)}", [figure.shape])
        for photo, figure in _with_spare_shape(base).items()
    ]


def _colour(base: _Base, rng: random.Random) -> list[_Side]:
    shown = {"base": base.subject, "colour": base.subject._replace(colour=base.spare_colour)}
    return [
        _Side(photo, (figure, base.other), f"a {_name(figure)}", [figure.colour])
        for photo, figure in shown.items()
    ]


def _binding(base: _Base, rng: random.Random) -> list[_Side]:
    """The figures swap their colours. Both captions name the shapes in one order, at random."""
    a, b, order = base.subject, base.other, rng.choice([1, -1])
    shown = {"base": (a, b), "binding": (a._replace(colour=b.colour), b._replace(colour=a.colour))}
    sides = []
    for photo, figures in shown.items():
        first, second = names = [_name(figure) for figure in figures[::order]]
        sides.append(_Side(photo, figures, f"a {first} and a {second}", names))
    return sides


def _position(base: _Base, rng: random.Random) -> list[_Side]:
    """The figures swap their places. Both captions name them in one order, at random."""
    a, b, order = base.subject, base.other, rng.choice([1, -1])
    shown = {"base": (a, b), "position": (a._replace(x=b.x, y=b.y), b._replace(x=a.x, y=a.y))}
    sides = []
    for photo, figures in shown.items():
        first, second = figures[::order]
        places = ("left", "right") if first.x < second.x else ("right", "left")
        facts = [
            f"{word} {place}"
            for figure, place in zip((first, second), places, strict=True)
            for word in (figure.colour, figure.shape)
        ]
        caption = f"a {_name(first)} to the {places[0]} of a {_name(second)}"
        sides.append(_Side(photo, figures, caption, facts))
    return sides


def _count(base: _Base, rng: random.Random) -> list[_Side]:
    """Two numbers of the subject, with equal areas, so that the area does not tell the number.

    Neither photo is the base scene: against its one subject, a plural's "s" would be enough.
    """
    counts, sides = rng.sample(list(_NUMBERS), 2), []
    for count in counts:
        radius, figures = 0.14 * (min(counts) / count) ** 0.5, []
        for cell in rng.sample(range(9), count):
            x, y = ((third + 0.5) / 3 + rng.uniform(-0.02, 0.02) for third in divmod(cell, 3))
            figures.append(base.subject._replace(x=x, y=y, radius=radius))
        word = _NUMBERS[count]
        sides.append(_Side(word, tuple(figures), f"{word} {_name(base.subject)}s", [word]))
    return sides


def _size(base: _Base, rng: random.Random) -> list[_Side]:
    """Only the subject changes its size. Swapping the two sizes would test binding again."""
    opposite = "small" if base.size == "large" else "large"
    resized = base.subject._replace(radius=_radius(opposite, rng))
    return [
        _Side(photo, (figure, base.other), f"a {size} {_name(figure)}", [size])
        for photo, figure, size in (("base", base.subject, base.size), ("size", resized, opposite))
    ]


def _negation(base: _Base, rng: random.Random) -> list[_Side]:
    """The photos of `_object`. Both captions have the same words, with "no" first or second."""
    shown, order, sides = _with_spare_shape(base), rng.choice([1, -1]), []
    for (photo, present), absent in zip(shown.items(), reversed(shown.values()), strict=True):
        caption = " and ".join([f"a {_name(present)}", f"no {_name(absent)}"][::order])
        sides.append(_Side(photo, (present, base.other), caption, [present.shape]))
    return sides


def _with_spare_shape(base: _Base) -> dict[str, Figure]:
    return {"base": base.subject, "object": base.subject._replace(shape=base.spare_shape)}


def _radius(size: str, rng: random.Random) -> float:
    return rng.uniform(*_RADII[size])


def _name(figure: Figure) -> str:
    return f"{figure.colour} {figure.shape}"


_SKILLS: dict[str, Callable[[_Base, random.Random], list[_Side]]] = {
    "object": _object,
    "colour": _colour,
    "binding": _binding,
    "position": _position,
    "count": _count,
    "size": _size,
    "negation": _negation,
}
