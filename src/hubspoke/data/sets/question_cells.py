"""Reads a question's photos, options and answer from a row, whatever the table's layout."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hubspoke.data.asking import LETTERS
from hubspoke.data.sets.cells import WHOLE_NUMBER, Cells
from hubspoke.data.sets.format import Contents
from hubspoke.data.sets.question_rows import Question, question_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.data.sets.values import is_empty, is_error, listed
from hubspoke.measures.shapes.shape import Shape

Options = dict[str, str]
"""By letter. An option that is absent leaves a gap."""
NO_ANSWER, NO_PHOTO = "with no answer", "with no photo"
_FEW_OPTIONS, _ABSENT_OPTION = "with fewer than two options", "whose right option is empty"
_ABSENT = "nan", "NaN", "<NA>"
"""pandas prints an empty cell so. "None" may well be an option or an answer."""
_LETTER = re.compile(r"\(?([A-Za-z])[).:]?")
_NUMBERS = re.compile(r"\[\s*-?\d[\d.,\s-]*\]")
_HEADING = re.compile(r"\s*\b(?:Options?|Choices?)\s*:?\s*$", re.IGNORECASE)
# What may stand before and after an option's letter. The first form that fits is taken.
_MARKS = (r"^\s*\(", r"\)"), (r"^\s*", "[.:)]"), (r"\(", r"\)"), (r"(?<!\w)", ":"), (r"\s", "[.)]")


class LeftOutError(Exception):
    """An item that a sound table may well have, and that cannot be scored. It has the reason."""


def contents_of(
    file: SetFile,
    items: Iterable[Sequence[Cells]],
    read: Callable[[Sequence[Cells]], Sequence[Question]],
    kind: type[Shape],
) -> Contents:
    """`read` gives the questions of an item's rows, or raises `LeftOutError`."""
    kept, left_out = [], Counter[str]()
    for rows in items:
        try:
            kept.append(read(rows))
        except LeftOutError as reason:
            left_out[str(reason)] += 1
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    warning = f"{file}: of its {len(kept) + left_out.total():,} items, left out are {reasons}."
    return Contents(
        question_rows(kept),
        [warning] if left_out else [],
        kind,
        left_out=left_out,
        has_categories=not file.has_columns("group"),
    )


def filled(row: Cells, *columns: str) -> str | None:
    """The first of these columns whose cell has something, and not pandas' word for nothing."""
    return next((c for c in columns if row.has(c) and not _is_absent(row.cells[c])), None)


def optional(row: Cells, *columns: str) -> str | None:
    return row.optional(column) if (column := filled(row, *columns)) else None


def bare_question(row: Cells, text: str | None = None, photos: Sequence[str] = ()) -> Question:
    """A row's question without its options or answers. By default both are in their columns."""
    return Question(
        photos or _photos(row),
        row.caption("question").strip() if text is None else text,
        hint=optional(row, "hint"),
        id=row.id("id", "index", "idx", "question_id"),
        split=row.split(),
        group=optional(row, "group", "category"),
        subgroup=optional(row, "l2-category", "l2_category"),
    )


def _photos(row: Cells) -> list[str]:
    if column := filled(row, "image", "image_path"):
        return row.photos(column)
    numbered = [name for name in row.cells if re.fullmatch(r"image_\d+", name)]
    numbered.sort(key=lambda name: int(name.removeprefix("image_")))
    if photos := [row.photo(name) for name in numbered if filled(row, name)]:
        return photos
    raise LeftOutError(NO_PHOTO)


def answered(question: Question, options: Options, letter: str) -> Question:
    """The question with these options, of which `letter` is right."""
    if len(options) < 2:
        raise LeftOutError(_FEW_OPTIONS)
    if letter not in options:
        raise LeftOutError(_ABSENT_OPTION)
    return question._replace(options=list(options.values()), right=list(options).index(letter))


def by_letter(row: Cells, question: Question, options: Options, column: str) -> Question:
    """The question with its options, for a layout whose answer is a letter."""
    answer = answer_of(row, column)
    if not (letter := letter_in(answer) or "") and len(options) > 1:
        raise row.error(f'{column} is "{answer[:80]}". Write the letter of the right option.')
    return answered(question, options, letter)


def option_columns(file: SetFile) -> list[str]:
    return list(itertools.takewhile(file.columns.__contains__, LETTERS.lower()))


def options_of(row: Cells) -> Options:
    """From the columns A, B and so on, or else from a list in `choices` or `options`."""
    if columns := option_columns(row.source):
        return {name.upper(): text_of(row, name) for name in columns if filled(row, name)}
    column = filled(row, "choices", "options")
    texts = texts_of(row, column) if column else []
    if len(texts) == 1:
        return split_options(f" {texts[0]}")[1]
    if len(texts) > len(LETTERS):
        raise row.error(f"it has {len(texts)} options, and there are only {len(LETTERS)} letters.")
    return _without_absent(zip(LETTERS, texts, strict=False))


def split_options(text: str) -> tuple[str, Options]:
    """Parts a question from the options that are written after it. It may have none."""
    for (before, after), case in itertools.product(_MARKS, (str.upper, str.lower)):
        patterns = [re.compile(f"{before}{n}{after}", re.MULTILINE) for n in case(LETTERS)]
        # The question itself may name an A, so the last one that a B follows is taken.
        for first in reversed(list(patterns[0].finditer(text))):
            if len(marks := list(_marks_from(first, patterns[1:], text))) > 1:
                ends = [*(mark.start() for mark in marks[1:]), len(text)]
                texts = (text[m.end() : end].strip() for m, end in zip(marks, ends, strict=True))
                options = zip(LETTERS, (each.rstrip(",;").strip() for each in texts), strict=False)
                return _HEADING.sub("", text[: first.start()]).strip(), _without_absent(options)
    return text.strip(), {}


def _marks_from(
    mark: re.Match[str], patterns: Sequence[re.Pattern[str]], text: str
) -> Iterator[re.Match[str]]:
    yield mark
    for pattern in patterns:
        if not (found := pattern.search(text, mark.end())):
            return
        yield (mark := found)


def _without_absent(options: Iterable[tuple[str, str]]) -> Options:
    return {letter: text for letter, text in options if not _is_absent(text)}


def _is_absent(cell: object) -> bool:
    return is_empty(cell) or (isinstance(cell, str) and cell.strip() in _ABSENT)


def letter_in(answer: str) -> str | None:
    """The letter of an answer such as "B", "(b)" or "B."."""
    return found[1].upper() if (found := _LETTER.fullmatch(answer.strip())) else None


def answer_of(row: Cells, column: str) -> str:
    """The row's one answer. BLINK's test split has the word "hidden" in its place."""
    text = text_of(row, column) if filled(row, column) else None
    if text is None or (text == "hidden" and "sub_task" in row.cells):
        raise LeftOutError(NO_ANSWER)
    return text


def text_of(row: Cells, column: str) -> str:
    """An option or an answer. It may look like a list, and pandas may have made 4.0 of 4."""
    cell = row.cells[column]
    text = cell.strip() if isinstance(cell, str) and not is_error(cell) else row.text(column)
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole and row.source.has_whole_numbers(column) else text


def texts_of(row: Cells, column: str) -> list[str]:
    """The texts of a list, which may be printed, or hold numbers or VQA's records of answers."""
    cell = row.cells[column]
    if isinstance(cell, str) and _NUMBERS.fullmatch(cell.strip()):
        return cell.strip()[1:-1].replace(",", " ").split()
    try:
        elements = listed(cell)
    except ValueError as error:
        raise row.error(f"{column} {error}") from None
    if elements is None:
        return [text_of(row, column)]
    texts = (each.get("answer") if isinstance(each, Mapping) else each for each in elements)
    return ["" if is_empty(text) else str(text).strip() for text in texts]
