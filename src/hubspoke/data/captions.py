"""Sifts and compares captions, and makes them uniform so that their form gives no label away."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hubspoke.data.sets.values import fault_of, is_empty_caption, is_error, listed
from hubspoke.errors import InputError


def normalise(caption: str) -> str:
    """Lower case, single spaces, no space before punctuation and none at the end."""
    text = " ".join(caption.lower().split())
    text = re.sub(r" (?=[,.;:!?]|'s\b)", "", text)
    text = re.sub(r"([,;])(?=[^\W\d])", r"\1 ", text)
    return text.rstrip(",.;:!? ") or text


def usable_captions(
    by_photo: Mapping[str, Sequence[object]], path: Path
) -> tuple[dict[str, list[str]], list[str]]:
    """The texts in a file's cells, by photo, and a warning that counts the cells that have none."""
    usable: dict[str, list[str]] = {}
    lost = []
    for photo, cells in by_photo.items():
        for text in (text for cell in cells for text in listed(cell) or [cell]):
            if is_empty_caption(text) or is_error(text) or listed(text) == []:
                lost.append(photo)
            elif fault := fault_of(text):
                raise InputError(f'{path}: a caption of "{photo}" {fault}')
            else:
                usable.setdefault(photo, []).append(str(text))
    if not lost:
        return usable, []
    total = len(lost) + sum(map(len, usable.values()))
    return usable, [
        f'{path.name}: {len(lost):,} of its {total:,} captions, such as one of "{lost[0]}", are '
        "empty or a spreadsheet's error, and were left out."
    ]


def new_captions(captions: Iterable[str], earlier: Iterable[str]) -> list[str]:
    """Those of a photo's captions that no earlier file gave it, as COCO's editions do."""
    known = set(map(normalise, earlier))
    return [caption for caption in captions if not known or normalise(caption) not in known]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def foiled_word(caption: str, foil: str) -> str | None:
    """The one word of the foil that the caption lacks, if there is exactly one."""
    new = set(words(foil)) - set(words(caption)) - {"a", "an"}
    return new.pop() if len(new) == 1 else None
