"""SVO-Probes (Hendricks and Nematzadeh 2021): a sentence, its photo, and one that differs."""

from collections import Counter

from hubspoke.data.records import Caption
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, photo_choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.in_parts import Probes

_KINDS = {"subj_neg": "subject", "verb_neg": "verb", "obj_neg": "object"}
_NOT_ONE = "whose photos differ in several parts of the sentence, or in none"


def _read(file: SetFile) -> dict[str, Contents]:
    """A set for each part of the sentence. Its authors score the rows that differ in one alone.

    Each other row is counted with the first set that it is marked for, or else with the first set.
    """
    by_kind: dict[str, list[Item]] = {}
    copies: dict[Caption, int] = {}
    others = []
    for row in file.rows:
        kinds = [kind for column, kind in _KINDS.items() if row.is_true(column)]
        if len(kinds) != 1:
            others.append(kinds)
            continue
        item = []
        for side in ("pos", "neg"):
            column = f"{side}_image" if f"{side}_image" in row.cells else f"{side}_image_id"
            shown = Caption(
                row.photo(column, suffix=".jpg"), row.caption("sentence"), side == "neg"
            )
            part = copies.setdefault(shown, len(copies))
            item.append(shown._replace(id=row.id(), part=part, split=row.split()))
        by_kind.setdefault(kinds[0], []).append(item)
    if not by_kind:
        raise InputError(f"{file} has no row that differs in one part of its sentence alone.")
    left_out = Counter(next(k for k in (*kinds, *by_kind) if k in by_kind) for kinds in others)
    return {
        kind: Contents(photo_choice_rows(items), kind=Probes, left_out={_NOT_ONE: left_out[kind]})
        for kind, items in by_kind.items()
    }


FORMAT = with_columns(
    "SVO-Probes", "sentence pos_image_id neg_image_id subj_neg verb_neg obj_neg", _read
)
