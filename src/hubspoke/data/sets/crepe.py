"""CREPE's productivity sets (Ma et al. 2023): a caption and hard negatives for a crop."""

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, choice, choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.ranked import Choice


def _read(file: SetFile) -> Contents:
    return Contents(choice_rows(map(_item, file.rows)), kind=Choice)


def _item(row: Cells) -> Item:
    return choice(
        row.photo("image" if "image" in row.cells else "image_id", suffix=".jpg"),
        [row.caption("caption")],
        row.captions("hard_negs"),
        id=row.id(),
        split=row.split(),
        view=row.crop("x", "y", "width", "height"),
    )


FORMAT = with_columns("CREPE", "image_id caption hard_negs x y width height", _read)
