"""Draws scenes of coloured shapes and labels them in COCO's format, for the demo."""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from hubspoke.data.derived.figures import COLOURS, SHAPES, draw_figure
from hubspoke.data.derived.nouns import one
from hubspoke.files import atomic, stream, write_text

_CATEGORIES = [f"{colour} {shape}" for shape in SHAPES for colour in COLOURS]
_SIDE = 192
_CELLS = {(0, 0): "top left", (1, 0): "top right", (0, 1): "bottom left", (1, 1): "bottom right"}


class _Figure(NamedTuple):
    category: str
    place: str
    bbox: list[float]


def draw_scenes(folder: Path, count: int, *, seed: int = 0) -> None:
    """Writes `images/`, and `instances.json` and `captions.json` under `annotations/`."""
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    captions: list[dict[str, Any]] = []
    for number in range(count):
        rng = random.Random(stream("scene", seed, number))
        picture, figures = _draw(rng)
        name = f"scene_{number:04d}.png"
        with atomic(folder / "images" / name) as file:
            picture.save(file, "PNG")
        images.append({"id": number, "file_name": name, "width": _SIDE, "height": _SIDE})
        for figure in figures:
            category = _CATEGORIES.index(figure.category)
            boxes.append(
                {"id": len(boxes), "image_id": number, "category_id": category, "bbox": figure.bbox}
            )
        for caption in _captions(figures, rng):
            captions.append({"id": len(captions), "image_id": number, "caption": caption})
    categories = [
        {"id": number, "name": name, "supercategory": "shape"}
        for number, name in enumerate(_CATEGORIES)
    ]
    instances = {"images": images, "annotations": boxes, "categories": categories}
    write_text(folder / "annotations" / "instances.json", json.dumps(instances))
    described = {"images": images, "annotations": captions}
    write_text(folder / "annotations" / "captions.json", json.dumps(described))


def _draw(rng: random.Random) -> tuple[Image.Image, list[_Figure]]:
    picture = Image.new("RGB", (_SIDE, _SIDE), (rng.randint(205, 245),) * 3)
    pen = ImageDraw.Draw(picture)
    figures = []
    for cell in rng.sample(sorted(_CELLS), rng.choice([2, 2, 3])):
        category = rng.choice(_CATEGORIES)
        colour, shape = category.split()
        radius = rng.uniform(0.16, 0.24) * _SIDE
        slack = _SIDE / 4 - radius
        x, y = ((index + 0.5) * _SIDE / 2 + rng.uniform(-slack, slack) for index in cell)
        draw_figure(pen, colour, shape, (x, y), radius)
        bbox = [round(value, 1) for value in (x - radius, y - radius, 2 * radius, 2 * radius)]
        figures.append(_Figure(category, _CELLS[cell], bbox))
    return picture, figures


def _captions(figures: list[_Figure], rng: random.Random) -> list[str]:
    openings = ("There is", "We see", "The picture has")
    return [
        f"{rng.choice(openings)} {one(figure.category)} at the {figure.place}."
        for figure in figures
    ]
