"""Withholds a "no" that may come from foils that a token limit cut to their true captions."""

from collections.abc import Callable
from dataclasses import dataclass

from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NO, WORSE, Answer, Gains
from hubspoke.measures.intervals import Interval, Margins
from hubspoke.runs.cards import ModelCard


def unless_cut(ask: Callable[[Gains, ModelCard], Answer], gains: Gains, card: ModelCard) -> Answer:
    """Returns `ask`'s answer, or "cannot tell" for a no that winning the cut ties could change.

    The ties stay in the model's scores, since they are what it gives on the benchmark.
    """
    answer, labels = ask(gains, card), {"model": card.name, "dataset": gains.benchmark.name}
    cut = gains.run.results.one("datasets", **labels, metric="cut_foils")
    if answer.answer not in (NO, WORSE) or not (cut and cut.value and cut.n):
        return answer
    at_best = ask(_AtBest(gains.run, gains.benchmark, cut.value / cut.n / 2), card)
    if at_best.answer in (NO, WORSE):
        return at_best
    evidence = (
        f"{answer.evidence}. But its token limit makes {cut.value:,.0f} of {cut.n:,} foils one "
        "input with their true captions. Shorten those captions, or leave them out"
    )
    return answer._replace(answer=CANNOT_TELL, evidence=evidence)


@dataclass(frozen=True)
class _AtBest(Gains):
    withheld: float
    """The most that the ties take from a score. A tie counts half."""

    @property
    def margins(self) -> Margins:
        withheld = self.withheld

        class Lenient(Margins):
            def side(self, bounds: Interval) -> int | None:
                return super().side(Interval(bounds.low, bounds.high + withheld))

        return Lenient(*super().margins)
