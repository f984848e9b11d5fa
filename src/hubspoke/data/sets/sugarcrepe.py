"""SugarCrepe (Hsieh et al. 2023), and SugarCrepe++ (Dumpala et al. 2024) with two true captions."""

from hubspoke.data.sets.format import Contents, Format, with_columns
from hubspoke.data.sets.items import choice, choice_rows, pair_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.ranked import AllPositives


def _read(file: SetFile) -> Contents:
    pairs = (
        choice(
            row.photo("filename"),
            [row.caption("caption")],
            [row.caption("negative_caption")],
            id=key,
        )
        for key, row in file.items_by_key()
    )
    return Contents(pair_rows(pairs))


def _read_plus(file: SetFile) -> Contents:
    triplets = (
        choice(
            row.photo("filename"),
            [row.caption("caption"), row.caption("caption2")],
            [row.caption("negative_caption")],
            id=row.id("id"),
            split=row.split(),
        )
        for row in file.rows
    )
    return Contents(choice_rows(triplets), kind=AllPositives)


FORMAT = Format(
    "SugarCrepe",
    lambda file: file.has_items_with("negative_caption"),
    _read,
    ("filename", "caption", "negative_caption"),
)
PLUS = with_columns("SugarCrepe++", "filename caption caption2 negative_caption", _read_plus)
