"""VALSE (Parcalabescu et al. 2022): a caption and a foil that tests one part of language."""

from hubspoke.data.photo_names import photo_key
from hubspoke.data.sets.format import Contents, Format
from hubspoke.data.sets.items import choice, pair_rows
from hubspoke.data.sets.source import SetFile

# VALSE's authors keep the captions that at least two of three annotators chose.
_FEWEST_VOTES = 2


def _read(file: SetFile) -> Contents:
    pairs = (
        choice(photo_key(row["image_file"]), [row["caption"]], [row["foil"]], id=key)
        for key, row in file.json.items()
        if row["mturk"]["caption"] >= _FEWEST_VOTES
    )
    return Contents(pair_rows(pairs))


FORMAT = Format(
    "VALSE",
    lambda file: file.has_items_with("image_file", "foil"),
    _read,
    ("image_file", "caption", "foil", "mturk"),
)
