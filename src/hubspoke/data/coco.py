"""Reads COCO's instances and captions files."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hubspoke.data.photos import coco_key, photo_key
from hubspoke.data.reading import load_json, reading
from hubspoke.data.records import Box, clipped_box

# Label Studio may give a path in its own storage. The export has the file under `images`.
_UPLOADED = re.compile(r"(?:.*/)?upload/\d+/(?=[0-9a-f]{8}-[^/]+$)")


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

    def photo(self, image_id: int) -> str:
        """The photo that another data set means by an image id."""
        known = self.photos_by_id.get(image_id, set())
        if len(known) > 1:
            raise ValueError(f"image id {image_id} stands for {' and '.join(sorted(known))}")
        return next(iter(known)) if known else coco_key(image_id)


def read_coco(instances: Sequence[Path], captions: Sequence[Path]) -> Coco:
    """Joins the files. A photo that two files hold (2014 and 2017) is taken from the first."""
    coco = Coco()
    for path in instances:
        with reading(path, "a COCO instances file"):
            _add_instances(coco, path)
    for path in captions:
        with reading(path, "a COCO captions file"):
            _add_captions(coco, path)
    return coco


def read_boxes(path: Path) -> tuple[dict[int, Box], dict[str, list[Box]]]:
    """An instances file's boxes, by annotation id and by photo."""
    coco = Coco()
    with reading(path, "a COCO instances file"):
        by_id = _add_instances(coco, path)
    return by_id, {photo: scene.boxes for photo, scene in coco.scenes.items()}


def _add_instances(coco: Coco, path: Path) -> dict[int, Box]:
    content = load_json(path)
    names = {}
    for category in content["categories"]:
        names[category["id"]] = name = _plain(category["name"])
        # Roboflow lists the project as a category, often under the name of a real one.
        family = _plain(category.get("supercategory") or "")
        coco.supercategories[name] = coco.supercategories.get(name) or family * (family != "none")
    images: dict[int, tuple[str, tuple[float, float]]] = {}
    scenes = {}
    for image in content["images"]:
        photo = _photo(image)
        _require_one_meaning(image["id"], photo, images.get(image["id"], (photo,))[0])
        images[image["id"]] = photo, (float(image["width"] or 0), float(image["height"] or 0))
        coco.photos_by_id.setdefault(image["id"], set()).add(photo)
        scenes[photo] = Scene()
    by_id = {}
    for annotation in content["annotations"]:
        if annotation["image_id"] not in images or annotation["category_id"] not in names:
            raise ValueError(f"annotation {annotation['id']} has an unlisted image or category")
        photo, size = images[annotation["image_id"]]
        name = names[annotation["category_id"]]
        box = clipped_box(photo, _bounds(annotation), size, name)
        if box is None or float(annotation.get("iscrowd") or 0):
            scenes[photo].uncounted.add(name)
        else:
            scenes[photo].boxes.append(box)
            by_id[annotation["id"]] = box
    coco.scenes = scenes | coco.scenes
    return by_id


def _add_captions(coco: Coco, path: Path) -> None:
    content = load_json(path)
    photos: dict[int, str] = {}
    for image in content["images"]:
        photo = _photo(image)
        _require_one_meaning(image["id"], photo, photos.setdefault(image["id"], photo))
    done = {photo for photo, scene in coco.scenes.items() if scene.captions}
    for annotation in content["annotations"]:
        if annotation["image_id"] not in photos:
            raise ValueError(f"a caption has the unlisted image {annotation['image_id']}")
        photo = photos[annotation["image_id"]]
        if photo not in done and annotation["caption"].strip():
            coco.scenes.setdefault(photo, Scene()).captions.append(annotation["caption"])


def _require_one_meaning(image_id: int, photo: str, earlier: str) -> None:
    if photo != earlier:
        raise ValueError(f"the image id {image_id} is given to both {earlier} and {photo}")


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).lower()


def _photo(image: dict[str, Any]) -> str:
    return _UPLOADED.sub("", photo_key(image["file_name"]))


def _bounds(annotation: dict[str, Any]) -> tuple[float, float, float, float]:
    """x, y, width and height. CVAT gives a turned box as it was before its turn."""
    x, y, width, height = map(float, annotation["bbox"] or (0, 0, 0, 0))
    if turn := math.radians((annotation.get("attributes") or {}).get("rotation") or 0):
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        wide, high = width * cos + height * sin, width * sin + height * cos
        return x + (width - wide) / 2, y + (height - high) / 2, wide, high
    return x, y, width, height
