"""The examples of each category whose mean vector stands for it in Table 3."""

import random
from collections.abc import Iterable

from hubspoke.data.coco import Scene
from hubspoke.data.records import Box
from hubspoke.files import stream


def category_examples(
    scenes: Iterable[Scene], *, limit: int, min_pixels: float, seed: int
) -> dict[str, list[Box]]:
    """Up to `limit` boxes of each category, each from a different photo: its largest there."""
    largest: dict[str, dict[str, Box]] = {}
    for scene in scenes:
        for box in sorted(scene.boxes, key=lambda box: box.pixels):
            if box.pixels >= min_pixels:
                largest.setdefault(box.category, {})[box.photo] = box
    examples = {}
    for category, boxes in sorted(largest.items()):
        rng = random.Random(stream("categories", seed, category))
        photos = rng.sample(sorted(boxes), min(limit, len(boxes)))
        examples[category] = [boxes[photo] for photo in photos]
    return examples
