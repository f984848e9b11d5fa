"""The rows of each item. They lie end to end, since one item may have far more than the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.spaces import Integers


@dataclass(frozen=True)
class ItemRows:
    rows: Integers
    sizes: Integers
    """How many of `rows` each item has."""

    @classmethod
    def of_table(cls, table: Integers) -> Self:
        """Makes them from a table of (items, rows of an item)."""
        return cls(table.ravel(), np.full(len(table), table.shape[1]))

    def __len__(self) -> int:
        return len(self.sizes)

    def rows_of(self, item: int) -> Integers:
        return self.rows[self.starts[item] : self.starts[item] + self.sizes[item]]

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def first(self) -> Integers:
        """Each item's first row."""
        return self.rows[self.starts]

    @cached_property
    def item(self) -> Integers:
        """The item of each of `rows`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def only(self, marked: NDArray[np.bool_]) -> Self:
        """The same items, with only those rows of the benchmark that are marked."""
        kept = marked[self.rows]
        return type(self)(self.rows[kept], np.bincount(self.item[kept], minlength=len(self)))

    def crossed(self, other: Self) -> tuple[Integers, Integers]:
        """Pairs each of these rows with each row of the same item in `other`."""
        partners = other.sizes[self.item]
        turns = np.arange(partners.sum()) - np.repeat(np.cumsum(partners) - partners, partners)
        places = np.repeat(other.starts[self.item], partners) + turns
        return np.repeat(self.rows, partners), other.rows[places]
