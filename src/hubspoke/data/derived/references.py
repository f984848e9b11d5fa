"""Expressions and yes/no dialogues that single out one box, as in ReferIt and GuessWhat?!."""

import random
from collections.abc import Callable, Iterator, Sequence

from hubspoke.data.derived.nouns import one
from hubspoke.data.records import Box, RetrievalItem
from hubspoke.data.tasks.guesswhat import dialogue_text

_MAX_CANDIDATES = 20
_MAX_TURNS = 8
# A box is "the leftmost" or "the largest" only by a lead that a person would see.
_LEAD, _LARGER = 0.05, 1.3

_Test = Callable[[Box], bool]
_PLACES: dict[str, _Test] = {
    "Is it in the left half?": lambda box: box.x < 1 / 2,
    "Is it in the top half?": lambda box: box.y < 1 / 2,
    "Is it near the left edge?": lambda box: box.x < 1 / 4,
    "Is it near the right edge?": lambda box: box.x > 3 / 4,
    "Is it near the top?": lambda box: box.y < 1 / 4,
    "Is it near the bottom?": lambda box: box.y > 3 / 4,
    "Is it large?": lambda box: box.area > 0.1,
    "Is it tiny?": lambda box: box.area < 0.01,
}


def candidate_boxes(boxes: Sequence[Box], min_pixels: float) -> tuple[Box, ...]:
    """The boxes large enough to be seen, if they make a choice of 2 to 20."""
    large = tuple(dict.fromkeys(box for box in boxes if box.pixels >= min_pixels))
    return large if 2 <= len(large) <= _MAX_CANDIDATES else ()


def derive_expressions(boxes: tuple[Box, ...], rng: random.Random) -> list[RetrievalItem]:
    """A referring expression for each box, where one is true of that box and of no other."""
    return [
        RetrievalItem(target.photo, rng.choice(fitting), boxes, answer)
        for answer, target in enumerate(boxes)
        if (fitting := list(_expressions(target, boxes)))
    ]


def _expressions(target: Box, boxes: Sequence[Box]) -> Iterator[str]:
    name = target.category
    rivals = [box for box in boxes if box.category == name and box != target]
    if not rivals:
        yield f"the {name}"
        return
    leads = {
        f"the {name} on the left": [box.x - target.x > _LEAD for box in rivals],
        f"the {name} on the right": [target.x - box.x > _LEAD for box in rivals],
        f"the {name} at the top": [box.y - target.y > _LEAD for box in rivals],
        f"the {name} at the bottom": [target.y - box.y > _LEAD for box in rivals],
        f"the largest {name}": [target.area > _LARGER * box.area for box in rivals],
        f"the smallest {name}": [box.area > _LARGER * target.area for box in rivals],
    }
    yield from (text for text, beats in leads.items() if all(beats))


def derive_dialogues(
    boxes: tuple[Box, ...], supercategories: dict[str, str], rng: random.Random
) -> list[RetrievalItem]:
    """A dialogue for each box that truthful answers to a few questions can leave alone."""
    kinds = sorted({box.category for box in boxes})
    families = sorted({supercategories[kind] for kind in kinds} - {"", *kinds})

    def among(names: list[str]) -> _Test:
        return lambda box: box.category in names

    what = {f"Is it {one(kind)}?": among([kind]) for kind in kinds}
    for family in families:
        members = [kind for kind in kinds if supercategories[kind] == family]
        what[f"Is it some kind of {family} thing?"] = among(members)
    return [
        RetrievalItem(target.photo, dialogue_text(turns), boxes, answer)
        for answer, target in enumerate(boxes)
        if (turns := _play(target, boxes, what, rng))
    ]


def _play(
    target: Box, boxes: Sequence[Box], what: dict[str, _Test], rng: random.Random
) -> list[tuple[str, str]]:
    """A dialogue on what the target is and then where. Each question rules out a candidate."""
    left = list(boxes)
    turns: list[tuple[str, str]] = []
    for tests in (what, _PLACES):
        while useful := [text for text, test in tests.items() if len(set(map(test, left))) == 2]:
            question = rng.choice(useful)
            truth = tests[question](target)
            turns.append((question, "Yes" if truth else "No"))
            left = [box for box in left if tests[question](box) == truth]
    return turns if len(left) == 1 and len(turns) <= _MAX_TURNS else []
