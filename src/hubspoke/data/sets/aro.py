"""ARO (Yuksekgonul et al. 2023): relations and attributes on crops, and word order.

`aro_excluded.txt` has the relations that its authors leave out of their mean. The list is from
the notebook in their repository, mertyg/vision-language-models-are-bows, under the MIT licence.
"""

from collections import Counter
from importlib import resources

from hubspoke.data.sets.cells import Cells
from hubspoke.data.sets.format import Contents, with_columns
from hubspoke.data.sets.items import Item, choice, choice_rows
from hubspoke.data.sets.source import SetFile
from hubspoke.measures.shapes.in_parts import MacroChoice
from hubspoke.measures.shapes.ranked import Choice

_FEWEST_OF_AN_ATTRIBUTE_PAIR = 25
_BOX = "bbox_x", "bbox_y", "bbox_w", "bbox_h"


def _read(file: SetFile) -> Contents:
    groups = list(map(_group, file.rows))
    counts = Counter(filter(None, groups))
    if file.has_columns("relation_name"):
        listing = resources.files(__package__).joinpath("aro_excluded.txt").read_text("utf-8")
        counted = sorted(set(counts) - set(listing.splitlines()))
    else:
        counted = sorted(group for group in counts if counts[group] >= _FEWEST_OF_AN_ATTRIBUTE_PAIR)
    parts: dict[str | None, int] = {group: part for part, group in enumerate(counted)}
    rows = choice_rows(
        _item(row, group, parts.get(group)) for row, group in zip(file.rows, groups, strict=True)
    )
    warnings = []
    if not parts:
        warnings.append(
            f"{file} names no relation or pair of attributes that ARO's official mean counts, so "
            "it has only the mean over rows, which can differ widely from that."
        )
    if rows["view"].null_count():
        warnings.append(f"{file} has rows with no box. ARO's published scores are on crops.")
    return Contents(rows, warnings, kind=MacroChoice)


def _group(row: Cells) -> str | None:
    if row.has("attributes"):
        return " ".join(row.texts("attributes"))
    return row.optional("relation_name")


def _item(row: Cells, group: str | None, part: int | None) -> Item:
    if isinstance(box := row.cells.get("bbox"), dict):
        row.cells |= {f"bbox_{name}": value for name, value in box.items()}
    return choice(
        row.photo("image" if "image" in row.cells else "image_path"),
        [row.caption("true_caption")],
        [row.caption("false_caption")],
        id=row.id(),
        split=row.split(),
        group=group,
        part=part,
        view=row.crop(*_BOX),
    )


def _read_order(file: SetFile) -> Contents:
    shuffles = [name for name in file.columns if name.startswith("hard_text_")]
    items, unchanged = [], 0
    for row in file.rows:
        caption, foils = row.caption("correct_caption"), list(map(row.caption, shuffles))
        unchanged += caption in foils
        items.append(choice(row.photo("images"), [caption], foils, id=row.id(), split=row.split()))
    warning = (
        f"{file}: in {unchanged:,} rows a shuffle equals the caption. They tie, and so fail here, "
        "while ARO's own code passes them."
    )
    return Contents(choice_rows(items), [warning] if unchanged else [], kind=Choice)


FORMAT = with_columns("ARO", "image_path true_caption false_caption", _read)
ON_THE_HUB = with_columns("ARO", "image true_caption false_caption", _read)
ORDER = with_columns("ARO order", "images correct_caption hard_text_1", _read_order)
