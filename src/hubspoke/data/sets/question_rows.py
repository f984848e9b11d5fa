"""The rows of sets whose questions need an answer: multiple choice, and open questions.

They have the columns of `Caption`, and:

- `question`, the question's number. Questions that are judged together share an `item`;
- `stem`, the question with any hint;
- in multiple choice, `option`, and in `letters` the letter that it bears in each rotation;
- for an open question, `answers`, a JSON list, and `references`, their number;
- `is_further`, for a row that only names a further photo of its question.

Once the photos are found, `as_asked` gives the rows that are scored.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from hubspoke.data.asking import LETTERS, choice_request, open_request
from hubspoke.data.images.photo import Photo, Several
from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets.rotations import Order, rotations

_OF_ALL = {"question": pl.Int64, "stem": pl.String, "subgroup": pl.String, "is_further": pl.Boolean}
_OF_CHOICES = _OF_ALL | {"option": pl.String, "letters": pl.String}
_OF_OPEN = _OF_ALL | {"answers": pl.String, "references": pl.Int64}


class Question(NamedTuple):
    photos: Sequence[str]
    text: str
    options: Sequence[str] = ()
    right: int = 0
    """The place of the right option."""
    answers: Sequence[str] = ()
    """The right answers, if it has no options."""
    hint: str | None = None
    orders: Sequence[Order] = ()
    """With none, its options are rotated."""
    id: str | None = None
    split: str | None = None
    group: str | None = None
    subgroup: str | None = None
    part: int | None = None


def question_rows(items: Iterable[Sequence[Question]]) -> pl.DataFrame:
    """Each item is the questions that stay together. Either all have options, or none has."""
    numbered = ((item, question) for item, of_item in enumerate(items) for question in of_item)
    captions, further, schema = [], [], _OF_CHOICES
    for number, (item, question) in enumerate(numbered):
        schema = _OF_CHOICES if question.options else _OF_OPEN
        stem = "\n".join(filter(None, [question.hint, question.text]))
        shared = {name: getattr(question, name) for name in ("id", "split", "group", "part")}
        rows = [(question.photos[0], *row, False) for row in _rows_of(question)]
        rows += [(photo, *rows[0][1:-1], True) for photo in question.photos[1:]]
        for photo, text, is_wrong, cells, is_further in rows:
            captions.append(Caption(photo, text, is_wrong, item=item, **shared))
            further.append((number, stem, question.subgroup, is_further, *cells))
    return foil_set(captions).hstack(pl.DataFrame(further, schema, orient="row"))


def _rows_of(question: Question) -> Iterator[tuple[str, bool, tuple[Any, Any]]]:
    """Each row's text for a model that scores texts, whether it is wrong, and its last cells."""
    if not question.options:
        answers = json.dumps(list(question.answers), ensure_ascii=False)
        yield question.text, False, (answers, len(question.answers))
    orders = question.orders or rotations(question.options)
    for place, option in enumerate(question.options):
        letters = "".join(LETTERS[order.index(place)] for order in orders)
        yield f"{question.text} {option}", place != question.right, (option, letters)


def count_as_asked(rows: pl.DataFrame) -> int:
    """How many rows of any set are scored."""
    return int(rows["letters"].str.len_chars().sum()) if "letters" in rows.columns else len(rows)


def as_asked(
    rows: pl.DataFrame, photos: Mapping[str, Photo]
) -> tuple[pl.DataFrame, dict[str, Photo]]:
    """The rows with their exact `request`, and their photos. A question's several become one.

    An option gets a row for each rotation, with the fields of `MultipleChoice`.
    """
    further = rows.filter("is_further").group_by("question").agg("photo")
    rows, names, several = rows.filter(~pl.col("is_further")).drop("is_further"), {}, {}
    firsts = dict(rows.select("question", "photo").rows())
    for question, others in further.rows():
        names[question] = name = " + ".join(listed := [firsts[question], *others])
        several[name] = Several(tuple(photos[each] for each in listed))
    joined = pl.col("question").replace_strict(names, default=None, return_dtype=pl.String)
    rows = rows.with_columns(photo=pl.coalesce(joined, "photo"))
    known = {**photos, **several}
    shown = {name: known[name] for name in rows["photo"].unique(maintain_order=True)}
    if "letters" in rows.columns:
        return _rotated(rows), shown
    return rows.with_columns(request=pl.Series(list(map(open_request, rows["stem"])))), shown


def _rotated(rows: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("letters").str.len_chars().cast(pl.Int64)
    letter = pl.col("letters").str.slice("rotation", 1)
    rows = (
        rows.with_columns(rotations=count, rotation=pl.int_ranges(count))
        .explode("rotation")
        .with_columns(letter=letter.replace_strict(list(LETTERS), range(len(LETTERS))))
        .drop("letters")
        .sort("question", "rotation", "letter")
    )
    showings = rows.group_by("question", "rotation").agg(pl.first("stem"), "option")
    requests = pl.Series(list(map(choice_request, showings["stem"], showings["option"])))
    showings = showings.select("question", "rotation", request=requests)
    return rows.join(showings, on=("question", "rotation"), maintain_order="left")
