"""NaturalBench (Li et al. 2024): two questions on two photos, with opposite answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, grid, grid_rows
from hubspoke.data.sets.question_cells import bare_question, by_letter, contents_of, split_options
from hubspoke.data.sets.question_rows import Question
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.grid import CELLS, QuestionGrid
from hubspoke.measures.shapes.options import ChoiceGrid

_INSTRUCTION = "Please answer Yes or No."
"""Its authors, and lmms-eval, end each yes/no question with this."""
_YES_NO, _MULTIPLE_CHOICE = "yes_no", "multiple_choice"


_Group = Sequence[Cells]
"""A group's one row, or in lmms-eval's copy its row for each question on each photo."""


def _read(file: SetFile) -> dict[str, Contents]:
    return _halves(file, [[row] for row in file.rows])


def _read_flat(file: SetFile) -> dict[str, Contents]:
    if len(file.rows) % 4:
        raise InputError(f"{file} has {len(file.rows):,} rows, but NaturalBench's come in fours.")
    return _halves(file, [file.rows[start : start + 4] for start in range(0, len(file.rows), 4)])


def _halves(file: SetFile, groups: Sequence[_Group]) -> dict[str, Contents]:
    """The yes/no questions under the file's name, and the others as `multiple_choice`."""
    sets = {}
    if plain := [rows for rows in groups if _is_yes_no(rows[0])]:
        sets[""] = Contents(grid_rows(map(_yes_no_item, plain)), kind=QuestionGrid)
    if others := [rows for rows in groups if not _is_yes_no(rows[0])]:
        sets[_MULTIPLE_CHOICE] = contents_of(file, others, _choice_item, ChoiceGrid)
    if len(sets) == 2 and (lost := sets[_MULTIPLE_CHOICE]).rows.is_empty():
        return {"": replace(sets[""], warnings=lost.warnings, left_out=lost.left_out)}
    return sets


class _Asked(NamedTuple):
    """One question on one photo, and the cell of its answer."""

    photo: str
    question: str
    row: Cells
    column: str


def _asked(rows: _Group) -> dict[tuple[int, int], _Asked]:
    """By the number of the photo and that of the question."""
    if len(rows) == 1:
        (row,) = rows
        photos = row.photo("image_0"), row.photo("image_1")
        questions = [row.caption(f"question_{n}").strip() for n in (0, 1)]
        return {
            (p, q): _Asked(photos[p], questions[q], row, f"image_{p}_question_{q}")
            for p, q in CELLS
        }
    asked = [_Asked(r.photo("image"), r.caption("question").strip(), r, "answer") for r in rows]
    by_inputs, ends = {each[:2]: each for each in asked}, (asked[0], asked[-1])
    wanted = {(p, q): (ends[p].photo, ends[q].question) for p, q in CELLS}
    if set(by_inputs) != set(wanted.values()):
        raise rows[0].error("this row and the next three are not two questions on two photos.")
    return {cell: by_inputs[inputs] for cell, inputs in wanted.items()}


def _yes_no_item(rows: _Group) -> Item:
    """If the flat copy has no answers, these are yes, no, no and yes."""
    asked, answers = _asked(rows), [True, False, True, False]
    if len(rows) == 1 or rows[0].has("answer"):
        answers = [asked[cell].row.is_true(asked[cell].column) for cell in CELLS]
    photos = [asked[n, n].photo for n in (0, 1)]
    questions = [_instructed(asked[n, n].question) for n in (0, 1)]
    return _grid(rows[0], photos, questions, answers, group=rows[0].optional("source"))


def _choice_item(rows: _Group) -> list[Question]:
    questions, first = [], rows[0]
    for (photo, number), asked in sorted(_asked(rows).items()):
        text, options = split_options(asked.question)
        question = bare_question(first, text, [asked.photo])
        part = 4 * first.number + 2 * photo + number
        question = question._replace(group=first.optional("source"), part=part)
        questions.append(by_letter(asked.row, question, options, asked.column))
    return questions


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


def _instructed(question: str) -> str:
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


FORMAT = with_columns("NaturalBench", "image_0 image_1 question_0 question_1", _read)
FLAT = with_columns(
    "NaturalBench", "index image question question_type", _read_flat, only_if=_has_its_kinds
)
