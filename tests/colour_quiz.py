"""Photos of one colour each, questions on them, and planted models that answer those."""

import re

import numpy as np
from PIL import Image

from hubspoke.data.asking import BY_LETTER, LETTERS, options_in

COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200), "white": (200, 200, 200)}
NAMES = list(COLOURS)


def photo(number):
    """Photo n has colour n of four, in a shade of its own."""
    return Image.new("RGB", (8, 8), tuple(c + number // 4 for c in COLOURS[NAMES[number % 4]]))


def colour_of(image):
    pixel = np.array(image.convert("RGB").getpixel((0, 0)))
    return min(COLOURS, key=lambda name: np.abs(pixel - COLOURS[name]).sum())


def choices(count):
    """The right letter is A for one question in two."""
    rows = []
    for n in range(count):
        right, place = NAMES[n % 4], (0, 0, 1, 3, 0, 2, 1, 0)[n // 4 % 8]
        options = [name for name in NAMES if name != right]
        options.insert(place, right)
        row = {"image": photo(n), "question": f"What colour is photo {n}?"}
        rows.append(row | dict(zip("ABCD", options, strict=True)) | {"answer": LETTERS[place]})
    return rows


def open_questions(count):
    return [
        {"image": photo(n), "question": "What colour is it?", "answer": NAMES[n % 4]}
        for n in range(count)
    ]


def yes_no_questions(count):
    return [
        {"image": photo(n), "question": f"Is it {NAMES[(n + k) % 4]}?", "label": 1 - k}
        for n in range(count // 2)
        for k in (0, 1)
    ]


def pairs(count):
    return [
        {"image": photo(n), "caption": NAMES[n % 4], "foil": NAMES[(n + 1 + n // 4 % 3) % 4]}
        for n in range(count)
    ]


def seeing(photos, text):
    """Goes by the last photo, and takes no photo for a red one. Each shade has its own sureness."""
    colour = colour_of(photos[-1]) if photos else "red"
    sure = 0.9 - min(photos[-1].getpixel((0, 0))) % 50 / 250 if photos else 0.6
    if text.endswith(BY_LETTER):
        options = options_in(text)
        right = LETTERS[options.index(colour) if colour in options else 0]
        return dict.fromkeys(LETTERS[: len(options)], (1 - sure) / 4) | {right: sure}
    if "yes or no" in text:
        said, other = ("Yes", "No") if re.search(rf"\b{colour}\b", text) else ("No", "Yes")
        return {said: sure, other: 0.95 - sure}
    return {f"{colour.title()}.": sure}


def always_a(photos, text):
    return {"A": 0.7, "B": 0.1, "C": 0.1, "D": 0.1}


class Scorer:
    def score(self, images, texts):
        return [text.endswith(colour_of(image)) for image, text in zip(images, texts, strict=True)]


def value(run, metric, condition=None, analysis="foil", model="m", **labels):
    rows = run.results.filter(analysis=analysis, model=model, metric=metric, **labels)
    (found,) = rows.filter(rows["condition"].eq_missing(condition))["value"]
    return found


def answer(run, question, model="m", **labels):
    (found,) = run.verdicts.filter(question=question, model=model, **labels).rows(named=True)
    return found["answer"], found["evidence"]
