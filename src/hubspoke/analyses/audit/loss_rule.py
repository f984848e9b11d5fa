"""From the read-outs of one model on one set to the place where it loses the skill."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scipy import special

from hubspoke.analyses.audit.read_parts import (
    CONNECTOR,
    JOIN_BY_FACTS,
    JOIN_BY_KERNEL,
    LANGUAGE_MODEL,
    LEAD,
    MATCH,
    PAIRWISE,
    PHOTO_TOWER,
    TEXT_TOWER,
)
from hubspoke.analyses.core.decision_rule import CANNOT_TELL
from hubspoke.analyses.core.grades import grade_in
from hubspoke.runs.names import HAS_IT
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import format_interval

_FOUND_ABOVE, _MISSED_BELOW, _FOUND_FROM = 0.7, 0.85, 0.8
_FEWEST_GROUPS, _FEWEST_IF_GENERATIVE = 80, 50
RULE = (
    "A linear read-out is fitted on a part of the model, and scored on other scenes, captions and "
    f"combinations. It finds the answer if it scores {_FOUND_FROM:.0%} with an interval above "
    f"{_FOUND_ABOVE:.0%}. It cannot find it if it scores less, with an interval below "
    f"{_MISSED_BELOW:.0%}, on at least {_FEWEST_GROUPS} groups, or {_FEWEST_IF_GENERATIVE} for a "
    "generative model. That does not show that the answer is absent. "
    "The join, or a generative model's answer, is named if a read-out there finds the "
    "answer and beats the model's own match score. A bias is named if that match score has the "
    "skill, and is higher than independent errors would make it."
)
ADVICE = {
    "photo tower": "Train the photo tower, or choose another, on photos that differ only in this.",
    "text tower": "Train the text tower, or choose another, on captions that differ only in this.",
    "both towers": "Train both towers on photos and captions that differ only in this.",
    "join": "Keep both towers frozen, and train a new join between them on groups like these.",
    "bias": "Calibrate it: take from each caption's score its mean score on similar photos.",
    "connector": "Keep the photo tower, and train the connector or let it pass on more tokens.",
    "language model": "Fine-tune the language model on questions about this, with the rest frozen.",
    "answer": "Try other prompts, or train only a head or an adapter on its later layers.",
}
"""What to train or change, by the place."""
_TITLES = {
    PHOTO_TOWER: "its photo tower",
    TEXT_TOWER: "its text tower",
    CONNECTOR: "its connector's output",
    LANGUAGE_MODEL: "its language model",
}


class Loss(NamedTuple):
    place: str
    evidence: str
    advice: str
    """What to train or change. For "cannot tell", what would settle it, if that is known."""


def fewest_groups(*, is_generative: bool) -> int:
    """A read-out that is fitted on fewer may miss an answer that is there.

    A generative model's stages are each set against the next, and its groups cost much more.
    """
    return _FEWEST_IF_GENERATIVE if is_generative else _FEWEST_GROUPS


def locate(rows: Iterable[Row], *, is_generative: bool) -> Loss:
    """Judges the rows of `read_parts`."""
    read = _ReadOuts(list(rows), fewest_groups(is_generative=is_generative))
    if read.is_biased:
        place = "answer" if is_generative else "bias"
        evidence = (
            f"Its match score is {format_interval(read.scores[MATCH])}%, so it can pair photos "
            "with captions, and a liking for one caption hides that"
        )
        return Loss(place, evidence, ADVICE["bias"])
    place = _along_stages(read) if is_generative else _among_towers(read)
    return Loss(place, ". ".join(read.sentences()), ADVICE.get(place) or read.remedy())


class _ReadOuts:
    def __init__(self, rows: list[Row], fewest_groups: int) -> None:
        self._fewest_groups = fewest_groups
        self.scores = {str(row.metric): row for row in rows if row.analysis != LEAD}
        self._leads = [row for row in rows if row.analysis == LEAD]
        self._least_match, self._groups = self.scores[MATCH].low or 0, self.scores[MATCH].n or 0

    @property
    def is_biased(self) -> bool:
        """Whether the match score has the skill, by more than adding two noisy margins explains."""
        pairwise = float(special.ndtri(self.scores[PAIRWISE].value or 0))
        by_noise = special.ndtr(math.sqrt(2) * pairwise)
        match = self.scores[MATCH]
        return grade_in(match) == HAS_IT and bool((match.low or 0) > by_noise)

    def finds(self, part: str) -> bool:
        row = self.scores.get(part)
        return bool(row and (row.low or 0) > _FOUND_ABOVE and (row.value or 0) >= _FOUND_FROM)

    def misses(self, part: str) -> bool:
        """A read-out that is clearly below the match score is too weak to blame its part."""
        row = self.scores.get(part)
        if row is None or row.high is None or self._groups < self._fewest_groups:
            return False
        return (row.value or 0) < _FOUND_FROM and self._least_match <= row.high < _MISSED_BELOW

    def beats_the_model(self, part: str) -> bool:
        """Whether it finds the answer, and leads the match score and any control."""
        leads = (row for row in self._leads if row.metric == part)
        return self.finds(part) and all((row.low or 0) > 0 for row in leads)

    def sentences(self) -> Iterator[str]:
        yield f"Its match score is {format_interval(self.scores[MATCH])}%"
        by_outcome: dict[str, list[str]] = {}
        for part, title in _TITLES.items():
            if row := self.scores.get(part):
                outcome = "leaves it open"
                if self.finds(part) or self.misses(part):
                    outcome = "finds the answer" if self.finds(part) else "cannot find it"
                by_outcome.setdefault(outcome, []).append(f"in {title} at {format_interval(row)}%")
        for outcome, parts in by_outcome.items():
            yield f"A linear read-out {outcome} {', and '.join(parts)}"
        joins = [part for part in (JOIN_BY_FACTS, JOIN_BY_KERNEL) if part in self.scores]
        if joins:
            best = max(joins, key=lambda p: (self.beats_the_model(p), self.scores[p].value))
            yield f"A new join of the frozen towers scores {format_interval(self.scores[best])}%"
        if JOIN_BY_KERNEL in joins and self._matches_by_artefact:
            yield "It does about as well with other groups' captions, so it may go by an artefact"
        elif joins == [JOIN_BY_KERNEL] and self.misses(JOIN_BY_KERNEL):
            yield "So a linear read-out cannot find the answer, though it may be there"

    def remedy(self) -> str:
        """What would settle an open place. It is empty if no part was read."""
        if self.scores.keys() <= {MATCH, PAIRWISE}:
            return ""
        if self._groups < self._fewest_groups:
            return f"Score at least 100 groups: a read-out has only {self._groups} here."
        if PHOTO_TOWER not in self.scores:
            return "Audit it on the drawn sets, whose known facts let each part be read alone."
        return "More groups may settle it, unless it loses a little in each of several parts."

    @property
    def _matches_by_artefact(self) -> bool:
        controls = (row for row in self._leads if row.versus != MATCH)
        return self.finds(JOIN_BY_KERNEL) and any((row.low or 0) <= 0 for row in controls)


def _among_towers(read: _ReadOuts) -> str:
    towers = PHOTO_TOWER, TEXT_TOWER
    by_facts = read.beats_the_model(JOIN_BY_FACTS) and all(map(read.finds, towers))
    if by_facts or read.beats_the_model(JOIN_BY_KERNEL):
        return "join"
    # A tower whose read-out is open may be at fault too, so the other is not named alone.
    if not all(read.finds(tower) or read.misses(tower) for tower in towers):
        return CANNOT_TELL
    match tuple(map(read.misses, towers)):
        case True, True:
            return "both towers"
        case True, False:
            return "photo tower"
        case False, True:
            return "text tower"
    return CANNOT_TELL


def _along_stages(read: _ReadOuts) -> str:
    """The step after the last one that has the answer. What a later step has, none before lost."""
    if read.beats_the_model(LANGUAGE_MODEL):
        return "answer"
    if not read.misses(LANGUAGE_MODEL):
        return CANNOT_TELL
    if read.finds(CONNECTOR):
        return "language model"
    if not read.misses(CONNECTOR):
        return CANNOT_TELL
    if read.finds(PHOTO_TOWER):
        return "connector"
    return "photo tower" if read.misses(PHOTO_TOWER) else CANNOT_TELL
