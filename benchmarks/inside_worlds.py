"""Planted worlds for an audit: small models whose insides are known.

A photo is noise, but for one patch whose colour says which of six things it shows.
"""

import json
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import hubspoke
from benchmarks.worlds import Check

THINGS = "cat", "dog", "cow", "bear", "bird", "horse"
COLOURS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) * 255
PHOTOS, SIDE, LAYERS = 120, 16, 5
PATCH = np.s_[4:8, 8:12]
"""The third region of the second row."""
ON_THE_PATCH, OFF_THE_PATCH = [8, 4, 4, 4], [0, 12, 4, 4]


def photo_of(thing: int, rng: np.random.Generator) -> Image.Image:
    pixels = rng.integers(100, 156, (SIDE, SIDE, 3))
    pixels[PATCH] = COLOURS[thing]
    return Image.fromarray(pixels.astype(np.uint8))


def seen(image: Image.Image) -> np.ndarray:
    """How near the patch is to each thing's colour, which is 1 for its own and 0 for grey."""
    colour = np.asarray(image)[PATCH].mean(axis=(0, 1))
    return np.maximum(1 - np.linalg.norm(COLOURS - colour, axis=1) / 200, 0)


def read(text: str) -> np.ndarray:
    return np.array([thing in text.split() for thing in THINGS], float)


def noise(content: bytes, salt: int) -> np.ndarray:
    return np.random.default_rng([zlib.crc32(content), salt]).normal(size=(LAYERS, len(THINGS)))


class Patch:
    """Reads one patch and one word, and shows only its scores."""

    def score(self, images: list[Image.Image], texts: list[str]) -> list[float]:
        return [float(seen(i) @ read(t)) for i, t in zip(images, texts, strict=True)]


@dataclass
class Layered:
    """Each layer has the text, plus this much of the photo. From `merges_at` it has their match."""

    merges_at: int = LAYERS + 1
    photo: float = 0
    strength: float = 0.6
    """The weight of the match."""
    salt: int = 0
    """Seeds the errors. Models that differ only here are equally good, and err on other items."""

    def layer_vectors(self, images: list[Image.Image], texts: list[str]) -> np.ndarray:
        return np.stack(list(map(self._states, images, texts)))

    def score(self, images: list[Image.Image], texts: list[str]) -> np.ndarray:
        return self.layer_vectors(images, texts)[:, -1].sum(axis=1)

    def _states(self, image: Image.Image, text: str) -> np.ndarray:
        states = read(text) + 0.5 * noise(text.encode(), self.salt)
        if self.photo:
            states += self.photo * (seen(image) + 0.5 * noise(image.tobytes(), self.salt))
        if self.merges_at <= LAYERS:
            states[self.merges_at - 1 :] += self.strength * seen(image) @ read(text)
        return states


@dataclass(frozen=True)
class World:
    model: Callable[[], object]
    checks: tuple[Check, ...]
    baseline: Callable[[], object] = lambda: None
    box: list[int] | None = None
    is_clear: bool = True
    """Whether its photos should be enough for an answer."""


def _check(question: str, *right: str) -> Check:
    return Check(question, "m", right)


WORLDS = {
    "merging at layer 3": World(
        lambda: Layered(merges_at=3),
        (_check("layers", "from layer 3"), _check("transfers", "yes")),
        Layered,
    ),
    "additive, led by vision": World(
        lambda: Layered(photo=3), (_check("layers", "no"), _check("modality", "vision"))
    ),
    "text only": World(
        Layered,
        (_check("modality", "language"), _check("layers", "no"), _check("transfers", "no")),
        Layered,
    ),
    "against its copy": World(
        lambda: Layered(merges_at=3), (_check("transfers", "no"),), lambda: Layered(merges_at=3)
    ),
    "against its equal": World(
        lambda: Layered(merges_at=3),
        (_check("transfers", "no"),),
        lambda: Layered(merges_at=3, salt=1),
    ),
    "merging weakly, against the text alone": World(
        lambda: Layered(merges_at=LAYERS, strength=0.16),
        (_check("layers", "from layer 5", "in no single layer"), _check("transfers", "yes")),
        Layered,
        is_clear=False,
    ),
    "against an unrelated model that is as blind": World(
        Layered, (_check("transfers", "no"),), lambda: Layered(salt=1), is_clear=False
    ),
    "boxed on its patch": World(Patch, (_check("grounding", "yes"),), box=ON_THE_PATCH),
    "boxed off its patch": World(
        Patch, (_check("grounding", "no", "no, worse"),), box=OFF_THE_PATCH
    ),
}


def run_world(world: World, draw: int, folder: Path) -> hubspoke.Run:
    rng, rows = np.random.default_rng(draw), []
    boxes = {"categories": [{"id": n, "name": thing} for n, thing in enumerate(THINGS)]}
    boxes |= {"images": [], "annotations": []}
    for number in range(PHOTOS):
        thing, wrong = rng.choice(len(THINGS), 2, replace=False).tolist()
        photo_of(thing, rng).save(folder / (name := f"{number}.png"))
        caption, foil = (f"a {THINGS[index]} of draw {draw}, {number}" for index in (thing, wrong))
        rows.append({"image": name, "caption": caption, "foil": foil})
        boxes["images"].append({"id": number, "file_name": name, "width": SIDE, "height": SIDE})
        boxes["annotations"].append(
            {"id": number, "image_id": number, "category_id": thing, "bbox": world.box}
        )
    (folder / "boxes.json").write_text(json.dumps(boxes))
    options = {"twin": world.baseline(), "boxes": folder / "boxes.json" if world.box else None}
    # The controls are not judged here, and drawing a report would take most of the time.
    with (
        mock.patch("hubspoke.pipeline.write_report"),
        mock.patch("hubspoke.analyses.shared.scores.controls", return_value=[]),
    ):
        return hubspoke.audit(
            {"m": world.model()}, foils=rows, images=folder, out=folder / "run", **options
        )


def has_no_interaction(draw: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        run = run_world(WORLDS["additive, led by vision"], draw, Path(folder))
    shares = run.results.filter(analysis="layers", metric="interaction")["high"]
    return len(shares) == 2 * LAYERS and shares.max() < 1e-6


def tops_its_maps(draw: int) -> bool:
    rng = np.random.default_rng(draw)
    thing = int(rng.integers(len(THINGS)))
    caption = " ".join(rng.permutation([THINGS[thing], "a", "by", "the", "old", "wall"]))
    found = hubspoke.explain(Patch(), photo_of(thing, rng), caption)
    word, _ = max(found.words, key=lambda weighed: weighed[1])
    return word == THINGS[thing] and np.argmax(found.regions) == 1 * 4 + 2
