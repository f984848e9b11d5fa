"""Which skill each set of a published benchmark tests, with a sentence that says how."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Tested(NamedTuple):
    skill: str | None
    """None for a set that mixes several."""
    tests: str


_SUGARCREPE = {
    "replace.obj": ("object", "Tells a caption from one in which an object is replaced"),
    "replace.att": ("attribute", "Tells a caption from one in which an attribute is replaced"),
    "replace.rel": ("relation", "Tells a caption from one in which a relation is replaced"),
    "swap.obj": ("binding", "Tells a caption from one in which two objects change places"),
    "swap.att": ("binding", "Tells a caption from one in which two objects swap attributes"),
    "add.obj": ("object", "Tells a caption from one that adds an absent object"),
    "add.att": ("attribute", "Tells a caption from one that adds a false attribute"),
    "": (None, "Tells a caption from one with a small edit"),
}
_BY_FORMAT: dict[str, dict[str, tuple[str | None, str]]] = {
    "SugarCrepe": _SUGARCREPE,
    "SugarCrepe++": {
        name: (skill, f"{tests}, also when the true one is reworded")
        for name, (skill, tests) in _SUGARCREPE.items()
    },
    "VALSE": {
        "existence": ("negation", 'Tells "there are" from "there are no"'),
        "counting": ("count", "Tells the right number of things from a wrong one"),
        "plurals": ("count", "Tells one thing from several"),
        "relations": ("position", "Tells a caption from one with another spatial preposition"),
        "action.replacement": ("action", "Tells a caption from one with another action"),
        "actant.swap": ("role", "Tells who does something from whom it is done to"),
        "coreference": ("coreference", "Follows a pronoun to the thing in the photo that it means"),
        "foil.it": ("object", "Tells a caption from one in which a noun is replaced"),
        "": (None, "Tells a caption from a foil that changes one part of its language"),
    },
    "FOIL-COCO": {"": ("object", "Tells a caption from one in which a noun is replaced")},
    "POPE": {"": ("object", "Answers whether an object is in the photo")},
    "What'sUp": {
        "one.obj": ("position", "Tells on which side of the photo an object is"),
        "": ("position", "Tells where one object is from another"),
    },
    "ARO": {
        "attribut": ("binding", "Tells a caption from one in which two objects swap attributes"),
        "relation": ("relation", "Tells a relation between two objects from its reverse"),
        "": (None, "Tells a caption from one in which two words change places"),
    },
    "ARO order": {"": ("word order", "Tells a caption from its own words in another order")},
    "CREPE": {
        "atom": (None, "Tells a caption from those with another object, attribute or relation"),
        "swap": ("binding", "Tells a caption from those in which two of its parts are swapped"),
        "negat": ("negation", "Tells a caption from those in which a part is negated"),
        "": (None, "Tells a caption from those with a small edit"),
    },
    "SVO-Probes": {
        "verb$": ("action", "Tells a sentence's photo from one with another action"),
        "subject$": ("object", "Tells a sentence's photo from one with another subject"),
        "object$": ("object", "Tells a sentence's photo from one with another object"),
    },
    "Winoground": {"": (None, "Matches two photos to two captions with the same words")},
    "ColorSwap": {"": ("binding", "Tells which of two objects has which of two colours")},
    "BiVLC": {"": (None, "Matches a caption and its edit to a photo and a generated one")},
    "EqBen": {"": (None, "Matches two nearly equal photos to two nearly equal captions")},
    "MMVP-VLM": {"": (None, "Matches two photos that CLIP confuses to their captions")},
    "NaturalBench": {"": (None, "Answers two questions whose answers differ between two photos")},
    "MMBench": {"": (None, "Picks an option on perception or reasoning, in each of their orders")},
    "MMStar": {"": (None, "Picks an option, on questions that were chosen to need the photo")},
    "MMVP": {"": (None, "Answers one question on each of two photos that CLIP confuses")},
    "MME": {"": (None, "Answers two yes/no questions on each photo")},
    "BLINK": {
        "": (None, "Picks an option on what people see at a glance, often in several photos")
    },
    "CV-Bench": {"": (None, "Picks an option on counts, positions, depths and distances")},
    "ScienceQA": {"": (None, "Picks an option on a school question in science")},
    "VLMEvalKit": {"": (None, "Picks the right option to a question on a photo")},
    "A-OKVQA": {"": (None, "Picks an option that needs both the photo and common knowledge")},
    "a COCO file of boxes": {
        "object$": ("object", "Tells which of two related objects a photo shows"),
        "position$": ("position", "Tells which of two objects is on the left"),
    },
}
"""By the format's title, then by a pattern in the set's name. The empty one is the default."""


def tested_by(title: str | None, names: Sequence[str]) -> Tested:
    """What a set of this format tests. `names` are its own and its folder's, the surest first."""
    known = _BY_FORMAT.get(title or "", {})
    patterns = (p for name in names for p in known if p and re.search(p, name.lower()))
    if found := known.get(next(patterns, "")):
        return Tested(found[0], f"{found[1]}.")
    return Tested(None, "")
