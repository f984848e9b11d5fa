"""The orders in which a question's options are shown, for circular accuracy (Liu et al. 2023)."""

import re
from collections.abc import Sequence

from hubspoke.data.asking import LETTERS

Order = tuple[int, ...]
"""For each letter in turn, the place that its option has in the file."""

_OF_THE_OTHERS = re.compile(
    r"\b(?:none|all|both|neither|any|either)\s+(?:of\s+)?(?:the\s+)?"
    r"(above|below|these|options|choices|answers)\b(?!\s+(?:the|an?)\b)",
    re.IGNORECASE,
)
_AROUND_LETTERS = re.compile(
    r"(?i:\b(?:both|neither|either|only|and|n?or|is|are|correct|right|true|options?)\b)|\W"
)


def rotations(options: Sequence[str]) -> list[Order]:
    """The file's order, and then each turn of the options that may move."""
    free = _movable(options)
    orders = []
    for turn in range(max(len(free), 1)):
        moved = dict(zip(free, free[turn:] + free[:turn], strict=True))
        orders.append(tuple(moved.get(place, place) for place in range(len(options))))
    return orders


def _movable(options: Sequence[str]) -> list[int]:
    """The places of the options whose moving changes the meaning of none.

    "Both A and B" stays, and so do A and B. "None of the above" stays, with all that follow it.
    """
    fixed: set[int] = set()
    for place, option in enumerate(options):
        named = _AROUND_LETTERS.sub(" ", option).split()
        if len(named) > 1 and set(named) <= set(LETTERS[: len(options)]) - {LETTERS[place]}:
            fixed |= {place, *map(LETTERS.index, named)}
        elif found := _OF_THE_OTHERS.search(option):
            is_last_word = found[1].lower() == "above" and place > 0
            fixed |= set(range(place, len(options))) if is_last_word else {place}
    return [place for place in range(len(options)) if place not in fixed]
