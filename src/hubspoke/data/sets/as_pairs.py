"""Reads sets for a study, whose hubs are trained and tested on pairs and on lone captions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hubspoke.data.account import Account
from hubspoke.data.reading import reading
from hubspoke.data.sets import table
from hubspoke.data.sets.catalogue import Found, read_files, read_sets
from hubspoke.data.sets.held_out import held_out
from hubspoke.data.sets.naming import unique_names
from hubspoke.data.sets.shards import join_shards
from hubspoke.data.sets.source import SetFile
from hubspoke.errors import InputError
from hubspoke.measures.shapes.ranked import AllPositives, Choice, PhotoChoice

_AUDIT_IT = "To score all of it, audit the run's hubs on it."


def read_foil_table(path: Path) -> tuple[pl.DataFrame, list[str]]:
    """A user's table of pairs, or of captions with labels, and any warnings."""
    file, forms = SetFile([path], ("image", "caption")), table.FORMS[:2]
    with reading(path, "a table of foils"):
        if not file.rows:
            raise InputError(f"{path} has no rows under a header. Add a row for each pair.")
        if not (form := next((form for form in forms if form.recognises(file)), None)):
            raise InputError(
                f"{path} has the columns {', '.join(sorted(file.columns))}. It needs the columns "
                "image, caption and foil, or image, caption and label."
            )
        (found,) = read_sets(file, form, path.stem)
    if not _has_pairs(found):
        raise InputError(
            f"{path} holds its photos. For a study, save them as files and name those."
        )
    rows, warnings = _pairs(found)
    return rows, [*join_shards([path], named=[path])[0].warnings, *warnings]


class PairSets(NamedTuple):
    rows: dict[str, pl.DataFrame]
    """By each set's name."""
    warnings: list[str]
    accounts: dict[str, Account]


def read_foil_sets(places: Sequence[Path], *, reserved: Sequence[str] = ()) -> PairSets:
    """Sets that a study is only tested on, without their training rows."""
    found, warnings = read_files(places)
    for one in found:
        if not _has_pairs(one):
            cause = f"{one.file} has a shape, or holds photos, that a study does not take"
            if one.file.path in places:
                raise InputError(f"{cause}. {_AUDIT_IT}")
            warnings.append(f"{cause}, and was left out. {_AUDIT_IT}")
    sets, usable = PairSets({}, warnings, {}), list(filter(_has_pairs, found))
    for name, one in zip(unique_names(usable, reserved=reserved), usable, strict=True):
        rows, on_pairs = _pairs(one)
        account = Account.of(rows, one.contents.left_out)
        sets.rows[name], sets.accounts[name], on_splits = held_out(rows, account, name)
        warnings += on_pairs + on_splits
    return sets


def too_few_photos(name: str) -> str:
    return f"{name} was left out, as too few of its photos are usable."


def _has_pairs(found: Found) -> bool:
    in_a_table = (Choice, AllPositives, PhotoChoice) if found.format.title is None else ()
    return not found.file.given and found.contents.kind in (None, *in_a_table)


def _pairs(found: Found) -> tuple[pl.DataFrame, list[str]]:
    rows, warnings = found.contents.rows, list(found.contents.warnings)
    if found.contents.kind is AllPositives:
        rows = rows.filter(pl.col("pair").is_not_null() | pl.col("item").is_null())
        warnings.append(f"{found.file}: a study takes each item's first true caption. {_AUDIT_IT}")
    if rows["view"].count():
        warnings.append(f"{found.file}: a study takes whole photos, and no crops. {_AUDIT_IT}")
    return rows.with_columns(item=pl.lit(None, pl.Int64), view=pl.lit(None, pl.String)), warnings
