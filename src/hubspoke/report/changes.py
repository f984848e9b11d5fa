"""What improved and what got worse. The first screen of an audit against a base leads with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hubspoke.analyses.audit.change import (
    BETTER,
    CHANGE,
    SAME,
    WORSE_OFF,
    flipped,
    wording_gain,
)
from hubspoke.analyses.audit.series import BEST
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NOT_MEASURED, Gains
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.table import Cell, Number, Table, number, whole
from hubspoke.runs.cards import SetCard
from hubspoke.runs.names import listed
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Finding, Verdict

_ORDER = WORSE_OFF, BETTER, CANNOT_TELL, SAME, NOT_MEASURED
_MOST_NAMED = 3
_KINDS = {"retrieval": "retrieval", "class": "classification"}


@dataclass(frozen=True)
class Changes:
    """Of a series, it tells only of the best checkpoint."""

    run: RunResults
    verdicts: Mapping[str, Verdict]

    @property
    def _best(self) -> dict[str, Finding]:
        findings = self.verdicts[BEST].findings if BEST in self.verdicts else []
        return {finding.model: finding for finding in findings}

    @property
    def stories(self) -> dict[str, str]:
        """A few sentences, by model."""
        stories = {}
        for card in self.run.cards.judged:
            best = self._best.get(card.name)
            if best or (card.base and card.series is None):
                told = [f"{best.evidence}."] if best else []
                stories[card.name] = " ".join([*told, *self._sentences(card.name)])
        return stories

    def _findings(self, model: str) -> list[tuple[SetCard, Finding]]:
        findings = self.verdicts[CHANGE.name].findings if CHANGE.name in self.verdicts else []
        sets = {card.name: card for card in self.run.cards.sets}
        return [(sets[str(f.dataset)], f) for f in findings if f.model == model]

    def _change(self, model: str, benchmark: SetCard) -> Row | None:
        return Gains(self.run, benchmark).gain(model, str(self.run.cards.base))

    def _sentences(self, model: str) -> Iterator[str]:
        by_answer = {
            answer: [benchmark for benchmark, f in self._findings(model) if f.answer == answer]
            for answer in _ORDER
        }
        for answer in (BETTER, WORSE_OFF):
            if sets := by_answer[answer]:
                yield f"It is {answer} than {self.run.cards.base} {self._by_skill(model, sets)}."
        if wording := [s for s in by_answer[BETTER] if wording_gain(self.run, model, s.name)]:
            yield f"It learned the wording of {_named(wording)}: it gains there with no photo too."
        if sets := by_answer[SAME]:
            yield f"It is the same on {_named(sets)}."
        if sets := by_answer[CANNOT_TELL]:
            yield f"These items do not settle whether it changed on {_named(sets)}."

    def _by_skill(self, model: str, sets: Sequence[SetCard]) -> str:
        skills: dict[str | None, list[tuple[str, str]]] = {}
        for benchmark in sets:
            points = 100 * (((row := self._change(model, benchmark)) and row.value) or 0)
            skill = benchmark.skill or _KINDS.get(benchmark.asks)
            skills.setdefault(skill, []).append((benchmark.name, f"{points:+.0f}"))
        return listed(
            f"at {skill} ({', '.join(map(' '.join, of_skill))})"
            if skill
            else "on " + listed(f"{name} ({points})" for name, points in of_skill)
            for skill, of_skill in skills.items()
        )

    @property
    def table(self) -> Table:
        """Losses come first, since they are what a reader does not expect."""
        scores = {(row.model, row.dataset): row for row in self.run.main_scores()}
        rows: list[list[Cell]] = []
        for model in self.stories:
            for benchmark, finding in sorted(self._findings(model), key=_place):
                if change := self._change(model, benchmark):
                    before, now = (scores[m, benchmark.name] for m in (change.versus, model))
                    counts: list[Cell] = [*map(whole, flipped(self.run, model, benchmark.name))]
                    rows.append(
                        [
                            *(model, benchmark.name, finding.answer),
                            *(Number(number(row).value) for row in (before, now)),
                            number(change, signed=True),
                            *(counts or ["", ""]),
                        ]
                    )
        header = ["model", "data set", "change", "base, %", "now, %", "points", "mended", "broken"]
        reading = (
            f"The score is {self.run.score_title}. A change is the model less "
            f"{self.run.cards.base}, on the same items. An item is mended if only the model gets "
            "it right."
        )
        return Table("changes", "What changed", reading, header, rows)


def _place(case: tuple[SetCard, Finding]) -> int:
    return _ORDER.index(case[1].answer)


def _named(sets: Sequence[SetCard]) -> str:
    return listed(s.name for s in sets) if len(sets) <= _MOST_NAMED else f"{len(sets)} sets"
