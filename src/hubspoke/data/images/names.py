"""The names that annotations give photos, and when two of them mean one photo."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from hubspoke.data.images.label_studio import address_in, without_storage

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif")
COCO_2014_NAME = re.compile(r"COCO_(?:train|val|test)201[45]_(\d{12})\.jpg", re.IGNORECASE)
COCO_2017_NAME = re.compile(r"0{6}\d{6}\.jpg")
COCO_FOLDER = re.compile(r"(train|val|test|unlabeled)201[457]")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_ADDRESS = re.compile(r"(?:https?|s3|gs|azure-blob)://[^?#]+")


def photo_key(name: str) -> str:
    """A name in one spelling, with all its folders.

    Slashes lean forward, accents have one form, since macOS stores them in another, and a file
    of COCO 2014 has its name of 2017.
    """
    name = address_in(name.strip())
    if name.startswith("file://"):
        name = unquote(name.removeprefix("file://"))
    elif (address := _ADDRESS.match(name)) and address[0].lower().endswith(SUFFIXES):
        name = unquote(address[0])
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/"))
    if coco := COCO_2014_NAME.fullmatch(path.name):
        path = path.with_name(coco_key(int(coco[1])))
    return without_storage(path.as_posix())


def coco_key(image_id: int) -> str:
    return f"{image_id:012d}.jpg"


def is_of_coco(path: Path) -> bool:
    """Whether a file is named and placed as COCO's are. Twelve digits alone may be a date."""
    is_of_2017 = COCO_2017_NAME.fullmatch(path.name) and COCO_FOLDER.fullmatch(path.parent.name)
    return bool(is_of_2017 or COCO_2014_NAME.fullmatch(path.name))


def file_name(key: str) -> str:
    return key.rpartition("/")[2]


def portable_name(key: str) -> str:
    """A name to seed a draw with, wherever the data lies: an absolute one loses its folders."""
    return file_name(key) if _ABSOLUTE.match(key) else key


def portable_names(keys: Iterable[str]) -> dict[str, str]:
    """As `portable_name`, but absolute namesakes keep the folders below the one that they share."""
    portable: dict[str, str] = {}
    namesakes: dict[str, list[str]] = {}
    for key in dict.fromkeys(keys):
        if _ABSOLUTE.match(key):
            namesakes.setdefault(file_name(key), []).append(key)
        else:
            portable[key] = key
    for paths in namesakes.values():
        levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
        shared = len(list(itertools.takewhile(lambda folders: len(set(folders)) == 1, levels)))
        portable |= {path: path.split("/", shared)[-1] for path in paths}
    return portable


def endings(key: str) -> list[str]:
    """The name itself, and what is left as each folder is taken off its start."""
    parts = key.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def aligned(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For each name that has one, the `known` name of its photo.

    Two files may give a photo with more folders or fewer. The names are then joined only if
    neither could go with another.
    """
    names = set(names)
    same = {name: name for name in names if name in known}
    free = set(known) - names
    ended_by: dict[str, list[str]] = {}
    for other in free:
        for ending in endings(other):
            ended_by.setdefault(ending, []).append(other)
    fitting = {
        name: [*ended_by.get(name, ()), *free.intersection(endings(name))]
        for name in names - set(same)
    }
    claims = Counter(other for found in fitting.values() for other in found)
    return same | {
        name: found[0]
        for name, found in fitting.items()
        if len(found) == 1 and claims[found[0]] == 1
    }
