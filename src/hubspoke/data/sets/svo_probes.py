"""SVO-Probes (Hendricks and Nematzadeh 2021): a sentence, its photo, and one that differs."""

from hubspoke.data.records import Caption
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, photo_choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.in_parts import Probes

_KINDS = {"subj_neg": "subject", "verb_neg": "verb", "obj_neg": "object"}


def _read(file: SetFile) -> dict[str, Contents]:
    """A set for each part of the sentence. Its authors score the rows that differ in one alone."""
    by_kind: dict[str, list[Item]] = {}
    copies: dict[Caption, int] = {}
    for row in file.rows:
        kinds = [kind for column, kind in _KINDS.items() if row.is_true(column)]
        if len(kinds) != 1:
            continue
        item = []
        for side in ("pos", "neg"):
            column = f"{side}_image" if f"{side}_image" in row.cells else f"{side}_image_id"
            own = Caption(row.photo(column, suffix=".jpg"), row.text("sentence"), side == "neg")
            item.append(own._replace(id=row.id(), part=copies.setdefault(own, len(copies))))
        by_kind.setdefault(kinds[0], []).append(item)
    return {kind: Contents(photo_choice_rows(own), kind=Probes) for kind, own in by_kind.items()}


FORMAT = with_columns(
    "SVO-Probes", "sentence pos_image_id neg_image_id subj_neg verb_neg obj_neg", _read
)
