"""Multiple choice: a row for each option of a question, in each order in which they are shown."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hubspoke.measures.estimates import Estimate, all_right, mean_over_parts
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.ranked import Ranked
from hubspoke.measures.spaces import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class MultipleChoice(Ranked):
    """An item is a question. Every metric but circular accuracy takes the options' first order.

    A question's rows lie together, by rotation and then by letter. One such run is a *showing*.
    """

    asks = "choice"
    thresholded = ()

    rotation: Integers
    """0 for the order that the file has."""
    rotations: Integers
    """In how many orders the row's question is asked."""
    letter: Integers
    """0 for A."""

    @cached_property
    def items(self) -> ItemRows:
        rows = np.flatnonzero(self.rotation == 0)
        return ItemRows(rows, np.diff(np.flatnonzero(self.letter[rows] == 0), append=len(rows)))

    @cached_property
    def showings(self) -> ItemRows:
        starts = np.flatnonzero(self.letter == 0)
        return ItemRows(np.arange(len(self.item)), np.diff(starts, append=len(self.item)))

    @property
    def main_rows(self) -> NDArray[np.bool_]:
        return np.asarray(self.rotation == 0)

    def item_of_rows(self) -> Integers:
        return np.where(self.main_rows, self.item, -1)

    def leaders(self) -> tuple[Integers, Integers]:
        return self.first_rows(np.ones_like(self.foiled)), np.arange(len(self.item))

    def sample(self, items: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        return super().sample(items, rng) & self.main_rows

    @property
    def official(self) -> Mapping[str, float | None]:
        by_luck = (1 / self.items.sizes) ** self.rotations[self.items.first]
        return {"choice_accuracy": self.chance_of_item, "circular_accuracy": float(by_luck.mean())}

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        ties = self.share_of_items(self.picks(logits)[:, self._first_showings] < 0)
        return self.official_scores(logits) | {
            self.main_metric: self.main_score(logits),
            "ties": ties,
        }

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """A control scores only the first order, and so has no circular accuracy."""
        scores = {"choice_accuracy": self.share_of_items(self.is_right(logits))}
        if len(self.showings) == self.rotations[self.items.first].sum():
            scores["circular_accuracy"] = self.share_of_items(self.is_always_right(logits))
        return scores

    def picks(self, logits: Floats) -> Integers:
        """(seeds, showings): the row of the option that is picked, or -1 if the best ones tie."""
        showings = self.showings
        is_best = logits == np.minimum.reduceat(logits, showings.starts, axis=1)[:, showings.item]
        counts, rows = (
            np.add.reduceat(is_best * each, showings.starts, axis=1) for each in (1, showings.rows)
        )
        return np.where(counts == 1, rows, -1)

    def is_always_right(self, logits: Floats) -> NDArray[np.bool_]:
        """(seeds, items): whether a question is answered rightly in each order of its options."""
        picks = self.picks(logits)
        right = (picks >= 0) & ~self.foiled[picks]
        return np.asarray(np.logical_and.reduceat(right, self._first_showings, axis=1))

    @cached_property
    def _first_showings(self) -> Integers:
        return np.flatnonzero(self.rotation[self.showings.first] == 0)


class Circular(MultipleChoice):
    """MMBench (Liu et al. 2023), whose own metric is circular accuracy."""

    @property
    def official(self) -> Mapping[str, float | None]:
        return {"circular_accuracy": None, **super().official}


class ChoicesByTask(MultipleChoice):
    """BLINK's score (Fu et al. 2024): the mean over its tasks, which are the parts."""

    def weights(self, parts: Integers) -> Floats:
        """The weight of each of the distinct parts."""
        return np.full(len(parts), 1 / len(parts))

    @property
    def official(self) -> Mapping[str, float | None]:
        return {"macro_accuracy": self._mean(1 / self.items.sizes[None]).value, **super().official}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        macro = self._mean(self.is_right(logits).astype(np.float64))
        return super().official_scores(logits) | {"macro_accuracy": macro}

    def _mean(self, scores: Floats) -> Estimate:
        parts, clusters = self.part[self.items.first], self.clusters[self.items.first]
        return mean_over_parts(scores, parts, clusters, self.weights(np.unique(parts)))


class ChoicesBySource(ChoicesByTask):
    """CV-Bench's score (Tong et al. 2024): the mean of 2D and 3D, each a mean over its sources.

    A part is a source. Those of 2D questions are even, and those of 3D questions odd.
    """

    def weights(self, parts: Integers) -> Floats:
        _, half, sizes = np.unique(parts % 2, return_inverse=True, return_counts=True)
        return np.asarray(1 / (len(sizes) * sizes[half]))


class _InBundles(MultipleChoice):
    """Has metrics in which all the questions of a bundle must be right."""

    @property
    @abc.abstractmethod
    def bundles(self) -> Mapping[str, tuple[Integers, int]]:
        """For each such metric: each row's bundle, and the number of questions in a bundle."""

    @property
    def official(self) -> Mapping[str, float | None]:
        levels = {}
        for metric, (bundles, _) in self.bundles.items():
            index = np.unique(bundles[self.items.first], return_inverse=True)[1]
            levels[metric] = float(np.exp(-np.bincount(index, np.log(self.items.sizes))).mean())
        return {**levels, **super().official}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        """A control's sample may hold only a part of a bundle, which then does not count."""
        scores, first = super().official_scores(logits), self.items.first
        right = self.is_right(logits)
        for metric, (bundles, size) in self.bundles.items():
            if score := all_right(right, bundles[first], size, self.clusters[first]):
                scores[metric] = score
        return scores


class ChoicesInPairs(_InBundles):
    """MMVP's score (Tong et al. 2024): both questions of a pair, which share a part, are right."""

    @property
    def bundles(self) -> Mapping[str, tuple[Integers, int]]:
        return {"pair_accuracy": (self.part, 2)}


class ChoiceGrid(_InBundles):
    """NaturalBench's scores. Group g has the parts 4g + 2 * photo + question."""

    @property
    def bundles(self) -> Mapping[str, tuple[Integers, int]]:
        group = self.part // 4
        return {
            "group_accuracy": (group, 4),
            "question_accuracy": (2 * group + self.part % 2, 2),
            "image_accuracy": (self.part // 2, 2),
        }
