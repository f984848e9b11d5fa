"""VALSE (Parcalabescu et al. 2022): a caption and a foil that tests one part of language."""

from collections import Counter

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.items import choice, pair_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.values import is_empty

# VALSE's authors keep the captions that at least two of three annotators chose.
_FEWEST_VOTES = 2
_OUTVOTED, _NO_VOTES = "that fewer than two annotators found valid", "with no count of votes"


def _read(file: SetFile) -> Contents:
    pairs, left_out = [], Counter[str]()
    for key, row in file.items_by_key():
        if (votes := _votes(row)) is None or votes < _FEWEST_VOTES:
            left_out[_NO_VOTES if votes is None else _OUTVOTED] += 1
        else:
            texts = [row.caption("caption")], [row.caption("foil")]
            pairs.append(choice(row.photo("image_file"), *texts, id=key))
    warning = (
        f"{file}: {left_out[_NO_VOTES]:,} items have no count of votes in mturk, and were left "
        "out, as VALSE's own rule leaves them."
    )
    warnings = [warning] if left_out[_NO_VOTES] else []
    return Contents(pair_rows(pairs), warnings, left_out=left_out)


def _votes(row: Cells) -> float | None:
    """How many annotators chose the caption. None where that is missing, null or NaN."""
    mturk = row.cells.get("mturk")
    votes = mturk.get("caption") if isinstance(mturk, dict) else None
    if votes is None or is_empty(votes):
        return None
    try:
        return None if is_empty(number := float(votes)) else number
    except (TypeError, ValueError):
        raise row.error(f"mturk gives the caption {votes!r} votes. Write a number.") from None


FORMAT = Format(
    "VALSE",
    lambda file: file.has_items_with("image_file", "foil"),
    _read,
    ("image_file", "caption", "foil", "mturk"),
)
