"""The published benchmarks of multiple choice, as their authors lay them out."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from hubspoke.data.asking import LETTERS
from hubspoke.data.images.names import coco_key
from hubspoke.data.sets import question_cells as cells
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.choice_table import read_choices
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.question_rows import Question
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.options import (
    ChoicesBySource,
    ChoicesByTask,
    ChoicesInPairs,
    Circular,
    MultipleChoice,
)

# MMStar keeps MathVista's instruction before some questions. Ours takes its place.
_INSTRUCTION = re.compile(r"\AHint: Please answer the question and provide[^\n]*\n(?:Question: )?")


def _each_row(
    file: SetFile, read: Callable[[Cells], Question], kind: type[MultipleChoice] = MultipleChoice
) -> Contents:
    return cells.contents_of(file, ([row] for row in file.rows), lambda rows: [read(*rows)], kind)


def _by_index(row: Cells, question: Question, column: str) -> Question:
    answer, options = cells.answer_of(row, column), cells.options_of(row)
    if not answer.isdecimal() or int(answer) >= len(options) > 1:
        raise row.error(
            f'{column} is "{answer[:80]}". It must count from 0 among the {len(options)} choices.'
        )
    return cells.answered(question, options, LETTERS[int(answer) % len(LETTERS)])


def read_options_in_questions(file: SetFile) -> Contents:
    """MMStar's layout, which a user's table may have too."""

    def read(row: Cells) -> Question:
        text, options = cells.split_options(_INSTRUCTION.sub("", row.caption("question")))
        return cells.by_letter(row, cells.bare_question(row, text), options, "answer")

    return _each_row(file, read)


def has_options_in_questions(file: SetFile) -> bool:
    first = (row.optional("question") or "" for row in file.rows[:20])
    return not cells.option_columns(file) and any(cells.split_options(text)[1] for text in first)


def _mmvp(file: SetFile) -> Contents:
    """Questions 1 and 2 are a pair, and so on. The photo of question 1 is 1.jpg."""
    pairs: dict[int, list[Cells]] = {}
    for row in file.rows:
        if not (index := row.name("index")).isdecimal():
            raise row.error(f'Index is "{index[:80]}". MMVP numbers its questions from 1.')
        pairs.setdefault((int(index) + 1) // 2, []).append(row)

    def read(rows: Sequence[Cells]) -> list[Question]:
        if len(rows) != 2:
            raise cells.LeftOutError("without the other question of its pair")
        questions = []
        for row in rows:
            photos = () if row.has("image") else [row.photo("index", suffix=".jpg")]
            question = cells.bare_question(row, photos=photos)._replace(part=rows[0].number)
            questions.append(
                cells.by_letter(row, question, cells.options_of(row), "correct answer")
            )
        return questions

    return cells.contents_of(file, pairs.values(), read, ChoicesInPairs)


def _blink(file: SetFile) -> Contents:
    """Its `prompt` says what its `question` leaves out, such as which photo is the reference."""
    tasks: dict[str, int] = {}

    def read(row: Cells) -> Question:
        text, found = cells.split_options(row.optional("prompt") or "")
        task = row.text("sub_task")
        question = cells.bare_question(row, text if found else None)
        question = question._replace(group=task, part=tasks.setdefault(task, len(tasks)))
        return cells.by_letter(row, question, cells.options_of(row), "answer")

    return _each_row(file, read, ChoicesByTask)


def _cv_bench(file: SetFile) -> Contents:
    sources: dict[str, int] = {}

    def read(row: Cells) -> Question:
        source, is_3d = row.text("source"), row.text("type").strip().upper() == "3D"
        part = 2 * sources.setdefault(source, len(sources)) + is_3d
        question = cells.bare_question(row)
        question = question._replace(group=row.optional("task"), subgroup=source, part=part)
        return cells.by_letter(row, question, cells.options_of(row), "answer")

    return _each_row(file, read, ChoicesBySource)


def _science_qa(row: Cells) -> Question:
    question = cells.bare_question(row)
    subject, topic = cells.optional(row, "subject"), cells.optional(row, "topic")
    return _by_index(row, question._replace(group=subject, subgroup=topic), "answer")


def _counts_options(file: SetFile) -> bool:
    """Whether the answers are numbers of options. If each is an option's text, they are not."""
    rows = [row for row in file.rows if cells.filled(row, "answer")]
    are_texts = (cells.text_of(row, "answer") in cells.options_of(row).values() for row in rows)
    return file.has_whole_numbers("answer") and not all(are_texts)


def _a_okvqa(row: Cells) -> Question:
    photos = () if row.has("image") else [coco_key(int(row.name("image_id")))]
    return _by_index(row, cells.bare_question(row, photos=photos), "correct_choice_idx")


def _without_answers(file: SetFile) -> Contents:
    raise InputError(
        f"{file} is multiple choice with no column answer, as a test split is. Name the split "
        "for validation, or your column with --columns answer=THEIRS."
    )


def _lacks_answers(file: SetFile) -> bool:
    has_options = file.has_columns("a", "b") or file.has_columns("choices")
    return has_options and not {"answer", "label"} & set(file.columns)


FORMATS = (
    with_columns(
        "MMBench",
        "index image question a b answer l2-category",
        partial(read_choices, kind=Circular),
    ),
    with_columns(
        "MMStar",
        "index image question answer category l2_category",
        read_options_in_questions,
        only_if=has_options_in_questions,
    ),
    with_columns("MMVP", ("index", "question", "options", "correct answer"), _mmvp),
    with_columns("BLINK", "idx sub_task question choices answer image_1", _blink),
    with_columns("CV-Bench", "type task source image question choices answer", _cv_bench),
    with_columns(
        "ScienceQA",
        "image question choices answer hint",
        partial(_each_row, read=_science_qa),
        only_if=_counts_options,
    ),
    with_columns(
        "A-OKVQA",
        "question_id question choices correct_choice_idx",
        partial(_each_row, read=_a_okvqa),
    ),
    with_columns(
        "VLMEvalKit",
        "index image_path question a b answer",
        read_choices,
        only_if=lambda file: not file.has_columns("image"),
    ),
)
UNANSWERED = with_columns(None, "question", _without_answers, only_if=_lacks_answers)
"""It is refused, by a message that says why."""
