"""Two-by-two groups on real photos, derived from a COCO file of boxes."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Mapping

from hubspoke.data.coco import Coco, Scene, read_coco
from hubspoke.data.derived.nouns import one
from hubspoke.data.images.photo import MIRRORED
from hubspoke.data.records import Box
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.items import Item, grid, grid_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.shapes.grid import CELLS, Grid

_MOST_GROUPS = 500
# The share of a photo that an object must fill, to be plain to see at a model's resolution.
_PROMINENT, _VISIBLE = 0.05, 0.02
_WARNING = (
    "The sets derived from {} are made by rule from its boxes. An object that has no box counts as "
    "absent, so some of their foils may be true."
)


def _recognises(file: SetFile) -> bool:
    rows = file.json.get("annotations") if isinstance(file.json, dict) else None
    return isinstance(rows, list) and bool(rows) and "bbox" in rows[0] and "images" in file.json


def _read(file: SetFile) -> dict[str, Contents]:
    coco = read_coco([file.path], [])
    aspects = {box.photo: box.photo_aspect for scene in coco.scenes.values() for box in scene.boxes}
    sets, warnings = {}, [_WARNING.format(file.path.name)]
    for name, derive in (("object", _objects), ("position", _positions)):
        rng = random.Random(stream("derived groups", name))
        scenes = {p: coco.scenes[p] for p in rng.sample(sorted(coco.scenes), len(coco.scenes))}
        if items := list(itertools.islice(derive(coco, scenes, rng), _MOST_GROUPS)):
            sets[name] = Contents(grid_rows(items), warnings, kind=Grid, aspects=aspects)
        else:
            warnings.append(f"The boxes of {file.path.name} give no group for derived/{name}.")
    if not sets:
        raise InputError(
            f"No group can be derived from {file}. That takes two photos with large objects of "
            "different categories, or one with two objects side by side."
        )
    return sets


def _objects(coco: Coco, scenes: Mapping[str, Scene], rng: random.Random) -> Iterator[Item]:
    """Two photos that each show an object which the other lacks. Each photo is used once.

    The objects are of one supercategory, unless no supercategory has two categories.
    """
    families = coco.supercategories
    if len(set(families.values())) == len(families):
        families = dict.fromkeys(families, "")
    sizes = Counter(families.values())
    waiting: dict[str, list[tuple[str, str]]] = {}
    for photo, scene in scenes.items():
        large = {box.category for box in scene.boxes if box.area >= _PROMINENT}
        if not (shown := sorted(name for name in large if sizes[families[name]] > 1)):
            continue
        rng.shuffle(shown)
        present = coco.may_be_true(scene.categories)
        partners = (
            (name, partner, other)
            for name in shown
            for partner, other in waiting.get(families[name], ())
            if other not in present and name not in coco.may_be_true(scenes[partner].categories)
        )
        if found := next(partners, None):
            name, partner, other = found
            waiting[families[name]].remove((partner, other))
            yield grid(
                [partner, photo], [f"a photo of {one(n)}" for n in (other, name)], id=partner
            )
        else:
            waiting.setdefault(families[shown[0]], []).append((photo, shown[0]))


def _positions(coco: Coco, scenes: Mapping[str, Scene], rng: random.Random) -> Iterator[Item]:
    """A photo with one object wholly to the left of another, and its mirror image."""
    for photo, scene in scenes.items():
        boxes = _only_of_their_kind(scene)
        if apart := [(a, b) for a, b in itertools.permutations(boxes, 2) if a.right <= b.left]:
            left, right = (one(box.category) for box in rng.choice(apart))
            first, second, sides = rng.choice(
                [(left, right, ("left", "right")), (right, left, ("right", "left"))]
            )
            captions = [f"{first} to the {side} of {second}" for side in sides]
            rows = zip(grid([photo, photo], captions, id=photo), CELLS, strict=True)
            yield [row._replace(view=MIRRORED if mirror else None) for row, (mirror, _) in rows]


def _only_of_their_kind(scene: Scene) -> list[Box]:
    names = [box.category for box in scene.boxes] + list(scene.uncounted)
    return [box for box in scene.boxes if names.count(box.category) == 1 and box.area >= _VISIBLE]


FORMAT = Format("a COCO file of boxes", _recognises, _read, stem="derived")
