"""Paired differences between two models, or between a model and itself under a control."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import difference_rows
from hubspoke.measures.estimates import Estimate
from hubspoke.measures.intervals import Margins
from hubspoke.measures.shapes.shape import Shape
from hubspoke.runs.cards import Cards
from hubspoke.runs.names import CHANCE, REVERSED, converged
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.needs import PredictionKey

PAPERS_PROBE, CONVERGED_PROBE = "difference", "converged_difference"
DIFFERENCES = Labels(
    (PAPERS_PROBE, CONVERGED_PROBE, "growth_needed", "seeds_needed"), conditions=(REVERSED,)
)
# The paper reports accuracy, and transfer must show in AUROC too.
_ALSO_IN_A_STUDY = "auroc", "accuracy"


class Comparison(NamedTuple):
    model: str
    rival: str
    dataset: str
    condition: str | None = None
    """The condition under which the rival is scored."""


def judged_differences(cards: Cards) -> str:
    """The `analysis` of the rows that verdicts rest on."""
    return CONVERGED_PROBE if cards.hubs else PAPERS_PROBE


def family_rows(outputs: ModelOutputs, family: Iterable[Comparison]) -> Iterator[Row]:
    """The rows of comparisons that are corrected together, by Holm's method.

    A study has them with the paper's probe on each frozen hub, and again with the converged one.
    """
    family, judged = list(family), judged_differences(outputs.cards)
    main = {outputs.shape(comparison.dataset).main_metric for comparison in family}
    others = [metric for metric in _ALSO_IN_A_STUDY if outputs.study and metric not in main]
    for analysis in dict.fromkeys([PAPERS_PROBE, judged]):
        for metric in (None, *others):
            is_judged = analysis == judged and metric not in Shape.thresholded
            yield from difference_rows(
                [
                    difference(outputs, comparison, analysis=analysis, metric=metric)
                    for comparison in family
                ],
                margins=Margins(outputs.margin) if is_judged else None,
            )


def difference(
    outputs: ModelOutputs,
    comparison: Comparison,
    *,
    analysis: str = PAPERS_PROBE,
    metric: str | None = None,
) -> tuple[Row, Estimate]:
    """Returns a comparison's row labels and estimate, by default in the set's main metric."""
    model, rival, dataset, condition = comparison
    shape = outputs.shape(dataset)
    metric = metric or shape.main_metric
    label = Row(
        analysis, model=model, versus=rival, dataset=dataset, condition=condition, metric=metric
    )

    def scored(name: str, control: str | None) -> PredictionKey:
        if analysis == CONVERGED_PROBE and outputs.cards.model(name).is_frozen:
            return PredictionKey(name, dataset, converged(control))
        return PredictionKey(name, dataset, control)

    key = scored(model, None)
    if rival == CHANCE:
        return label, outputs.scores(key)[metric] - shape.chance_of(metric)
    other = scored(rival, condition)
    return label, outputs.scores(key, beside=other)[metric] - outputs.scores(other)[metric]
