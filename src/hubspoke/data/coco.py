"""Reads COCO's instances and captions files."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hubspoke.data.captions import new_captions, usable_captions
from hubspoke.data.derived.nouns import overlapping_names
from hubspoke.data.images.coco_folders import subset_prefix
from hubspoke.data.images.names import aligned, coco_key, photo_key
from hubspoke.data.reading import by_unique, load_json, reading
from hubspoke.data.records import Box, clipped_box
from hubspoke.errors import InputError


@dataclass
class Scene:
    """What is annotated in one photo."""

    boxes: list[Box] = field(default_factory=list)
    uncounted: set[str] = field(default_factory=set)
    """Categories that are also present as a crowd or as a box of no size."""
    captions: list[str] = field(default_factory=list)

    @property
    def categories(self) -> set[str]:
        return {box.category for box in self.boxes} | self.uncounted


@dataclass
class Coco:
    """The scenes of one or more files, by photo."""

    scenes: dict[str, Scene] = field(default_factory=dict)
    supercategories: dict[str, str] = field(default_factory=dict)
    """For each category. Empty where the file gives none."""
    photos_by_id: dict[int, set[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def may_be_true(self, categories: Set[str]) -> set[str]:
        """These categories, and those that overlap with one, as "mug" does with "red-mug"."""
        return set(categories).union(*(self._overlapping[name] for name in categories))

    @cached_property
    def _overlapping(self) -> dict[str, set[str]]:
        return overlapping_names(self.supercategories)

    def photo(self, image_id: int) -> str:
        """The photo that another data set means by an image id."""
        known = self.photos_by_id.get(image_id, set())
        if len(known) > 1:
            raise ValueError(f"image id {image_id} stands for {' and '.join(sorted(known))}")
        return next(iter(known)) if known else coco_key(image_id)


def read_coco(instances: Sequence[Path], captions: Sequence[Path]) -> Coco:
    """Joins the files. A photo gets the captions of all of them, and each of those only once."""
    coco = Coco()
    for path in instances:
        with reading(path, "a COCO instances file"):
            _add_instances(coco, path, instances)
    for path in captions:
        with reading(path, "a COCO captions file"):
            _add_captions(coco, path, captions)
    return coco


def read_boxes(path: Path) -> tuple[dict[int, Box], dict[str, list[Box]]]:
    """An instances file's boxes, by annotation id and by photo."""
    coco = Coco()
    with reading(path, "a COCO instances file"):
        by_id = by_unique("annotation id", _add_instances(coco, path, []))
    return by_id, {photo: scene.boxes for photo, scene in coco.scenes.items()}


def _add_instances(coco: Coco, path: Path, listed: Sequence[Path]) -> list[tuple[int, Box]]:
    """Gives each box with its annotation's id."""
    content = load_json(path)
    names = by_unique("category id", ((c["id"], _plain(c["name"])) for c in content["categories"]))
    if not all(names.values()):
        raise ValueError("a category has no name")
    for category in content["categories"]:
        # Roboflow lists the project as a category, often under the name of a real one.
        name, family = names[category["id"]], _plain(category.get("supercategory") or "")
        if not coco.supercategories.get(name):
            coco.supercategories[name] = "" if family == "none" else family
    photos = _photos_by_id(content, path, listed)
    sizes = {i["id"]: (float(i["width"] or 0), float(i["height"] or 0)) for i in content["images"]}
    scenes = {number: Scene() for number in photos}
    boxes = []
    for annotation in content["annotations"]:
        number = annotation["image_id"]
        if number not in photos or annotation["category_id"] not in names:
            raise ValueError(f"annotation {annotation['id']} has an unlisted image or category")
        name = names[annotation["category_id"]]
        box = clipped_box(photos[number], _bounds(annotation), sizes[number], name)
        if box is None or float(annotation.get("iscrowd") or 0):
            scenes[number].uncounted.add(name)
        else:
            scenes[number].boxes.append(box)
            boxes.append((annotation["id"], box))
    for number, scene in scenes.items():
        coco.photos_by_id.setdefault(number, set()).add(photo := photos[number])
        if not (earlier := coco.scenes.get(photo, scene)).categories or earlier is scene:
            coco.scenes[photo] = scene
        elif scene.categories and _outline(scene) != _outline(earlier):
            raise InputError(
                f'{path}: "{photo}" is listed a second time, with other boxes. If these are two '
                "photos, name each with its folder. If they are one, merge its annotations."
            )
    return boxes


def _outline(scene: Scene) -> list[tuple[str, list[float]]]:
    """A scene's boxes, to a hundredth of the photo."""
    return sorted((box.category, [round(edge, 2) for edge in box.edges]) for box in scene.boxes)


def _add_captions(coco: Coco, path: Path, listed: Sequence[Path]) -> None:
    content = load_json(path)
    photos = _photos_by_id(content, path, listed)
    known = aligned(photos.values(), coco.scenes)
    by_photo: dict[str, list[object]] = {}
    for annotation in content["annotations"]:
        if annotation["image_id"] not in photos:
            raise ValueError(f"a caption has the unlisted image {annotation['image_id']}")
        photo = photos[annotation["image_id"]]
        by_photo.setdefault(known.get(photo, photo), []).append(annotation["caption"])
    usable, warnings = usable_captions(by_photo, path)
    coco.warnings += warnings
    for photo, captions in usable.items():
        scene = coco.scenes.setdefault(photo, Scene())
        scene.captions += new_captions(captions, scene.captions)


def _photos_by_id(content: Any, path: Path, listed: Sequence[Path]) -> dict[int, str]:
    photos = by_unique(
        "image id", ((i["id"], photo_key(i["file_name"])) for i in content["images"])
    )
    prefix = subset_prefix(path, photos.values(), listed)
    return {number: prefix + photo for number, photo in photos.items()}


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).lower()


def _bounds(annotation: dict[str, Any]) -> tuple[float, float, float, float]:
    """x, y, width and height. CVAT gives a turned box as it was before its turn."""
    x, y, width, height = map(float, annotation["bbox"] or (0, 0, 0, 0))
    if turn := math.radians((annotation.get("attributes") or {}).get("rotation") or 0):
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        wide, high = width * cos + height * sin, width * sin + height * cos
        return x + (width - wide) / 2, y + (height - high) / 2, wide, high
    return x, y, width, height
