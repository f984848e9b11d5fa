"""Does one model beat another? Each two hubs of a study, or each two models of an audit."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.decision_rule import Answer, Gains, by_answer
from hubspoke.analyses.core.differences import (
    CONVERGED_PROBE,
    DIFFERENCES,
    PAPERS_PROBE,
    Comparison,
    family_rows,
)
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, if_trained, verdict
from hubspoke.analyses.shared.scores import average, plain_score
from hubspoke.display.table import Cell, Number, Table, number
from hubspoke.measures.estimates import Estimate
from hubspoke.runs.cards import Average, Cards, ModelCard, SetCard
from hubspoke.runs.names import FOIL
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Finding, Verdict

ARCHITECTURE = Question("architecture", "Does the fusion beat concatenation?")
HUBS = Question("hubs", "Does one hub beat another?")


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    cards = outputs.cards
    for pairs in _between_hubs(cards):
        yield from family_rows(outputs, (Comparison(a.name, b.name, FOIL) for a, b in pairs))
    sets, means = cards.judged_sets, cards.averages
    main = [mean for mean in means if mean.metric == mean.sets[0].metric]
    yield from difference_rows(list(_between_models(outputs, [(s, s.metric) for s in sets], main)))
    official = [(s, metric) for s in sets if (metric := next(iter(s.official), None))]
    main = [mean for mean in means if (mean.sets[0], mean.metric) in official]
    yield from difference_rows(list(_between_models(outputs, official, main)))


def _between_models(
    outputs: ModelOutputs, metrics: Sequence[tuple[SetCard, str]], means: Sequence[Average]
) -> Iterator[tuple[Row, Estimate]]:
    """Each two ready-made models' difference in each of these, where both have it."""
    scorers: dict[tuple[str, str], Callable[[ModelCard], Estimate | None]] = {
        (own.name, metric): partial(plain_score, outputs, dataset=own.name, metric=metric)
        for own, metric in metrics
    }
    scorers |= {(own.name, own.metric): partial(average, outputs, mean=own) for own in means}
    for a, b in itertools.combinations(outputs.cards.with_role("ready_made"), 2):
        for (dataset, metric), score in scorers.items():
            if (own := score(a)) and (other := score(b)):
                label = Row("difference", model=a.name, versus=b.name, dataset=dataset)
                yield label._replace(metric=metric), own - other


def _between_hubs(cards: Cards) -> Iterator[list[tuple[ModelCard, ModelCard]]]:
    """For each two hubs, their models that were trained alike. A twin is always the rival."""
    for earlier, later in itertools.combinations(cards.hubs, 2):
        hub, other = (earlier, later) if cards.twins.get(earlier) == later else (later, earlier)
        yield [(own, rival) for own in cards.hubs[hub] if (rival := cards.counterpart(own, other))]


def _beats(gains: Gains, model: ModelCard, rival: ModelCard) -> Answer:
    return if_trained(gains.record, gains.against(gains.gain(model.name, rival.name)), rival)


def _judge(record: RunResults) -> Iterator[Verdict]:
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


def _hubs_verdict(record: RunResults, pairs: Sequence[tuple[ModelCard, ModelCard]]) -> Verdict:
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


def _show(record: RunResults) -> Iterator[Part]:
    yield _differences_table(record, CONVERGED_PROBE, " behind the verdicts")
    yield _differences_table(
        record, PAPERS_PROBE, " under the paper's probe" if record.is_study else ""
    )


def _differences_table(record: RunResults, analysis: str, title: str) -> Table:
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
