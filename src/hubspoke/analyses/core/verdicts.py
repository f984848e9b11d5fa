"""Asks one question of each model on each benchmark, and sums up the answers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hubspoke.analyses.core.cut_foils import unless_cut
from hubspoke.analyses.core.decision_rule import (
    DID_NOT_TRAIN,
    NOT_MEASURED,
    Answer,
    Gains,
    by_answer,
)
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import stalls
from hubspoke.measures.shapes.shape import IN_GALLERIES
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.names import hub_title
from hubspoke.runs.verdicts import Finding, Verdict


class Question(NamedTuple):
    name: str
    text: str


def verdict(
    run: RunResults,
    question: Question,
    *,
    rule: str,
    ask: Callable[[Gains, ModelCard], Answer],
    models: Sequence[ModelCard],
    remark: Callable[[Sequence[ModelCard]], str] = lambda _: "",
    takes_galleries: bool = False,
) -> Verdict:
    """Asks each model `question` on each judged set, and returns the verdict.

    `remark` gives the words that follow the models that share an answer, in a study's summary.
    """

    def answer(card: ModelCard, benchmark: SetCard) -> Answer:
        if reason := dict(card.skipped).get(benchmark.name):
            return Answer(NOT_MEASURED, reason)
        if benchmark.asks in IN_GALLERIES and not takes_galleries:
            return Answer(NOT_MEASURED, "retrieval and classes have no foils")
        return if_trained(run, unless_cut(ask, Gains(run, benchmark), card), card)

    findings = [
        Finding(
            model=card.name,
            dataset=benchmark.name,
            **answer(card, benchmark)._asdict(),
        )
        for card in models
        for benchmark in run.cards.judged_sets
    ]
    shown = [finding for finding in findings if not finding.same_as]
    summary = _by_model(run, shown, remark) if run.is_study else _by_set(run, shown)
    return Verdict(
        name=question.name,
        question=question.text,
        summary=list(summary),
        rule=rule,
        findings=findings,
    )


def verdict_by_model(
    run: RunResults,
    question: Question,
    *,
    rule: str,
    ask: Callable[[RunResults, ModelCard], Answer],
) -> Verdict:
    """Asks each judged model a question that is about no one set, and returns the verdict."""
    findings = [
        Finding(model=card.name, dataset=None, **ask(run, card)._asdict())
        for card in run.cards.judged
    ]
    return Verdict(
        name=question.name,
        question=question.text,
        summary=[(finding.answer, finding.model) for finding in findings],
        rule=rule,
        findings=findings,
    )


def not_measured(
    question: Question, reason: str, *, rule: str, models: Sequence[ModelCard] = ()
) -> Verdict:
    return Verdict(
        name=question.name,
        question=question.text,
        summary=[(NOT_MEASURED, reason)],
        rule=rule,
        findings=[
            Finding(model=card.name, dataset=None, answer=NOT_MEASURED, evidence=reason)
            for card in models
        ],
    )


def if_trained(run: RunResults, answer: Answer, model: ModelCard) -> Answer:
    """Returns `answer`, or "did not train" if the model has a stalled seed."""
    if stall := stalls(run).get(model.name):
        return answer._replace(answer=DID_NOT_TRAIN, evidence=stall)
    return answer


def _by_model(
    run: RunResults, findings: Sequence[Finding], remark: Callable[[Sequence[ModelCard]], str]
) -> Iterator[tuple[str, str]]:
    """Each answer with its models. A hub is named in place of its models if all are among them."""
    asked = [run.cards.model(finding.model) for finding in findings]
    for answer, names in by_answer({finding.model: finding.answer for finding in findings}).items():
        cards, titles = list(map(run.cards.model, names)), []
        for card in cards:
            family = {other.name for other in asked if other.hub == card.hub}
            is_whole = len(family) > 1 and family <= set(names)
            titles.append(hub_title(str(card.hub)) if is_whole else card.name)
        yield answer, ", ".join(dict.fromkeys(titles)) + remark(cards)


def _by_set(run: RunResults, findings: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    """Each model's answers, with the benchmarks on which they hold."""
    for model, of_model in itertools.groupby(findings, lambda finding: finding.model):
        for answer, sets in by_answer({str(f.dataset): f.answer for f in of_model}).items():
            is_all = 1 < len(sets) == len(run.cards.judged_sets)
            yield answer, f"{model} on {'every set' if is_all else ', '.join(sets)}"
