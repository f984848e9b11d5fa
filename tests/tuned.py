"""Dual encoders that know the animals of `planted`, but for the items that they must miss."""

import numpy as np

import planted


def numbered(rows):
    """Each caption ends in its item's number."""
    return [
        row | {side: f"{row[side]} {number}" for side in ("caption", "foil")}
        for number, row in enumerate(rows)
    ]


class Towers:
    def __init__(self, wrong=()):
        self.wrong, self.calls = set(wrong), 0

    def encode_images(self, images):
        self.calls += 1
        return np.array([[*image.tobytes()[:6], 50] for image in images], float)

    def encode_texts(self, texts):
        self.calls += 1
        return np.array([self._vector(text.split()) for text in texts], float)

    def _vector(self, words):
        sign = -1 if words[-1].isdigit() and int(words[-1]) in self.wrong else 1
        return [*(sign * (animal in words) for animal in planted.ANIMALS), 0]


class ReadsTheWording(Towers):
    """It ignores the photo, and dislikes a word."""

    def encode_images(self, images):
        return np.ones((len(images), 2))

    def _vector(self, words):
        return [1, -1 if "surely" in words else 1]
