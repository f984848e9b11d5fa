"""Planted worlds: small studies, on made-up vectors, whose right verdicts are known.

A photo shows one of six things, and its vector is that thing's code plus noise. So is the vector of
a true caption, and a foil has another thing's code. Only photo and text together tell a foil,
unless the world gives foils a cue in their text.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl
from PIL import Image

import hubspoke
from hubspoke.spokes.precomputed import save_vectors

PHOTOS, THINGS, DIMS = 1000, 6, 16
STUDY = """
seeds = [0, 1, 2, 3, 4]
[data]
images = {photos}
test_share = 0.5
validation_share = 0.3
[data.foil]
table = "foils.csv"
[data.vqa]
questions = "questions.json"
annotations = "answers.json"
[spokes]
vision = "vectors:photos.npy"
language = "vectors:texts.npy"
[training]
learning_rate = 0.01
batch_size = 256
patience = 4
min_patience_steps = 0
plateau_steps = 0
max_epochs = 40
head_width = 16
[analysis]
curve_epochs = 1
emap_references = 16
[hubs.paper]
width = 32
scaling = "standardise"
tasks = []
twin = false
"""
FUSIONS = '''
import torch

class TextOnly(torch.nn.Module):
    def __init__(self, vision_dim, language_dim, width):
        super().__init__()
        self.read = torch.nn.Linear(language_dim, width)

    def forward(self, vision, language):
        return torch.tanh(self.read(language))

class OnlyScales(torch.nn.Module):
    """Its weights stay random. All that training does is multiply the text's by 7."""

    def __init__(self, vision_dim, language_dim, width):
        super().__init__()
        self.register_buffer("see", torch.randn(vision_dim, width) * 0.1 / vision_dim**0.5)
        self.register_buffer("read", torch.randn(language_dim, width) * 0.02 / language_dim**0.5)
        self.register_buffer("gain", torch.ones(()))

    def forward(self, vision, language):
        if self.training:
            self.gain.fill_(7)
        return torch.tanh(vision @ self.see + self.gain * language @ self.read)
'''


class Check(NamedTuple):
    """A verdict whose right answer is known. Any other but "cannot tell" is wrong."""

    question: str
    model: str
    right: tuple[str, ...]


@dataclass(frozen=True)
class World:
    settings: Mapping[str, object]
    checks: tuple[Check, ...]
    cue: float = 0
    """How far a foil's text vector is shifted."""
    vision_scale: float = 1
    vision_mean: float = 0


_YES, _NO, _NO_GAIN = ("yes",), ("no",), ("no", "no, worse")
WORLDS = {
    "additive": World(
        {"hubs.paper.fusion": "additive"},
        (
            Check("merges", "fully_foil", _NO),
            Check("merges", "random", _NO),
            Check("benefits", "fully_foil", _NO_GAIN),
        ),
        cue=1,
    ),
    "merging": World(
        {"hubs.paper.fusion": "product"},
        (Check("merges", "fully_foil", _YES), Check("benefits", "fully_foil", _YES)),
        cue=0.5,
    ),
    "text only": World(
        {"hubs.paper.fusion": "fusions.py:TextOnly"},
        (
            Check("merges", "fully_foil", _NO),
            Check("benefits", "fully_foil", _NO_GAIN),
            Check("modality", "fully_foil", ("language",)),
        ),
        cue=1,
    ),
    "stalled": World(
        {"hubs.paper.scaling": "none", "hubs.paper.learning_rate": 1e-4},
        (Check("merges", "fully_foil", ("did not train",)),),
        vision_mean=3,
    ),
    "scaled but unlearned": World(
        {
            "hubs.paper.fusion": "fusions.py:OnlyScales",
            "hubs.paper.tasks": ["vqa"],
            "hubs.paper.width": 64,
            "hubs.paper.loss": "infonce",
        },
        (Check("transfers", "vqa", _NO_GAIN),),
        cue=1,
    ),
    "truly transferring": World(
        {"hubs.paper.fusion": "product", "hubs.paper.tasks": ["matching"]},
        (Check("transfers", "matching", _YES),),
    ),
    "symmetric": World(
        {"hubs.paper.fusion": "product"},
        (Check("modality", "fully_foil", ("neither",)), Check("modality", "random", ("neither",))),
    ),
    "symmetric but for scale": World(
        {"hubs.paper.scaling": "none", "hubs.paper.fusion": "gated"},
        (Check("modality", "random", ("depends on scale",)),),
        vision_scale=3,
    ),
    "led by vision": World({"hubs.paper.tasks": ["vqa"]}, (Check("modality", "vqa", ("vision",)),)),
}


def write_photos(folder: Path) -> Path:
    """Files that only need to differ, since the vectors are made up. All draws can share them."""
    folder.mkdir(parents=True)
    for number in range(PHOTOS):
        Image.new("RGB", (1, 1), (*divmod(number, 256), 0)).save(folder / _photo(number), "PNG")
    return folder


def run_world(world: World, draw: int, photos: Path, folder: Path) -> hubspoke.Run:
    """The whole study, less the drawing of its report."""
    folder.mkdir(parents=True)
    _write_data(world, np.random.default_rng(draw), folder)
    (folder / "fusions.py").write_text(FUSIONS)
    (folder / "study.toml").write_text(STUDY.format(photos=json.dumps(str(photos))))
    settings = {**world.settings, "seeds": [5 * draw + n for n in range(5)], "data.seed": draw}
    with mock.patch("hubspoke.pipeline.write_report"):
        return hubspoke.run(
            folder / "study.toml", out=folder / "run", settings=settings, device="cpu"
        )


def answer_to(check: Check, run: hubspoke.Run) -> str:
    return run.verdicts.filter(question=check.question, model=check.model)["answer"].item()


def _photo(number: int) -> str:
    return f"{number:012d}.jpg"


def _write_data(world: World, rng: np.random.Generator, folder: Path) -> None:
    def vectors(things: np.ndarray) -> np.ndarray:
        return 3 * np.eye(THINGS, DIMS)[things] + rng.normal(size=(len(things), DIMS))

    shown = rng.integers(THINGS, size=PHOTOS)
    of_pair = np.repeat(np.arange(PHOTOS), 2)
    wrong = (shown[of_pair] + rng.integers(1, THINGS, len(of_pair))) % THINGS
    true, foils = vectors(shown[of_pair]), vectors(wrong)
    foils[:, -1] += world.cue
    # Numbers of one length, in random order, so that no blind rule can tell them apart.
    names = [f"text {number:05d}" for number in rng.permutation(2 * len(of_pair))]
    table = {"image": list(map(_photo, of_pair)), "caption": names[::2], "foil": names[1::2]}
    pl.DataFrame(table).write_csv(folder / "foils.csv")

    # The answer to a question is the thing in its photo, whatever the question says.
    questions = [f"question {number}" for number in range(PHOTOS)]
    answers = [f"thing {thing}" for thing in range(THINGS)]
    asked = [
        {"question_id": n, "image_id": n, "question": text} for n, text in enumerate(questions)
    ]
    given = [{"question_id": n, "multiple_choice_answer": answers[t]} for n, t in enumerate(shown)]
    (folder / "questions.json").write_text(json.dumps({"questions": asked}))
    (folder / "answers.json").write_text(json.dumps({"annotations": given}))

    texts = true, foils, vectors(rng.integers(THINGS, size=PHOTOS)), np.eye(THINGS, DIMS)
    text_names = [*table["caption"], *table["foil"], *questions, *answers]
    save_vectors(folder / "texts.npy", np.vstack(texts, dtype=np.float32), text_names)
    images = (world.vision_scale * vectors(shown) + world.vision_mean).astype(np.float32)
    save_vectors(folder / "photos.npy", images, list(map(_photo, range(PHOTOS))))
