"""How many items of a set were read, and why each that is not scored was left out.

An item is the rows that are judged together: a pair, a choice, a two-by-two group, or a caption or
question that stands alone.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Marks = pl.Expr | pl.Series | NDArray[np.bool_] | Sequence[bool]
"""True for some of a set's rows."""

# A reason is shown behind its count, as in "12 beyond the limit".
BEYOND_LIMIT = "beyond the limit"
NOT_NEEDED = "not needed, as every grade was settled"
BEYOND_DEFAULT = "not reached without --until-settled"
BEYOND_BUDGET = "not reached, as the time of --budget ran out"
UNUSABLE_PHOTO = "with a missing or damaged photo"


@dataclass(frozen=True)
class Account:
    read: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    """By reason. An item counts under the first reason that took it."""

    @classmethod
    def of(cls, rows: pl.DataFrame, left_out: Mapping[str, int] | None = None) -> Self:
        """The account of a set that was just read. The items `left_out` got no rows."""
        counts = +Counter(left_out)
        return cls(count_items(rows) + counts.total(), dict(counts))

    @property
    def scored(self) -> int:
        return self.read - sum(self.left_out.values())


def leave_out(
    rows: pl.DataFrame, account: Account, marks: Marks, reason: str
) -> tuple[pl.DataFrame, Account]:
    """The rows and the account without each item that has a marked row."""
    marked = rows.select(marks).to_series() if isinstance(marks, pl.Expr) else pl.Series(marks)
    items = item_numbers(rows)
    lost = items.filter(marked.fill_null(False)).unique()
    left_out = Counter(account.left_out) + Counter({reason: len(lost)})
    return rows.filter(~items.is_in(lost.implode())), Account(account.read, dict(left_out))


def item_numbers(rows: pl.DataFrame) -> pl.Series:
    """For each row, the place of the first row of its item."""
    first = pl.col("place").min()
    # Derived foils are all pairs, and have no column of items.
    item = pl.col("item") if "item" in rows.columns else pl.lit(None, pl.Int64)
    numbered = rows.select("pair", item=item, place=pl.int_range(pl.len()))
    return numbered.select(
        pl.when(pl.col("item").is_not_null())
        .then(first.over("item"))
        .when(pl.col("pair").is_not_null())
        .then(first.over("pair"))
        .otherwise("place")
    ).to_series()


def count_items(rows: pl.DataFrame) -> int:
    return item_numbers(rows).n_unique()
