"""NaturalBench (Li et al. 2024): two questions on two photos, with opposite answers."""

from collections.abc import Sequence

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, grid, grid_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import CELLS, QuestionGrid

_INSTRUCTION = "Please answer Yes or No."
"""Its authors, and lmms-eval, end each yes/no question with this."""
_YES_NO, _MULTIPLE_CHOICE = "yes_no", "multiple_choice"


def _read(file: SetFile) -> Contents:
    rows = list(filter(_is_yes_no, file.rows))
    return _contents(file, list(map(_item, rows)), total=len(file.rows))


def _item(row: Cells) -> Item:
    answers = [row.is_true(f"image_{photo}_question_{question}") for photo, question in CELLS]
    questions = [_question(row, "question_0"), _question(row, "question_1")]
    photos = [row.photo("image_0"), row.photo("image_1")]
    return _grid(row, photos, questions, answers, group=row.optional("source"))


def _read_flat(file: SetFile) -> Contents:
    """Reads lmms-eval's copy, which has a row for each question on each photo."""
    if len(file.rows) % 4:
        raise InputError(f"{file} has {len(file.rows):,} rows, but NaturalBench's come in fours.")
    fours = [file.rows[start : start + 4] for start in range(0, len(file.rows), 4)]
    items = [_flat_item(rows) for rows in fours if _is_yes_no(rows[0])]
    return _contents(file, items, total=len(fours))


def _flat_item(rows: Sequence[Cells]) -> Item:
    """The group of four rows. If they have no answers, these are yes, no, no and yes."""
    first, *middle, last = asked = [(r.photo("image"), _question(r, "question")) for r in rows]
    if set(middle) != {(first[0], last[1]), (last[0], first[1])}:
        raise rows[0].error("this row and the next three are not two questions on two photos.")
    photos, questions = zip(first, last, strict=True)
    answers = [True, False, True, False]
    if rows[0].has("answer"):
        answers = [rows[asked.index((photos[p], questions[q]))].is_true("answer") for p, q in CELLS]
    return _grid(rows[0], photos, questions, answers, group=None)


def _grid(
    row: Cells,
    photos: Sequence[str],
    questions: Sequence[str],
    answers: list[bool],
    *,
    group: str | None,
) -> Item:
    """Two photos by two questions. `answers` are in the order of `CELLS`."""
    if answers not in ([True, False, True, False], [False, True, False, True]):
        raise row.error("each question needs the answer yes on one photo and no on the other.")
    ordered = questions if answers[0] else questions[::-1]
    return grid(photos, ordered, id=row.id("index"), group=group, split=row.split())


def _question(row: Cells, column: str) -> str:
    question = row.caption(column).strip()
    is_instructed = question.lower().rstrip(".").endswith("yes or no")
    return question if is_instructed else f"{question} {_INSTRUCTION}"


def _kind(row: Cells) -> str:
    return (row.optional("question_type", "question type") or _YES_NO).lower()


def _is_yes_no(row: Cells) -> bool:
    if _kind(row) not in (_YES_NO, _MULTIPLE_CHOICE):
        raise row.error(f'"{_kind(row)}" is no type of question. Write yes_no or multiple_choice.')
    return _kind(row) == _YES_NO


def _has_its_kinds(file: SetFile) -> bool:
    return any(_kind(row) in (_YES_NO, _MULTIPLE_CHOICE) for row in file.rows)


def _contents(file: SetFile, items: list[Item], *, total: int) -> Contents:
    others = total - len(items)
    warning = (
        f"{file}: {others:,} of its {total:,} groups are multiple-choice questions "
        "and were left out, so its scores do not compare with published ones."
    )
    left_out = {"with multiple-choice questions": others}
    return Contents(grid_rows(items), [warning] if others else [], QuestionGrid, left_out=left_out)


FORMAT = with_columns("NaturalBench", "image_0 image_1 question_0 question_1", _read)
FLAT = with_columns(
    "NaturalBench", "index image question question_type", _read_flat, only_if=_has_its_kinds
)
