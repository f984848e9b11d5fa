"""POPE (Li et al. 2023): whether an object is in the photo. RePOPE has the same layout."""

from functools import partial

from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.questions import Questions


def _read(question: str, answer: str, file: SetFile) -> Contents | dict[str, Contents]:
    """One set, or one for each `category`: the copy on Hugging Face has three in one table."""
    by_category: dict[str, list[Caption]] = {}
    for row in file.rows:
        asked = row.photo("image"), row.caption(question), not row.is_true(answer)
        questions = by_category.setdefault(row.optional("category") or "all", [])
        questions.append(Caption(*asked, id=row.id("question_id"), split=row.split()))
    sets = {name: Contents(foil_set(rows), kind=Questions) for name, rows in by_category.items()}
    return sets if len(sets) > 1 else sets.popitem()[1]


FORMAT = with_columns("POPE", "question_id image text label", partial(_read, "text", "label"))
ON_THE_HUB = with_columns(
    "POPE",
    "question_id image question answer",
    partial(_read, "question", "answer"),
    only_if=lambda file: all(row.is_label("answer") for row in file.rows if row.has("answer")),
)
