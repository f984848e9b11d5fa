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

_Pair = tuple[ModelCard, ModelCard]
ARCHITECTURE = Question("architecture", "Does the fusion beat concatenation?")
HUBS = Question("hubs", "Does one hub beat another?")


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    cards = outputs.cards
    for of_hubs in _between_hubs(cards):
        yield from family_rows(outputs, (Comparison(a.name, b.name, FOIL) for a, b in of_hubs))
    models = itertools.combinations(cards.with_role("ready_made"), 2)
    # A model and its base have a family of their own, and a series has its best checkpoint.
    pairs = [
        (a, b)
        for a, b in models
        if cards.base not in (a.name, b.name) and (a.series is None or a.series != b.series)
    ]
    main = [(benchmark, benchmark.metric) for benchmark in cards.judged_sets]
    means = [mean for mean in cards.averages if mean.metric == mean.sets[0].metric]
    yield from difference_rows(list(_between_models(outputs, pairs, main, means)))
    yield from quoted_differences(outputs, pairs, has_main_means=False)


def quoted_differences(
    outputs: ModelOutputs, pairs: Sequence[_Pair], *, has_main_means: bool = True
) -> Iterator[Row]:
    """The differences in each set's own metric, where verdicts rest on another, and in means."""
    sets = outputs.cards.judged_sets
    official = [(s, metric) for s in sets for metric in list(s.official)[:1] if metric != s.metric]
    quoted = official + [(s, s.metric) for s in sets if has_main_means]
    means = [mean for mean in outputs.cards.averages if (mean.sets[0], mean.metric) in quoted]
    return difference_rows(list(_between_models(outputs, pairs, official, means)))


def _between_models(
    outputs: ModelOutputs,
    pairs: Sequence[_Pair],
    metrics: Sequence[tuple[SetCard, str]],
    means: Sequence[Average],
) -> Iterator[tuple[Row, Estimate]]:
    """Yields the difference of each pair of models, in each metric and mean both have."""
    scorers: dict[tuple[str, str], Callable[[ModelCard], Estimate | None]] = {
        (card.name, metric): partial(plain_score, outputs, dataset=card.name, metric=metric)
        for card, metric in metrics
    }
    scorers |= {(mean.name, mean.metric): partial(average, outputs, mean=mean) for mean in means}
    for a, b in pairs:
        for (dataset, metric), score in scorers.items():
            if (first := score(a)) and (second := score(b)):
                label = Row("difference", model=a.name, versus=b.name, dataset=dataset)
                yield label._replace(metric=metric), first - second


def _between_hubs(cards: Cards) -> Iterator[list[tuple[ModelCard, ModelCard]]]:
    """For each two hubs, pairs the models trained alike. A concatenating baseline comes second."""
    for earlier, later in itertools.combinations(cards.hubs, 2):
        hub, other = (earlier, later) if cards.twins.get(earlier) == later else (later, earlier)
        yield [
            (card, rival) for card in cards.hubs[hub] if (rival := cards.counterpart(card, other))
        ]


def _beats(gains: Gains, model: ModelCard, rival: ModelCard) -> Answer:
    return if_trained(gains.run, gains.against(gains.gain(model.name, rival.name)), rival)


def _judge(run: RunResults) -> Iterator[Verdict]:
    cards, pairs = run.cards, [pair for hubs in _between_hubs(run.cards) for pair in hubs]
    concat_baselines = {
        card.name: rival for card, rival in pairs if cards.twins.get(str(card.hub)) == rival.hub
    }
    if concat_baselines:
        yield verdict(
            run,
            ARCHITECTURE,
            rule=f"Its {run.score_title} must beat a concatenating twin with the same settings.",
            ask=lambda gains, model: _beats(gains, model, concat_baselines[model.name]),
            models=[card for card in cards.judged if card.name in concat_baselines],
        )
    others = [(card, rival) for card, rival in pairs if concat_baselines.get(card.name) != rival]
    if others:
        yield _hubs_verdict(run, sorted(others, key=lambda pair: cards.models.index(pair[0])))


def _hubs_verdict(run: RunResults, pairs: Sequence[tuple[ModelCard, ModelCard]]) -> Verdict:
    gains = Gains(run, *run.cards.judged_sets)
    found = {(a.name, b.name): if_trained(run, _beats(gains, a, b), a) for a, b in pairs}
    grouped = by_answer({f"{a} over {b}": answer.answer for (a, b), answer in found.items()})
    return Verdict(
        name=HUBS.name,
        question=HUBS.text,
        summary=[(answer, ", ".join(names)) for answer, names in grouped.items()],
        rule=f"Its {run.score_title} must beat that of the other hub, trained on the same task.",
        findings=[Finding(model=model, **answer._asdict()) for (model, _), answer in found.items()],
    )


def _show(run: RunResults) -> Iterator[Part]:
    yield _differences_table(run, CONVERGED_PROBE, " behind the verdicts")
    yield _differences_table(run, PAPERS_PROBE, " under the paper's probe" if run.is_study else "")


def _differences_table(run: RunResults, analysis: str, title: str) -> Table:
    """`title` sets apart a study's two tables, which differ in the probe on each frozen hub."""
    rows: list[list[Cell]] = [
        [
            *(
                label or ""
                for label in (row.model, row.versus, row.condition, row.dataset, row.metric)
            ),
            number(row, signed=True),
            Number("" if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"),
        ]
        for row in run.results.all(analysis)
    ]
    return Table(
        f"{analysis}s",
        f"Every paired difference{title}, in points",
        "Intervals and p are corrected by Holm's method, within each family of like comparisons."
        + " A change from the base is corrected by Bonferroni's." * bool(run.cards.base)
        if run.has_tests
        else "The photos are too few for an interval or a test.",
        ["model", "versus", "under", "data set", "metric", "difference", "p"],
        rows,
        folded=True,
    )


ANALYSIS = Analysis("comparisons", labels=DIFFERENCES, measure=_measure, judge=_judge, show=_show)
