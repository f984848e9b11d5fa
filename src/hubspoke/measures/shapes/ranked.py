"""Shapes whose item is right only if each of its true rows outranks each of its false ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.interventions import spread_over_clusters
from hubspoke.measures.shapes.shape import Shape, above
from hubspoke.measures.spaces import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Ranked(Shape):
    """Its official metrics let no tie win, so a blind model often gets less than chance in them.

    Verdicts therefore rest on the single comparisons, in which any guesser gets one half.
    """

    main_metric = "pairwise_accuracy"

    item: Integers
    """Shared by the rows of an item, and -1 for a row that is in none."""
    part: Integers
    """Shared by the rows of items that an official metric takes together, and else -1."""

    @cached_property
    def items(self) -> Integers:
        """A row that repeats another of its item, to pair it with a further foil, is left out."""
        photos, texts = self.leaders()
        rows = np.arange(len(self.item))
        is_repeat = (photos == photos[texts]) & (texts != rows)
        rows = rows[(self.item >= 0) & ~is_repeat]
        rows = rows[np.argsort(self.item[rows], kind="stable")]
        _, first, index = np.unique(self.item[rows], return_index=True, return_inverse=True)
        places = np.arange(len(rows)) - first[index]
        table = np.full((len(first), places.max(initial=0) + 1), -1)
        table[index, places] = rows
        return table

    def item_of_rows(self) -> Integers:
        return self.item

    @cached_property
    def comparisons(self) -> tuple[Integers, Integers]:
        """The true row and the false row of each two that meet in an item."""
        is_true, is_false = self._sides
        item, true, false = np.nonzero(is_true[:, :, None] & is_false[:, None, :])
        return self.items[item, true], self.items[item, false]

    def main_score(self, logits: Floats) -> Estimate:
        true, false = self.comparisons
        wins = above(logits[:, false], logits[:, true])
        return mean_of(wins, self.clusters[false], is_share=True)

    @property
    def counted_in_an_item(self) -> float:
        return self.main_score(np.zeros((1, len(self.item)))).n / len(self.items)

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        true, false = self.comparisons
        ties = mean_of(logits[:, false] == logits[:, true], self.clusters[false], is_share=True)
        return super().scores(logits) | {self.main_metric: self.main_score(logits), "ties": ties}

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        first = self.items[:, 0]
        chosen = first[spread_over_clusters(self.clusters[first], items, rng)]
        return np.isin(self.item, self.item[chosen])

    def is_right(self, logits: Floats) -> NDArray[np.bool_]:
        """(seeds, items)"""
        (is_true, is_false), own = self._sides, logits[:, self.items]
        worst_true = np.where(is_true, own, -np.inf).max(axis=2)
        return np.asarray(worst_true < np.where(is_false, own, np.inf).min(axis=2))

    @cached_property
    def chance_of_item(self) -> float:
        """How often a random order puts all of an item's true rows first."""
        trues, falses = (side.sum(axis=1).tolist() for side in self._sides)
        return float(np.mean([1 / math.comb(t + f, t) for t, f in zip(trues, falses, strict=True)]))

    def share_of_items(self, scores: NDArray[np.generic]) -> Estimate:
        return mean_of(scores, self.clusters[self.items[:, 0]], is_share=True)

    def first_rows(self, among: NDArray[np.bool_]) -> Integers:
        """For each marked row of an item, the item's first marked row. For any other, itself."""
        leaders = np.arange(len(self.item))
        rows = np.flatnonzero(among & (self.item >= 0))
        _, first, index = np.unique(self.item[rows], return_index=True, return_inverse=True)
        leaders[rows] = rows[first][index]
        return leaders

    @cached_property
    def _sides(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        is_row, foiled = self.items >= 0, self.foiled[self.items]
        return is_row & ~foiled, is_row & foiled


class Choice(Ranked):
    """One photo, with a true caption and several foils. The true one is repeated for each foil."""

    def leaders(self) -> tuple[Integers, Integers]:
        photos = self.first_rows(np.ones_like(self.foiled))
        return photos, self.first_rows(~self.foiled & (self.pair >= 0))

    @property
    def official(self) -> Mapping[str, float | None]:
        return {"top1_accuracy": self.chance_of_item}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {"top1_accuracy": self.share_of_items(self.is_right(logits))}


class AllPositives(Choice):
    """One photo, with several true captions that must all win. Only the first is in `pair`s."""

    main_metric = "all_pairs_accuracy"

    @property
    def official(self) -> Mapping[str, float | None]:
        official = {"all_positives_accuracy": self.chance_of_item}
        if self.has_triplets:
            official["text_only_accuracy"] = 1 / 3
        return official

    @property
    def has_triplets(self) -> bool:
        """Whether each item has two true captions and one foil, as in SugarCrepe++."""
        is_true, is_false = self._sides
        return bool((is_true.sum(axis=1) == 2).all() and (is_false.sum(axis=1) == 1).all())

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {"all_positives_accuracy": self.share_of_items(self.is_right(logits))}

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        """The metrics of pairs, and those of single captions, leave out the further true ones."""
        rows = (self.pair >= 0) | (self.item < 0)
        first = Choice(**self.fields_of(rows)).scores(logits[:, rows])
        del first["top1_accuracy"]
        own = super().scores(logits)
        return own | first | {"ties": own["ties"]}


class PhotoChoice(Ranked):
    """One caption, with the photo that it is true of and others."""

    def leaders(self) -> tuple[Integers, Integers]:
        return np.arange(len(self.item)), self.first_rows(np.ones_like(self.foiled))

    @property
    def official(self) -> Mapping[str, float | None]:
        has_one = (self._sides[0].sum(axis=1) == 1).all()
        return {"top1_accuracy" if has_one else "all_positives_accuracy": self.chance_of_item}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {next(iter(self.official)): self.share_of_items(self.is_right(logits))}
