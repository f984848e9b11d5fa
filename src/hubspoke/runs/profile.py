"""An audit's profile: each model's grade on each set, and where it loses a skill.

The page, the terminal and a notebook all show it, so it is read from the stored run alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.leaning import Lean, find_leans
from hubspoke.runs.results import Row
from hubspoke.runs.snapshot import Snapshot
from hubspoke.runs.verdicts import Finding

_SKILLS = "object", "colour", "binding", "position", "count", "size", "negation"
# A blind rule is shown beside a grade once it is this far from chance.
_BLIND_LEAD = 0.1
_HALF_A_POINT, _SHORT_LETTERS = 0.005, 60


class Graded(NamedTuple):
    """One model on one set."""

    model: str
    benchmark: SetCard
    grade: Finding
    score: Row | None
    """The score and the interval that the grade rests on."""
    lost: Finding | None
    """Where the model loses a skill that is short."""
    plain: Row | None
    """Its plain score, if the grade rests on a lower one that leaves out what a blind rule gets."""
    published: Row | None
    """Its score in the benchmark's own metric, if that is not the grade's."""

    @property
    def place(self) -> str | None:
        """The part of the model that loses the skill, if one was found."""
        return self.lost.answer if self.lost and not self.lost.is_open else None

    @property
    def advice(self) -> str:
        """The sentence on what to change, or on what would settle an open grade or place."""
        finding = self.lost or self.grade
        text = finding.advice or finding.remedy
        return text and f"{text[0].upper()}{text[1:].rstrip('.')}."


class SetLine(NamedTuple):
    """One set, with every model's grade on it."""

    benchmark: SetCard
    grades: list[Graded]
    blind: float | None
    """The best blind baseline's score, either way round, if that is well above chance."""

    @property
    def title(self) -> str:
        return self.benchmark.skill or self.benchmark.name


@dataclass(frozen=True)
class Profile:
    stored: Snapshot

    @property
    def models(self) -> list[ModelCard]:
        return self.stored.cards.judged

    @cached_property
    def lines(self) -> list[SetLine]:
        """The graded sets by skill, drawn scenes before real photos, and then those of no skill."""
        sets = self.stored.cards.judged_sets
        order = list(dict.fromkeys([*_SKILLS, *(s.skill for s in sets if s.skill), None]))
        lines = (
            SetLine(benchmark, list(self._grades_on(benchmark)), self._best_blind(benchmark))
            for benchmark in sorted(sets, key=lambda s: (order.index(s.skill), not s.is_drawn))
        )
        return [line for line in lines if line.grades]

    @property
    def has_both_kinds(self) -> bool:
        """Whether drawn scenes stand beside other sets."""
        return len({line.benchmark.is_drawn for line in self.lines}) > 1

    def grades_of(self, model: str) -> list[Graded]:
        return [graded for line in self.lines for graded in line.grades if graded.model == model]

    def advice(self, graded: Graded) -> str:
        """Returns a row's advice, or refers to an earlier row that has the same long sentence."""
        first = next(g for line in self.lines for g in line.grades if g.advice == graded.advice)
        if first is graded or len(graded.advice) < _SHORT_LETTERS:
            return graded.advice
        whom = f"{first.model} on " if first.model != graded.model else ""
        return f"As for {whom}{first.benchmark.name}."

    def conflict(self, model: str) -> Finding | None:
        """Which input a model believes when photo and text disagree."""
        return self._findings.get(("conflict", model, None))

    def leans(self, model: str) -> list[Lean]:
        found = find_leans(self._rows("foil"), self.stored.cards, self.stored.manifest["models"])
        return [lean for lean in found if lean.model == model]

    def _grades_on(self, benchmark: SetCard) -> Iterator[Graded]:
        official = next(iter(benchmark.official), None)
        is_published = official != benchmark.metric and not benchmark.is_drawn
        for card in self.models:
            labels = card.name, benchmark.name
            if not (grade := self._findings.get(("skill", *labels))):
                continue
            score = self._scores.get(("skill", *labels, "pairwise_accuracy"))
            plain = self._scores.get(("foil", *labels, benchmark.metric))
            discount = (plain.value or 0) - (score.value or 0) if score and plain else 0
            yield Graded(
                card.name,
                benchmark,
                grade,
                score,
                lost=self._findings.get(("lost_in", *labels)),
                plain=plain if discount >= _HALF_A_POINT else None,
                published=self._scores.get(("foil", *labels, official)) if is_published else None,
            )

    def _best_blind(self, benchmark: SetCard) -> float | None:
        labels = benchmark.name, benchmark.metric
        rows = (self._scores.get(("foil", card.name, *labels)) for card in self.stored.cards.blind)
        scores = [
            max(row.value, 1 - row.value)
            for row in rows
            if row and row.value is not None
            if not (row.low or 0.0) <= benchmark.chance <= (row.high or 0.0)
        ]
        best = max(scores, default=0)
        return best if best >= benchmark.chance + _BLIND_LEAD else None

    @cached_property
    def _findings(self) -> dict[tuple[str, str, str | None], Finding]:
        return {
            (verdict.name, finding.model, finding.dataset): finding
            for verdict in self.stored.verdicts
            for finding in verdict.findings
        }

    @cached_property
    def _scores(self) -> dict[tuple[str | None, ...], Row]:
        rows = [*self._rows("skill"), *self._rows("foil")]
        return {(row.analysis, row.model, row.dataset, row.metric): row for row in rows}

    def _rows(self, analysis: str) -> Sequence[Row]:
        is_plain = pl.all_horizontal(pl.col("versus", "condition", "step", "seed").is_null())
        rows = self.stored.results.filter(is_plain, analysis=analysis).select(Row._fields)
        return list(map(Row._make, rows.rows()))


def read_profile(stored: Snapshot) -> Profile | None:
    """Returns None for a run with no grades, such as a study."""
    return profile if (profile := Profile(stored)).lines else None
