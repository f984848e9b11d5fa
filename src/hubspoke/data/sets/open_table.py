"""A table of questions and answers, with no column of options. Its answers tell its kind."""

from collections.abc import Sequence
from dataclasses import replace

from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets import question_cells as cells
from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.choice_benchmarks import has_options_in_questions, read_options_in_questions
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.question_rows import Question
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.open_answers import FEWEST_FOR_VQA, OpenAnswers
from hubspoke.measures.shapes.questions import QuestionPairs, Questions

_IS_YES = {"yes": True, "no": False}
_PERCEPTION = (
    *("existence", "count", "position", "color", "posters"),
    *("celebrity", "scene", "landmark", "artwork", "ocr"),
)
_COGNITION = (
    *("commonsense_reasoning", "numerical_calculation"),
    *("text_translation", "code_reasoning"),
)


def read_questions(file: SetFile) -> Contents:
    if is_yes_or_no(file):
        rows = foil_set(map(_yes_or_no, file.rows))
        return Contents(rows, kind=Questions, has_categories=not file.has_columns("group"))
    if _has_letters(file):
        return _with_options_in_questions(file)
    contents = cells.contents_of(file, ([row] for row in file.rows), _open_question, OpenAnswers)
    if contents.rows.is_empty():
        return contents
    counts = contents.rows["references"].to_numpy()
    if counts.max() == 1 or counts.min() >= FEWEST_FOR_VQA:
        return contents
    warning = (
        f"{file}: some questions have fewer than {FEWEST_FOR_VQA} answers, too few for VQA's "
        "accuracy. A model's answer is right if it matches any of them."
    )
    return replace(contents, warnings=[*contents.warnings, warning])


def is_yes_or_no(file: SetFile) -> bool:
    """Whether every row's one answer is yes or no."""
    answers = {_said(row) for row in file.rows}
    return answers == set(_IS_YES) and not file.has_columns("answers")


def _said(row: Cells) -> str:
    return str(row.cells.get("answer")).strip().lower().rstrip(".")


def _yes_or_no(row: Cells) -> Caption:
    return Caption(
        row.photo("image"),
        row.caption("question"),
        foiled=not _IS_YES[_said(row)],
        id=row.id("id", "index", "question_id"),
        split=row.split(),
        group=cells.optional(row, "group", "category"),
    )


def _open_question(rows: Sequence[Cells]) -> list[Question]:
    (row,) = rows
    column = cells.filled(row, "answers", "answer")
    if not (answers := list(filter(None, cells.texts_of(row, column) if column else ()))):
        raise cells.LeftOutError(cells.NO_ANSWER)
    return [cells.bare_question(row)._replace(answers=answers)]


def _has_letters(file: SetFile) -> bool:
    answers = (str(row.cells["answer"]) for row in file.rows if cells.filled(row, "answer"))
    letters = set(map(cells.letter_in, answers))
    return len(letters) > 1 and letters <= set("ABCDEF")


def _with_options_in_questions(file: SetFile) -> Contents:
    if not has_options_in_questions(file):
        raise InputError(
            f"{file}: its answers are letters, as in multiple choice, but it has no options. Put "
            "those in the columns A, B and so on, or name yours with --columns A=THEIRS B=THEIRS."
        )
    return read_options_in_questions(file)


def _mme(file: SetFile) -> dict[str, Contents]:
    """MME (Fu et al. 2023) reports perception and cognition apart."""
    sets = {}
    for name, categories in (("perception", _PERCEPTION), ("cognition", _COGNITION)):
        photos: dict[tuple[int, str], int] = {}
        rows = []
        for row in file.rows:
            if (category := row.text("category").strip().lower()) in categories:
                asked, part = _yes_or_no(row), categories.index(category)
                photo = row.optional("question_id") or asked.photo
                item = photos.setdefault((part, photo), len(photos))
                rows.append(asked._replace(item=item, part=part))
        if rows:
            sets[name] = Contents(foil_set(rows), kind=QuestionPairs)
    return sets


def _is_mme(file: SetFile) -> bool:
    """By its categories, and by the instruction that ends its questions."""
    categories = {str(row.cells["category"]).strip().lower() for row in file.rows}
    is_instructed = "yes or no" in str(file.rows[0].cells["question"]).lower()
    return categories <= {*_PERCEPTION, *_COGNITION} and is_instructed and is_yes_or_no(file)


MME = with_columns("MME", "image question answer category", _mme, only_if=_is_mme)
