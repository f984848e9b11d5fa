"""Coloured shapes, for the scenes that hubspoke draws."""

import math

from PIL import ImageDraw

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
