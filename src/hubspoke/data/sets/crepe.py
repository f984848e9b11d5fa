"""CREPE's productivity sets (Ma et al. 2023): a caption and hard negatives for a crop."""

import ast

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, choice, choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.ranked import Choice


def _read(file: SetFile) -> Contents:
    return Contents(choice_rows(map(_item, file.rows)), kind=Choice)


def _item(row: Cells) -> Item:
    if isinstance(negatives := row.cells["hard_negs"], str):
        try:
            row.cells["hard_negs"] = ast.literal_eval(negatives)
        except (SyntaxError, ValueError):
            raise row.error("hard_negs must be a list of texts.") from None
    return choice(
        row.photo("image" if "image" in row.cells else "image_id", suffix=".jpg"),
        [row.text("caption")],
        row.texts("hard_negs"),
        id=row.id(),
        view=row.crop("x", "y", "width", "height"),
    )


FORMAT = with_columns("CREPE", "image_id caption hard_negs x y width height", _read)
