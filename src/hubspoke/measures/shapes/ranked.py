"""Shapes whose item is right only if each of its true rows outranks each of its false ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.interventions import spread_over_clusters
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.shape import Shape, above
from hubspoke.measures.spaces import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Ranked(Shape):
    """Items whose true rows must outrank their false ones.

    The official metrics let no tie win, so a blind model often gets less than chance in them.
    Verdicts therefore rest on the single comparisons, in which any guesser gets one half.
    """

    main_metric = "pairwise_accuracy"

    item: Integers
    """The item of each row, or -1 for a row that is in none."""
    part: Integers
    """A number shared by the rows of items that an official metric takes together, or -1."""

    @cached_property
    def items(self) -> ItemRows:
        """Each item's rows, without those that repeat a row to pair it with a further foil."""
        photos, texts = self.leaders()
        rows = np.arange(len(self.item))
        is_repeat = (photos == photos[texts]) & (texts != rows)
        rows = rows[(self.item >= 0) & ~is_repeat]
        rows = rows[np.argsort(self.item[rows], kind="stable")]
        return ItemRows(rows, np.unique(self.item[rows], return_counts=True)[1])

    def item_of_rows(self) -> Integers:
        return self.item

    @cached_property
    def comparisons(self) -> tuple[Integers, Integers]:
        """The true row and the false row of every comparison within an item."""
        trues, falses = self._sides
        return trues.crossed(falses)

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
        first = self.items.first
        chosen = first[spread_over_clusters(self.clusters[first], items, rng)]
        return np.isin(self.item, self.item[chosen])

    def is_right(self, logits: Floats) -> NDArray[np.bool_]:
        """(seeds, items): whether each true row of an item outranks each false one."""
        trues, falses = self._sides
        worst_true, best_false = (
            np.full((len(logits), len(self.items)), bound) for bound in (-np.inf, np.inf)
        )
        for seed, by_row in enumerate(logits):
            np.maximum.at(worst_true[seed], trues.item, by_row[trues.rows])
            np.minimum.at(best_false[seed], falses.item, by_row[falses.rows])
        return np.asarray(worst_true < best_false)

    @cached_property
    def chance_of_item(self) -> float:
        """How often a random order puts all of an item's true rows first."""
        trues, falses = (side.sizes.tolist() for side in self._sides)
        return float(np.mean([1 / math.comb(t + f, t) for t, f in zip(trues, falses, strict=True)]))

    def share_of_items(self, scores: NDArray[np.generic]) -> Estimate:
        return mean_of(scores, self.clusters[self.items.first], is_share=True)

    def first_rows(self, among: NDArray[np.bool_]) -> Integers:
        """For each marked row of an item, the item's first marked row. For any other, itself."""
        leaders = np.arange(len(self.item))
        rows = np.flatnonzero(among & (self.item >= 0))
        _, first, index = np.unique(self.item[rows], return_index=True, return_inverse=True)
        leaders[rows] = rows[first][index]
        return leaders

    @cached_property
    def _sides(self) -> tuple[ItemRows, ItemRows]:
        """Each item's true rows, and its false ones."""
        return self.items.only(~self.foiled), self.items.only(self.foiled)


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
        trues, falses = self._sides
        return bool((trues.sizes == 2).all() and (falses.sizes == 1).all())

    @property
    def triplets(self) -> Integers:
        """(items, 3): each item's two true rows, then its foil. It needs `has_triplets`."""
        trues, falses = self._sides
        return np.column_stack([trues.rows.reshape(-1, 2), falses.rows])

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {"all_positives_accuracy": self.share_of_items(self.is_right(logits))}

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        """The metrics of pairs, and those of single captions, leave out the further true ones."""
        rows = (self.pair >= 0) | (self.item < 0)
        first = Choice(**self.fields_of(rows)).scores(logits[:, rows])
        del first["top1_accuracy"]
        of_all = super().scores(logits)
        return of_all | first | {"ties": of_all["ties"]}


class PhotoChoice(Ranked):
    """One caption, with the photo that it is true of and others."""

    def leaders(self) -> tuple[Integers, Integers]:
        return np.arange(len(self.item)), self.first_rows(np.ones_like(self.foiled))

    @property
    def official(self) -> Mapping[str, float | None]:
        has_one = (self._sides[0].sizes == 1).all()
        return {"top1_accuracy" if has_one else "all_positives_accuracy": self.chance_of_item}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        return {next(iter(self.official)): self.share_of_items(self.is_right(logits))}
