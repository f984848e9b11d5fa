"""Does one model beat another? Each two hubs of a study, or each two models of an audit."""

import itertools
from collections.abc import Iterator, Sequence

from hubspoke.analyses.analysis import Analysis, Part
from hubspoke.analyses.answers import Answer, Gains, by_answer
from hubspoke.analyses.differences import (
    CONVERGED_PROBE,
    DIFFERENCES,
    PAPERS_PROBE,
    Comparison,
    difference,
    family_rows,
)
from hubspoke.analyses.evidence import Evidence
from hubspoke.analyses.record import Record
from hubspoke.analyses.rows import difference_rows
from hubspoke.analyses.scores import averages
from hubspoke.analyses.verdicts import Question, if_trained, verdict
from hubspoke.display.table import Cell, Number, Table, number
from hubspoke.measures.shapes.foils import Pairs
from hubspoke.runs.cards import Cards, ModelCard
from hubspoke.runs.names import FOIL
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Finding, Verdict

ARCHITECTURE = Question("architecture", "Does the fusion beat concatenation?")
HUBS = Question("hubs", "Does one hub beat another?")


def _measure(evidence: Evidence) -> Iterator[Row]:
    cards = evidence.cards
    for pairs in _between_hubs(cards):
        yield from family_rows(evidence, (Comparison(a.name, b.name, FOIL) for a, b in pairs))
    rivals = list(itertools.combinations((card.name for card in cards.with_role("ready_made")), 2))
    family = [
        difference(evidence, Comparison(a, b, benchmark.name))
        for (a, b), benchmark in itertools.product(rivals, cards.judged_sets)
    ]
    for a, b in rivals:
        label = Row("difference", model=a, versus=b, metric=Pairs.main_metric)
        own, other = averages(evidence, a), averages(evidence, b)
        family += [(label._replace(dataset=name), own[name] - other[name]) for name in own]
    yield from difference_rows(family)


def _between_hubs(cards: Cards) -> Iterator[list[tuple[ModelCard, ModelCard]]]:
    """For each two hubs, their models that were trained alike. A twin is always the rival."""
    for earlier, later in itertools.combinations(cards.hubs, 2):
        hub, other = (earlier, later) if cards.twins.get(earlier) == later else (later, earlier)
        yield [(own, rival) for own in cards.hubs[hub] if (rival := cards.counterpart(own, other))]


def _beats(gains: Gains, model: ModelCard, rival: ModelCard) -> Answer:
    return if_trained(gains.record, gains.against(gains.gain(model.name, rival.name)), rival)


def _judge(record: Record) -> Iterator[Verdict]:
    cards, pairs = record.cards, [own for hubs in _between_hubs(record.cards) for own in hubs]
    twins = {own.name: rival for own, rival in pairs if cards.twins.get(str(own.hub)) == rival.hub}
    if twins:
        yield verdict(
            record,
            ARCHITECTURE,
            rule=f"Its {record.score_title} must beat a concatenating twin with the same settings.",
            ask=lambda gains, model: _beats(gains, model, twins[model.name]),
            models=[card for card in cards.judged if card.name in twins],
        )
    if others := [(own, rival) for own, rival in pairs if twins.get(own.name) != rival]:
        yield _hubs_verdict(record, sorted(others, key=lambda pair: cards.models.index(pair[0])))


def _hubs_verdict(record: Record, pairs: Sequence[tuple[ModelCard, ModelCard]]) -> Verdict:
    gains = Gains(record, *record.cards.judged_sets)
    found = {(a.name, b.name): if_trained(record, _beats(gains, a, b), a) for a, b in pairs}
    grouped = by_answer({f"{a} over {b}": own.answer for (a, b), own in found.items()})
    return Verdict(
        name=HUBS.name,
        question=HUBS.text,
        summary=[(answer, ", ".join(names)) for answer, names in grouped.items()],
        rule=f"Its {record.score_title} must beat that of the other hub, trained on the same task.",
        findings=[Finding(model=model, **own._asdict()) for (model, _), own in found.items()],
    )


def _show(record: Record) -> Iterator[Part]:
    yield _differences_table(record, CONVERGED_PROBE, " behind the verdicts")
    yield _differences_table(
        record, PAPERS_PROBE, " under the paper's probe" if record.is_study else ""
    )


def _differences_table(record: Record, analysis: str, title: str) -> Table:
    """`title` sets apart a study's two tables, which differ in the probe on each frozen hub."""
    rows: list[list[Cell]] = [
        [
            *(own or "" for own in (row.model, row.versus, row.condition, row.dataset, row.metric)),
            number(row, signed=True),
            Number("" if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"),
        ]
        for row in record.results.all(analysis)
    ]
    return Table(
        f"{analysis}s",
        f"Every paired difference{title}, in points",
        "Intervals and p are corrected by Holm's method, within each family of like comparisons.",
        ["model", "versus", "under", "data set", "metric", "difference", "p"],
        rows,
        folded=True,
    )


ANALYSIS = Analysis("comparisons", labels=DIFFERENCES, measure=_measure, judge=_judge, show=_show)
