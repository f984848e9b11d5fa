"""VALSE (Parcalabescu et al. 2022): a caption and a foil that tests one part of language."""

from hubspoke.data.records import foil_set, paired
from hubspoke.data.sets.format import Contents, Format, SetFile, caption_and_foil

# VALSE's authors keep the captions that at least two of three annotators chose.
_FEWEST_VOTES = 2


def _read(file: SetFile) -> Contents:
    pairs = (
        caption_and_foil(row["image_file"], row["caption"], row["foil"])
        for row in file.json.values()
        if row["mturk"]["caption"] >= _FEWEST_VOTES
    )
    return Contents(foil_set(paired(pairs)))


FORMAT = Format("VALSE", lambda file: file.has_items_with("image_file", "foil"), _read)
