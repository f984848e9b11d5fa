"""A table of questions with options: a user's own, or one of VLMEvalKit's with rotated copies."""

from collections.abc import Sequence
from functools import partial

from hubspoke.data.sets import question_cells as cells
from hubspoke.data.sets.cells import WHOLE_NUMBER, Cells
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.question_cells import Options
from hubspoke.data.sets.question_rows import Question
from hubspoke.data.sets.rotations import Order
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.options import Circular, MultipleChoice

_COPIES_APART = 1_000_000
_IN_FULL = "{}. {}", "({}) {}", "{}: {}", "{}) {}"
"""An answer that has both its letter and its text."""
OPTIONAL = (
    *("index", "g_index", "question_id", "image_path"),
    *("hint", "category", "l2-category", "l2_category"),
)
"""The columns that any table of questions may have."""


def read_choices(file: SetFile, kind: type[MultipleChoice] = MultipleChoice) -> Contents:
    """A file that has rotated copies is made for circular accuracy, which then leads."""
    items = _with_copies(file.rows)
    answers = (cells.text_of(row, "answer") for row in file.rows if cells.filled(row, "answer"))
    read = partial(_question, has_only_letters=all(map(cells.letter_in, answers)))
    return cells.contents_of(file, items, read, Circular if len(items) < len(file.rows) else kind)


def _with_copies(rows: Sequence[Cells]) -> list[list[Cells]]:
    """Each question's row, and then its copies with the options in other orders."""
    together: dict[object, list[Cells]] = {}
    for row in rows:
        index = WHOLE_NUMBER.fullmatch(row.optional("index") or "")
        key = row.optional("g_index") or (index and int(index[1]) % _COPIES_APART)
        asked = row.optional("question")
        together.setdefault(row.number if key is None else (key, asked), []).append(row)
    items = []
    for alike in together.values():
        # Tables that were joined end to end repeat their indices, and those rows are no copies.
        is_copied = len({row.optional("index") for row in alike}) == len(alike)
        alike.sort(key=lambda row: len(row.optional("index") or ""))
        items += [alike] if is_copied else [[row] for row in alike]
    return items


def _question(rows: Sequence[Cells], *, has_only_letters: bool) -> list[Question]:
    row, options = rows[0], cells.options_of(rows[0])
    answer = cells.answer_of(row, "answer")
    letter = _right_letter(row, answer, options, has_only_letters=has_only_letters)
    question = cells.answered(cells.bare_question(row), options, letter)
    orders = [_order(question.options, copy) for copy in rows] if rows[1:] else []
    return [question._replace(orders=list(filter(None, orders)) if all(orders) else ())]


def _right_letter(row: Cells, answer: str, options: Options, *, has_only_letters: bool) -> str:
    """The answer is a letter or an option's text. In a column of letters alone, it is a letter."""
    letter = cells.letter_in(answer)
    if len(options) < 2 or (letter and has_only_letters and _is_offered(row, letter, options)):
        return letter or ""
    same = [name for name, text in options.items() if text == answer]
    same = same or [name for name, text in options.items() if _plain(text) == _plain(answer)]
    if letter in options and same and letter not in same:
        raise row.error(
            f'the answer "{answer}" is a letter, and also the text of option {same[0]}. Write '
            "every answer as a letter."
        )
    if same or letter in options:
        return same[0] if same else str(letter)
    written = {_plain(form.format(n, text)): n for n, text in options.items() for form in _IN_FULL}
    if _plain(answer) in written:
        return written[_plain(answer)]
    raise row.error(
        f'the answer "{answer[:80]}" is none of the letters {", ".join(options)}, and the text of '
        "no option. Write one of those: a number could count from 0 or from 1."
    )


def _is_offered(row: Cells, letter: str, options: Options) -> bool:
    """Whether the table has such an option, even if this row's is empty."""
    return letter in options or letter.lower() in cells.option_columns(row.source)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _order(options: Sequence[str], copy: Cells) -> Order | None:
    """The order of a copy's options, or None unless they are the same ones, and all differ."""
    shown = list(cells.options_of(copy).values())
    if sorted(shown) != sorted(set(options)) or len(shown) != len(options):
        return None
    return tuple(map(options.index, shown))
