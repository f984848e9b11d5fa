"""Turns an interval into an answer, and says how much more data an open answer needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hubspoke.analyses.core.differences import judged_differences
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.measures.intervals import FEWEST_CLUSTERS, Interval, Margins
from hubspoke.runs.cards import SetCard
from hubspoke.runs.names import ADDITIVE, CHANCE, NO_PHOTO, REVERSED, SHUFFLED_IMAGE
from hubspoke.runs.results import IDENTITY, Row
from hubspoke.runs.verdicts import format_interval

YES, NO, WORSE = "yes", "no", "no, worse"
CANNOT_TELL, NOT_MEASURED, DID_NOT_TRAIN = "cannot tell", "not measured", "did not train"
_CONTROLS = {
    SHUFFLED_IMAGE: "shuffled photos",
    ADDITIVE: "its additive projection",
    NO_PHOTO: "itself with no photo",
}


class Answer(NamedTuple):
    answer: str
    evidence: str
    same_as: str | None = None
    """The name of another question that rests on the same test."""


def judge(difference: Row, margins: Margins) -> str:
    """Returns the answer that a difference's interval gives: is it a gain?"""
    if difference.low is None or difference.high is None:
        return CANNOT_TELL
    side = margins.side(Interval(difference.low, difference.high))
    return {1: YES, 0: NO, -1: WORSE, None: CANNOT_TELL}[side]


def by_answer(answers: Mapping[str, str]) -> dict[str, list[str]]:
    """Names grouped by their answer, from "yes" to "cannot tell" and "did not train"."""
    rank = {YES: -1, CANNOT_TELL: 1, DID_NOT_TRAIN: 2}
    order = sorted(set(answers.values()), key=lambda key: (rank.get(key, 0), key))
    return {key: [name for name, answer in answers.items() if answer == key] for key in order}


@dataclass(frozen=True)
class Gains:
    """The paired differences on one benchmark, and the answers that they give."""

    run: RunResults
    benchmark: SetCard

    @property
    def margins(self) -> Margins:
        return Margins(self.run.margin)

    def gain(
        self, model: str, rival: str, condition: str | None = None, metric: str | None = None
    ) -> Row | None:
        return self.run.results.one(
            judged_differences(self.run.cards),
            model=model,
            versus=rival,
            dataset=self.benchmark.name,
            condition=condition,
            metric=metric or self.benchmark.metric,
        )

    def against(self, gain: Row | None, *, beside: Sequence[Row] = ()) -> Answer:
        """Returns the answer that `gain` gives. A yes also needs the rows in `beside` settled."""
        if gain is None:
            return Answer(NOT_MEASURED, "too few test photos")
        evidence = f"{format_interval(gain, signed=True)} over {_rival(gain)}"
        answer = judge(gain, self.margins)
        if answer == CANNOT_TELL:
            evidence += f". {self.shortfall([gain])}"
            still_open = [row for row in (gain, *beside) if judge(row, self.margins) == CANNOT_TELL]
            hardest = max(still_open, key=self._growth)
            if hardest is not gain and (gain.value or 0) > 0:
                evidence += (
                    f". A yes must also settle its {format_interval(hardest, signed=True)} over "
                    f"{_rival(hardest)}, which takes {self._enough([hardest])[1]}"
                )
        return Answer(answer, evidence)

    def shortfall(self, differences: Sequence[Row]) -> str:
        """Returns a sentence on what it would take to settle these open differences."""
        if any(row.low is None for row in differences):
            return f"Short of photos: an interval needs at least {FEWEST_CLUSTERS} unrelated ones"
        if not all(self._needed("growth_needed", row) for row in differences):
            return "Short of photos and seeds, by more than any study could have"
        return "Short of {}: {} would settle it".format(*self._enough(differences))

    def _enough(self, differences: Sequence[Row]) -> tuple[str, str]:
        """What these differences are short of, and how much of it would settle them."""
        growths = {row: self._needed("growth_needed", row) for row in differences}
        if not all(growths.values()):
            return "photos", "more photos than any study could have"
        needs = {}
        growth = max(map(self._growth, differences))
        if growth > 1:
            needs["photos"] = f"{rounded_up(growth * self.benchmark.photos):,} test photos"
            if self.run.manifest.get("limit"):
                needs["photos"] += " (so a higher --limit, if the set has them)"
        if sampled := [row for row in differences if self._sampled_share(row) < 1]:
            items = max(growths[row] * self._items(row) for row in sampled)
            needs["control items"] = f"--controls {rounded_up(items)}"
        if seeds := max(self._needed("seeds_needed", row) for row in differences):
            repeats = "seeds" if self.run.is_study else "prompts"
            needs[repeats] = f"{seeds:.0f} {repeats}"
        return " and ".join(needs), f"about {' and '.join(needs.values())}"

    def _growth(self, difference: Row) -> float:
        """Returns the factor by which the set's photos must grow to settle a difference."""
        growth = self._needed("growth_needed", difference) or math.inf
        return growth * self._sampled_share(difference)

    def _needed(self, analysis: str, difference: Row) -> float:
        labels = {name: getattr(difference, name) for name in IDENTITY[1:]}
        row = self.run.results.one(analysis, **labels)
        return row.value if row and row.value else 0

    def _sampled_share(self, difference: Row) -> float:
        """The share of the set's items that a difference was measured on."""
        whole = (
            self.gain(str(difference.model), CHANCE) if difference.condition in _CONTROLS else None
        )
        return difference.n / whole.n if whole and whole.n and difference.n else 1

    def _items(self, difference: Row) -> float:
        return (difference.n or 0) / self.benchmark.comparisons


def _rival(difference: Row) -> str:
    rival = str(_CONTROLS.get(str(difference.condition), difference.versus))
    return f"{rival}, reversed" if difference.condition == REVERSED else rival


def rounded_up(count: float) -> int:
    """Rounds up to two significant digits."""
    step = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return int(math.ceil(count / step) * step)
