"""What'sUp (Kamath et al. 2023): where one object is, on staged photos and on COCO's and VG's."""

import re
from pathlib import PurePosixPath

from hubspoke.data.images.names import coco_key
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, Format, with_columns
from hubspoke.data.sets.items import choice, choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.in_parts import Quartets
from hubspoke.measures.shapes.ranked import Choice

_NAME = re.compile(r"(.+?)_(left_of|right_of|on|under|in-front_of|behind)_(.+)")


def _read_staged(file: SetFile) -> Contents:
    """Reads the staged photos, whose names tell their objects. The true caption comes first."""
    sets: dict[str, int] = {}
    items, scenes = [], {}
    for row in file.rows:
        photo, (caption, *foils) = row.photo("image_path"), row.captions("caption_options")
        if not foils:
            raise row.error("caption_options must be a list of the true caption and its foils.")
        # The authors' paths start in a folder of their own, which the download does not have.
        photo = photo.removeprefix("data/")
        if not (named := _NAME.fullmatch(PurePosixPath(photo).stem)):
            raise row.error(f"\"{photo}\" is not named OBJECT_RELATION_OBJECT, as What'sUp's are.")
        first, relation, second = named.groups()
        scenes[photo] = f"{first} and {second}"
        part = 2 * sets.setdefault(scenes[photo], len(sets))
        part += relation not in ("left_of", "right_of")
        items.append(choice(photo, [caption], foils, id=row.id(), group=relation, part=part))
    return Contents(choice_rows(items), kind=Quartets, scenes=scenes)


def _is_list_of_triples(file: SetFile) -> bool:
    first = file.json[0] if isinstance(file.json, list) and file.json else None
    is_triple = isinstance(first, list) and len(first) == 3
    return is_triple and str(file.json[0][0]).isdecimal() and isinstance(file.json[0][1], str)


def _read_found(file: SetFile) -> Contents:
    """Reads a set on COCO or Visual Genome. Their ids overlap, so the file's name says which."""
    source = file.path.name.lower().partition("_")[0]
    if source not in ("coco", "vg"):
        raise InputError(
            f"{file} is laid out as What'sUp's sets of COCO and Visual Genome. Start its name with "
            "coco_ or vg_, as theirs do, to say whose photos it means."
        )
    items = []
    for number, triple in enumerate(file.json, 1):
        cells = dict(zip(("id", "caption", "foil"), triple, strict=False))
        row = Cells(f"{file}, item {number}", number, cells, file)
        if len(triple) != len(cells) or not (id_ := row.name("id")).isdecimal():
            raise row.error("it must have a photo's id, a true caption and a foil.")
        photo = coco_key(int(id_)) if source == "coco" else f"{id_}.jpg"
        items.append(choice(photo, [row.caption("caption")], [row.caption("foil")], id=row.id()))
    return Contents(choice_rows(items), kind=Choice)


STAGED = with_columns("What'sUp", "image_path caption_options", _read_staged)
FOUND = Format("What'sUp", _is_list_of_triples, _read_found)
