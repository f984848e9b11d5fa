"""A scorer that reads drawn scenes from their pixels alone."""

import re

import numpy as np
from scipy import ndimage

from hubspoke.data.derived.figures import COLOURS

NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5}


def figures(image):
    """The colour, shape, centre and width of each figure, told from the pixels alone."""
    pixels, found = np.asarray(image.convert("RGBA")).view("<u4")[..., 0], []
    for colour, channels in COLOURS.items():
        mask = pixels == int.from_bytes([*channels, 255], "little")
        if not mask.any():
            continue
        blobs, _ = ndimage.label(mask, np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(blobs), 1):
            blob = blobs[rows, columns] == number
            if blob.sum() < 20:
                continue
            shape = "square" if blob.mean() > 0.9 else "circle" if blob.mean() > 0.7 else "star"
            if shape == "star" and blob[-2].mean() > 0.6:
                shape = "triangle"
            centre = columns.start + columns.stop, rows.start + rows.stop
            found.append((f"{colour} {shape}", *centre, blob.shape[1] / image.width))
    return found


class Reader:
    """Checks each word of a caption against the pixels."""

    def __init__(self):
        self._seen = {}

    def score(self, images, texts):
        pairs = zip(map(self._figures, images), texts, strict=True)
        return [self._is_true(shown, text) for shown, text in pairs]

    def _figures(self, image):
        if (pixels := image.tobytes()) not in self._seen:
            self._seen[pixels] = figures(image)
        return self._seen[pixels]

    def _is_true(self, shown, text):
        names = re.findall(rf"(?:{'|'.join(COLOURS)}) (?:circle|square|triangle|star)", text)
        places = {name: (x, y) for name, x, y, _ in shown}
        if absent := re.search(r"no (\w+ \w+)", text):
            return set(names) & set(places) == set(names) - {absent[1]}
        if not set(names) <= set(places):
            return False
        if text.split()[0] in NUMBERS:
            return NUMBERS[text.split()[0]] == len(shown)
        if size := re.search("large|small", text):
            (width,) = [width for name, _, _, width in shown if name == names[0]]
            return width > 0.28 if size[0] == "large" else width < 0.2
        offset = places[names[0]][0] - places[names[-1]][0]
        tests = {"left": offset < 0, "right": offset > 0}
        return all(holds for word, holds in tests.items() if word in text.split())
