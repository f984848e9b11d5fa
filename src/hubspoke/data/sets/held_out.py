"""Keeps a set's training rows out of its score, wherever its split is named."""

import re
from collections.abc import Collection

import polars as pl

from hubspoke.data.account import Account, leave_out
from hubspoke.data.records import can_be_scored
from hubspoke.errors import InputError

IN_SPLIT = {"train": "in the training split", "validation": "in the validation split"}
_TRAINING, _HELD_OUT = (
    re.compile(rf"(?<![a-z])(?:{names})(?![a-z])", re.IGNORECASE)
    for names in ("train|training", "test|testing|val|valid|validation|dev")
)
_SHARD_NUMBERS = re.compile(r"-\d+-of-\d+(?:-\w+)?$")


def held_out(
    rows: pl.DataFrame, account: Account, name: str
) -> tuple[pl.DataFrame, Account, list[str]]:
    """The rows to score, their account, and any warning.

    Training items go, and so do validation items where there are test items. A set that has
    nothing but training items is scored as it is.
    """
    splits = set(rows["split"].unique())
    if splits == {"train"}:
        return rows, account, [f"Every row of {name} has the split train. They were all scored."]
    before = account.scored
    for split in ("train", "validation") if "test" in splits else ("train",):
        rows, account = leave_out(rows, account, pl.col("split") == split, IN_SPLIT[split])
    if not can_be_scored(rows):
        raise InputError(
            f"Outside its training and validation splits, {name} does not have both true captions "
            "and foils. Add them, or remove the column split to score all its rows."
        )
    warning = (
        f"{before - account.scored:,} of the {before:,} items of {name} were left out, as their "
        "split is for training or validation. To score them too, remove the column split."
    )
    return rows, account, [warning] if account.scored < before else []


def training_splits(names: Collection[str]) -> set[str]:
    """Those names of files or splits that say "train" where another says "test", or the like."""

    def pattern(words: re.Pattern[str], name: str) -> str | None:
        blanked, count = words.subn("*", _SHARD_NUMBERS.sub("", name))
        return blanked if count else None

    tested = {pattern(_HELD_OUT, name) for name in names} - {None}
    return {name for name in names if pattern(_TRAINING, name) in tested}
