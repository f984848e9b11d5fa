"""English for category names: plurals, articles, and finding a name in a sentence."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

_IRREGULAR = {
    "person": "people",
    "man": "men",
    "woman": "women",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "knife": "knives",
    "leaf": "leaves",
    "shelf": "shelves",
    "wolf": "wolves",
    "calf": "calves",
    "potato": "potatoes",
    "tomato": "tomatoes",
}
_INVARIANT = {"sheep", "deer", "fish", "moose", "aircraft"}
_MASS = {"broccoli", "bread", "rice", "grass", "water", "luggage", "furniture", "lettuce"}

# What captions call COCO's categories. A foil must not name what a caption says is there.
_SYNONYMS = {
    "airplane": ("plane", "jet", "aircraft", "airliner"),
    "backpack": ("bag",),
    "baseball bat": ("bat",),
    "baseball glove": ("glove", "mitt"),
    "bicycle": ("bike",),
    "boat": ("ship",),
    "cake": ("cupcake",),
    "car": ("van", "taxi", "suv"),
    "cat": ("kitten",),
    "cell phone": ("phone", "cellphone", "smartphone"),
    "couch": ("sofa",),
    "cow": ("cattle", "bull", "calf"),
    "cup": ("mug",),
    "dining table": ("table",),
    "dog": ("puppy",),
    "donut": ("doughnut",),
    "handbag": ("purse", "bag"),
    "hot dog": ("hotdog",),
    "laptop": ("computer",),
    "motorcycle": ("motorbike", "bike", "scooter"),
    "oven": ("stove",),
    "potted plant": ("plant",),
    "refrigerator": ("fridge",),
    "sheep": ("lamb",),
    "skis": ("ski",),
    "sports ball": ("ball",),
    "suitcase": ("luggage", "bag"),
    "tennis racket": ("racket", "racquet"),
    "tv": ("television", "monitor"),
    "wine glass": ("glass",),
}
_NO_KINDS = {"hot dog", "teddy bear"}
_ONE = {"a", "an", "one", "another", "each", "every", "single", "this", "that"}
_MANY = {"two", "three", "four", "five", "six", "some", "several", "many", "few", "of", "these"}


def is_plural_only(name: str) -> bool:
    """Whether the noun has no singular, as "skis" and "scissors" have none."""
    return (name.endswith("s") and not name.endswith(("ss", "us", "is"))) or name == "skis"


def is_countable(name: str) -> bool:
    """Whether "a" or "an" can stand before it."""
    return not is_plural_only(name) and name.split()[-1] not in _MASS


def plural(name: str) -> str:
    start, space, last = name.rpartition(" ")
    if last in _INVARIANT or not is_countable(name):
        return name
    if last in _IRREGULAR:
        return start + space + _IRREGULAR[last]
    if re.search(r"[^aeiou]y$", name):
        return name[:-1] + "ies"
    return name + ("es" if name.endswith(("s", "x", "z", "ch", "sh")) else "s")


def article(name: str) -> str:
    vowel_sound = re.match(r"(?!uni|use|ute|eu|one\b)[aeiou]|hour", name)
    return "an" if vowel_sound else "a"


def one(name: str) -> str:
    """ "a dog", "an apple", "some broccoli", "a pair of skis"."""
    if is_plural_only(name):
        return f"a pair of {name}"
    return f"{article(name)} {name}" if is_countable(name) else f"some {name}"


def overlapping_names(supercategories: Mapping[str, str]) -> dict[str, set[str]]:
    """For each category, the others whose name may be true of its objects, or the other way round.

    A "red-mug" is a "mug" and one of "mugs", and a "dog" is an "animal" if that is its family.
    """
    words = {name: _last_words(name) for name in supercategories}
    found: dict[str, set[str]] = {name: set() for name in words}
    for name, other in itertools.permutations(words, 2):
        is_kind = words[name][-len(words[other]) :] == words[other] and name not in _NO_KINDS
        # Roboflow makes the project's name the family of all, and it may be a category's too.
        if is_kind or supercategories[name] == other != supercategories[other]:
            found[name].add(other)
            found[other].add(name)
    return found


def _last_words(name: str) -> list[str]:
    """Its words, with the last in the plural, so that "mug" and "mugs" are one."""
    *start, last = re.findall(r"[^\W_]+", name) or [name]
    return [*start, plural(last)]


class Mention(NamedTuple):
    """Where a sentence names a category."""

    category: str
    start: int
    end: int
    plural: bool | None
    """None where the sentence does not show the number, as in "the sheep"."""


class Vocabulary:
    """Finds category names in sentences. The longest name wins, so a hot dog is no dog."""

    def __init__(self, categories: Iterable[str]) -> None:
        names = sorted(categories)
        self._forms = {plural(name): name for name in names} | {name: name for name in names}
        self._pattern = _any_of(self._forms)
        self._hints: dict[str, set[str]] = {}
        for name in names:
            for word in (name, *_SYNONYMS.get(name, ())):
                for form in (word, plural(word)):
                    self._hints.setdefault(form, set()).add(name)
        self._hint_pattern = _any_of(self._hints)

    def mentions(self, sentence: str) -> Iterator[Mention]:
        for found in self._pattern.finditer(sentence):
            form = _form(found)
            category = self._forms[form]
            many = _number(category, form, sentence[: found.start()])
            yield Mention(category, found.start(), found.end(), many)

    def hinted(self, sentence: str) -> set[str]:
        """The categories that the sentence names, or may mean by another word."""
        found = self._hint_pattern.finditer(sentence)
        return {name for match in found for name in self._hints[_form(match)]}


def _any_of(forms: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(forms, key=len, reverse=True)
    spaced = (r"\s+".join(map(re.escape, form.split())) for form in longest_first)
    return re.compile(rf"(?<![\w-])(?:{'|'.join(spaced)})(?![\w-])", re.IGNORECASE)


def _form(found: re.Match[str]) -> str:
    return " ".join(found[0].lower().split())


def _number(category: str, form: str, before: str) -> bool | None:
    if is_plural_only(category) or form != category:
        return True
    if plural(category) != category:
        return False
    for word in reversed(before.lower().split()[-3:]):
        if word in _ONE | _MANY:
            return word in _MANY
    return None
