"""A user's own table, in each of its forms."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets import items
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.choice_table import OPTIONAL, read_choices
from hubspoke.data.sets.format import Contents, Format, with_columns
from hubspoke.data.sets.items import Item
from hubspoke.data.sets.open_table import read_questions
from hubspoke.data.sets.question_cells import option_columns
from hubspoke.data.sets.source import SetFile
from hubspoke.data.splits import split_named
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import Grid
from hubspoke.measures.shapes.questions import Questions
from hubspoke.measures.shapes.ranked import AllPositives, Choice, PhotoChoice

CROP = "left", "top", "width", "height"
# A run's own foils.csv has `word`, which is worked out again.
_ALWAYS_KNOWN = "id", "split", "group", "word"
# In that file, a caption with no partner has a line to itself.
_OF_A_RUN = ["image", "caption", "foil", "word", "split", "group"]


def _with_foils(file: SetFile) -> Contents:
    if all(row.is_label("foil") and not row.is_label("caption") for row in file.rows):
        raise InputError(
            f"{file}: foil holds labels. Put the wrong caption itself in that column, "
            "or use a column named label, with 1 for a true caption and 0 for a foil."
        )
    return _of_one_photo([_caption_and_foil(row) for row in file.rows])


def _caption_and_foil(row: Cells) -> Item:
    """The item of a row with a caption and a foil. Either cell may hold a list."""
    filled = list(filter(row.has_caption, ("caption", "foil")))
    if len(filled) == 1 and row.source.columns == _OF_A_RUN:
        return [
            Caption(row.photo("image"), row.caption(*filled), filled == ["foil"], **_shared(row))
        ]
    photo, trues, foils = row.photo("image"), row.captions("caption"), row.captions("foil")
    if len(trues) > 1 and len(foils) > 1:
        raise row.error(
            "caption and foil both hold lists, which may or may not be paired one by one. Give "
            "each caption a row, with its foils."
        )
    if row.has_caption("caption2"):
        trues.append(row.caption("caption2"))
    true_words = [true.split() for true in trues]
    if any(foil.split() in true_words for foil in foils):
        raise row.error("the foil is the same as its caption. Change or remove it.")
    return items.choice(photo, trues, foils, **_shared(row))


def _with_labels(file: SetFile) -> Contents:
    """Reads labelled captions. A `pair` is one photo's captions, or one caption's photos."""
    by_photo: dict[object, Item] = {}
    by_caption: dict[object, Item] = {}
    for row in file.rows:
        labelled, pair = _labelled(row, "caption"), row.optional("pair")
        shown = labelled.photo, labelled.view
        by_photo.setdefault((*shown, pair) if pair else row.number, []).append(labelled)
        by_caption.setdefault((labelled.caption, pair) if pair else row.number, []).append(labelled)
    of_photos = _rows_in_items(by_caption.values())
    if not _rows_in_items(by_photo.values()) and 2 * of_photos >= len(file.rows):
        return Contents(items.photo_choice_rows(by_caption.values()), kind=PhotoChoice)
    contents = _of_one_photo(list(by_photo.values()))
    if of_photos and contents.rows["pair"].null_count():
        warning = (
            f"{file}: some pairs have one caption and several photos. Those rows were scored one "
            "by one. Put them in a table of their own to score the choice of photo."
        )
        return replace(contents, warnings=[warning])
    alone = len(file.rows) - _rows_in_items(by_photo.values())
    if alone and file.has_columns("pair"):
        warning = (
            f"{file}: {alone:,} of its {len(file.rows):,} captions have no partner of the other "
            "label under their pair and photo, so they count only in AUROC and accuracy."
        )
        return replace(contents, warnings=[warning])
    return contents


def _of_one_photo(together: list[Item]) -> Contents:
    ranked = [item for item in together if _rows_in_items([item])]
    if 2 * sum(map(len, ranked)) >= sum(map(len, together)):
        if any(sum(not row.foiled for row in item) > 1 for item in ranked):
            return Contents(items.choice_rows(together), kind=AllPositives)
        if any(len(item) > 2 for item in ranked):
            return Contents(items.choice_rows(together), kind=Choice)
    return Contents(items.pair_rows(together))


def _rows_in_items(together: Iterable[Item]) -> int:
    return sum(len(item) for item in together if len({row.foiled for row in item}) == 2)


def _questions(file: SetFile) -> Contents:
    return Contents(foil_set(_labelled(row, "question") for row in file.rows), kind=Questions)


def _grids(file: SetFile) -> Contents:
    def item(row: Cells) -> Item:
        photos, captions = zip(
            *((row.photo(f"image_{k}"), row.caption(f"caption_{k}")) for k in (0, 1)), strict=True
        )
        if photos[0] == photos[1] or captions[0] == captions[1]:
            raise row.error("its two photos, and its two captions, must differ.")
        return items.grid(photos, captions, **_shared(row))

    return Contents(items.grid_rows(map(item, file.rows)), kind=Grid)


def _labelled(row: Cells, column: str) -> Caption:
    photo, text = row.photo("image"), row.caption(column)
    return Caption(photo, text, foiled=not row.is_true("label"), **_shared(row))


def _shared(row: Cells) -> dict[str, Any]:
    split = row.optional("split")
    return {
        "split": split and split_named(split, row.place),
        "group": row.optional("group"),
        "id": row.id("id", "pair"),
        "view": row.crop(*CROP) if all(name in row.cells for name in CROP) else None,
    }


def _form(columns: str, read: Callable[[SetFile], Contents], *optional: str) -> Format:
    def read_and_warn(file: SetFile) -> Contents:
        known = [*columns.split(), *optional, *_ALWAYS_KNOWN]
        if "a" in known:
            known += option_columns(file)
        elif file.has_columns(*CROP) and "hint" not in known:
            known += CROP
        contents = read(file)
        if unused := [name for name in file.columns if name not in known]:
            warning = f"{file}: these columns play no part in any score: {', '.join(unused)}."
            return replace(contents, warnings=[*contents.warnings, warning])
        return contents

    return with_columns(None, columns, read_and_warn)


FORMS = (
    _form("image caption foil", _with_foils, "caption2"),
    _form("image caption label", _with_labels, "pair"),
    _form("image question label", _questions),
    _form("image_0 image_1 caption_0 caption_1", _grids),
    _form("image question a b answer", read_choices, *OPTIONAL),
    _form("image question choices answer", read_choices, *OPTIONAL),
    _form("image question options answer", read_choices, *OPTIONAL),
)
OPEN_FORMS = (
    _form("image question answers", read_questions, *OPTIONAL),
    _form("image question answer", read_questions, *OPTIONAL),
)
"""Many published benchmarks have these columns among theirs, and so come before them."""
