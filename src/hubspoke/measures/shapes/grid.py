"""Two photos by two captions, where caption k is true of photo k alone."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hubspoke.measures.estimates import Estimate, mean_of
from hubspoke.measures.shapes.item_rows import ItemRows
from hubspoke.measures.shapes.ranked import Ranked
from hubspoke.measures.shapes.shape import above
from hubspoke.measures.spaces import Floats, Integers

CELLS = (0, 0), (0, 1), (1, 1), (1, 0)
"""The photo and the caption of each of an item's four rows, which come in this order."""
# An interaction is rounding if it is under both shares: of its scores' size, and of their range.
_OF_SIZE, _OF_RANGE = 4 * float(np.finfo(np.float32).eps), 1e-3


class Grid(Ranked):
    """Winoground's scores (Thrush et al. 2022). A blind or additive model gets 0 in all three."""

    @cached_property
    def items(self) -> ItemRows:
        return ItemRows.of_table(self._table)

    @property
    def _table(self) -> Integers:
        """(items, 4): the row of each of `CELLS`."""
        return np.arange(len(self.item)).reshape(-1, len(CELLS))

    def leaders(self) -> tuple[Integers, Integers]:
        return self._table[:, [0, 0, 2, 2]].ravel(), self._table[:, [0, 1, 1, 0]].ravel()

    def main_score(self, logits: Floats) -> Estimate:
        """Pairwise accuracy over both pairs of captions. A blind or additive model gets 1/2."""
        true, false = self.pairs
        wins = above(logits[:, false], logits[:, true])
        return mean_of(wins, self.clusters[false], is_share=True)

    def scores(self, logits: Floats) -> dict[str, Estimate]:
        return super().scores(logits) | {"match_score": self.share_of_items(self.matches(logits))}

    def matches(self, logits: Floats) -> Floats:
        """(seeds, items): whether s00 + s11 > s01 + s10, with a tie as half (Zhu et al. 2025).

        A liking for one photo or one caption cancels. An additive model ties, though its two sums
        may be rounded differently.
        """
        s00, s01, s11, s10 = cells = self.cells(logits)
        lead = (s00 - s01) + (s11 - s10)
        rounding = np.minimum(_OF_SIZE * np.abs(cells).max(axis=0), _OF_RANGE * np.ptp(cells, 0))
        return above(np.where(np.abs(lead) > rounding, lead, 0), 0)

    @property
    def official(self) -> Mapping[str, float | None]:
        return {"group_score": 1 / 6, "text_score": 1 / 4, "image_score": 1 / 4}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        s00, s01, s11, s10 = self.cells(logits)
        text, image = (s00 > s01) & (s11 > s10), (s00 > s10) & (s11 > s01)
        return {
            "group_score": self.share_of_items(text & image),
            "text_score": self.share_of_items(text),
            "image_score": self.share_of_items(image),
        }

    def cells(self, logits: Floats) -> Floats:
        """(4, seeds, items): the score of each of `CELLS`. Higher is a better match."""
        return np.moveaxis(-logits[:, self._table], 2, 0)


class ImageGrid(Grid):
    """A grid whose official figure is the image score, as MMVP-VLM's is."""

    @property
    def official(self) -> Mapping[str, float | None]:
        return {"image_score": None, **super().official}


class QuestionGrid(Grid):
    """NaturalBench's scores (Li et al. 2024): two yes/no questions, each asked of both photos."""

    asks = "question"

    @property
    def official(self) -> Mapping[str, float | None]:
        main = {"group_accuracy": 1 / 16, "accuracy": 1 / 2}
        return main | {"question_accuracy": 1 / 4, "image_accuracy": 1 / 4, **super().official}

    def official_scores(self, logits: Floats) -> dict[str, Estimate]:
        s00, s01, s11, s10 = self.cells(logits)
        right = r00, r01, r11, r10 = s00 > 0, s01 < 0, s11 > 0, s10 < 0
        shares = {
            "group_accuracy": np.all(right, axis=0),
            "accuracy": np.mean(right, axis=0),
            "question_accuracy": np.mean([r00 & r10, r01 & r11], axis=0),
            "image_accuracy": np.mean([r00 & r01, r10 & r11], axis=0),
        }
        scores = {metric: self.share_of_items(share) for metric, share in shares.items()}
        return super().official_scores(logits) | scores
