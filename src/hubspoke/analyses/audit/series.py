"""A series of checkpoints: each score against the step, and the best checkpoint."""

from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.audit.change import CHANGES
from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.decision_rule import judge
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.analyses.shared.scores import mean_over_sets
from hubspoke.display.by_layer import Curve, Panel, layer_figure
from hubspoke.measures.intervals import ALPHA, Margins, interval
from hubspoke.measures.picking import value_of_picking
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Finding, Verdict, format_interval

BEST, _MEAN, _HELD_OUT = "best_checkpoint", "mean_of_main_scores", "picked_on_other_photos"
_RULE = (
    "The best has the highest mean of the sets' main scores. Its interval holds for all the "
    "checkpoints at once, and so for whichever is picked. Its score is flattered by having been "
    "picked, so the pick is made again on four fifths of the photos, and scored on the rest."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """With a base, the rows are differences from it."""
    for cards in outputs.cards.series.values():
        base = [outputs.cards.model(cards[0].base)] if cards[0].base else []
        sets = [s for s in outputs.cards.judged_sets if all(c.takes(s.name) for c in cards + base)]
        if not sets:
            continue
        metrics = {benchmark.name: benchmark.metric for benchmark in sets}
        means = [mean for card in cards + base if (mean := mean_over_sets(outputs, card, metrics))]
        scores = [mean - means[-1] for mean in means[:-1]] if base else means
        best = int(np.argmax([score.value for score in scores]))
        label = Row(BEST, cards[best].name, cards[0].base, metric=_MEAN, n=scores[best].n)
        low, high = (
            map(float, b) if (b := interval(scores[best], ALPHA / len(cards))) else (None,) * 2
        )
        yield label._replace(value=scores[best].value, low=low, high=high)
        if low is not None:
            yield label._replace(condition=_HELD_OUT, value=value_of_picking(scores))


def _finding(run: RunResults, best: Row) -> Finding:
    card, has_base = run.cards.model(best.model), best.versus is not None
    count, sets = len(run.cards.series[str(card.series)]), len(run.cards.judged_sets)
    score = format_interval(best, signed=has_base) + (f" over {best.versus}" if has_base else "%")
    evidence = (
        f"The best of {count} checkpoints, at {score}{', as a mean over the sets' * (sets > 1)}"
    )
    if honest := run.results.one(BEST, model=card.name, condition=_HELD_OUT):
        evidence += (
            f". On photos that had no part in the pick, expect "
            f"{format_interval(honest, signed=has_base)}"
        )
    answer = CHANGES[judge(best, Margins(run.margin))] if has_base else "best"
    return Finding(model=card.name, dataset=None, answer=answer, evidence=evidence)


def _judge(run: RunResults) -> Iterator[Verdict]:
    if findings := [_finding(run, row) for row in run.results.all(BEST, condition=None)]:
        summary = [(finding.answer, finding.model) for finding in findings]
        question = "Which checkpoint is best?"
        yield Verdict(name=BEST, question=question, summary=summary, rule=_RULE, findings=findings)


def series_figure(run: RunResults) -> Part:
    scores, panels = {(row.model, row.dataset): row for row in run.main_scores()}, []
    for benchmark in run.cards.judged_sets:
        curves = [
            Curve(
                name or "checkpoints",
                run.styles[cards[0].name].colour,
                [
                    row._replace(step=card.step)
                    for card in cards
                    if (row := scores.get((card.name, benchmark.name)))
                ],
            )
            for name, cards in run.cards.series.items()
        ]
        base = scores.get((run.cards.base, benchmark.name))
        unit = f"{METRIC_TITLES[benchmark.metric]}, %"
        panels.append(Panel(benchmark.name, unit, curves, base and base.value))
    reading = "Bands are each score's own 95% interval, so they do not say whether it changed."
    reading += f" The dotted line is {run.cards.base}." if run.cards.base else ""
    return layer_figure("series", "Each score against the step", reading, panels, across="step")


ANALYSIS = Analysis(
    "series", labels=Labels((BEST,), (_MEAN,), (_HELD_OUT,)), measure=_measure, judge=_judge
)
