"""Coloured shapes, for the scenes that hubspoke draws."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import PIL
from PIL import Image, ImageDraw

from hubspoke.files import digest

SCENE_SIDE, _SMOOTHING = 224, 2
# Raise it when a scene's pixels change, since models' outputs are cached by its description.
_VERSION = 1
COLOURS = {
    "red": (214, 39, 40),
    "green": (44, 160, 44),
    "blue": (31, 90, 200),
    "yellow": (240, 210, 30),
    "purple": (140, 60, 180),
    "orange": (255, 140, 14),
}
# The corners of each outline, and how far in every second corner lies.
SHAPES = {"circle": (48, 1.0), "square": (4, 1.0), "triangle": (3, 1.0), "star": (10, 0.45)}


def draw_figure(
    pen: ImageDraw.ImageDraw, colour: str, shape: str, centre: tuple[float, float], radius: float
) -> None:
    corners, inner = SHAPES[shape]
    start = math.pi / 4 if shape == "square" else -math.pi / 2
    outline = []
    for corner in range(corners):
        reach = radius * (inner if corner % 2 else 1)
        angle = start + math.tau * corner / corners
        outline.append((centre[0] + reach * math.cos(angle), centre[1] + reach * math.sin(angle)))
    pen.polygon(outline, fill=COLOURS[colour])


class Figure(NamedTuple):
    colour: str
    shape: str
    x: float
    y: float
    radius: float
    """All three are fractions of the photo's side."""


@dataclass(frozen=True)
class Scene:
    """A photo of figures on a grey ground. It is drawn only when it is opened."""

    figures: tuple[Figure, ...]
    ground: int
    """The grey level."""

    @cached_property
    def digest(self) -> str:
        looks = [(COLOURS[figure.colour], SHAPES[figure.shape]) for figure in self.figures]
        return digest("scene", _VERSION, PIL.__version__, self.figures, looks, self.ground)

    def open(self) -> Image.Image:
        side = SCENE_SIDE * _SMOOTHING
        picture = Image.new("RGB", (side, side), (self.ground,) * 3)
        pen = ImageDraw.Draw(picture)
        for colour, shape, x, y, radius in self.figures:
            draw_figure(pen, colour, shape, (x * side, y * side), radius * side)
        return picture.reduce(_SMOOTHING)
