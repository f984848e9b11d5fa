"""POPE (Li et al. 2023): whether an object is in the photo. RePOPE has the same layout."""

from functools import partial

from hubspoke.data.records import Caption, foil_set
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.questions import Questions


def _read(question: str, answer: str, file: SetFile) -> Contents | dict[str, Contents]:
    """The copy on Hugging Face has all three sets in one table, by `category`."""
    by_category: dict[str, list[Caption]] = {}
    for row in file.rows:
        asked = row.photo("image"), row.text(question), not row.is_true(answer)
        own = by_category.setdefault(row.optional("category") or "all", [])
        own.append(Caption(*asked, id=row.id("question_id"), split=row.split()))
    sets = {name: Contents(foil_set(own), kind=Questions) for name, own in by_category.items()}
    return sets if len(sets) > 1 else sets.popitem()[1]


FORMAT = with_columns("POPE", "question_id image text label", partial(_read, "text", "label"))
ON_THE_HUB = with_columns(
    "POPE", "question_id image question answer", partial(_read, "question", "answer")
)
