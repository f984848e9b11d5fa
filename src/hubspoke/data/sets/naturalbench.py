"""NaturalBench (Li et al. 2024): two questions on two photos, with opposite answers."""

from collections.abc import Sequence

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, grid, grid_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import CELLS, QuestionGrid


def _read(file: SetFile) -> Contents:
    rows = list(filter(_is_yes_no, file.rows))
    return _contents(file, list(map(_item, rows)), total=len(file.rows))


def _item(row: Cells) -> Item:
    answers = [row.is_true(f"image_{photo}_question_{question}") for photo, question in CELLS]
    if answers not in ([True, False, True, False], [False, True, False, True]):
        raise row.error("each question needs the answer yes on one photo and no on the other.")
    questions = [row.text("question_0"), row.text("question_1")]
    photos = [row.photo("image_0"), row.photo("image_1")]
    shared = {"id": row.id("index"), "group": row.optional("source")}
    return grid(photos, questions if answers[0] else questions[::-1], **shared)


def _read_flat(file: SetFile) -> Contents:
    """lmms-eval's copy has no answers. Each four rows go yes, no, no, yes."""
    if len(file.rows) % 4:
        raise InputError(f"{file} has {len(file.rows):,} rows, but NaturalBench's come in fours.")
    fours = [file.rows[start : start + 4] for start in range(0, len(file.rows), 4)]
    return _contents(
        file, [_flat_item(own) for own in fours if _is_yes_no(own[0])], total=len(fours)
    )


def _flat_item(rows: Sequence[Cells]) -> Item:
    first, *middle, last = [(row.photo("image"), row.text("question")) for row in rows]
    if set(middle) != {(first[0], last[1]), (last[0], first[1])}:
        raise rows[0].error("this row and the next three are not two questions on two photos.")
    return grid([first[0], last[0]], [first[1], last[1]], id=rows[0].id("index"))


def _is_yes_no(row: Cells) -> bool:
    return row.optional("question_type", "question type") in (None, "yes_no")


def _contents(file: SetFile, items: list[Item], *, total: int) -> Contents:
    warnings = []
    if len(items) < total:
        warnings.append(
            f"{file}: {total - len(items):,} of its {total:,} groups are multiple-choice questions "
            "and were left out, so its scores do not compare with published ones."
        )
    return Contents(grid_rows(items), warnings, kind=QuestionGrid)


FORMAT = with_columns("NaturalBench", "image_0 image_1 question_0 question_1", _read)
FLAT = with_columns("NaturalBench", "index image question question_type", _read_flat)
