"""Figure 3c's rows: accuracy as the threshold on P(foil) rises, and the mean of that curve."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.table import Table, metrics
from hubspoke.measures.estimates import mean_of
from hubspoke.runs.names import FOIL
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.needs import PredictionKey

_THRESHOLDS = [step / 100 for step in range(50, 71)]


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    shape = outputs.shape(FOIL)
    for card in outputs.cards.models:
        if card.role == "blind_rule":
            continue
        logits = outputs.predictions[PredictionKey(card.name, FOIL)]
        label = Row("confidence", model=card.name, dataset=FOIL, metric="accuracy")
        total = np.zeros_like(logits)
        for threshold in _THRESHOLDS:
            shifted = logits - logit(threshold)
            total += shape.correct(shifted)
            yield from score_rows(
                label._replace(step=threshold), shape.accuracy(shifted), card.seeds
            )
        mean = mean_of(total / len(_THRESHOLDS), shape.clusters, is_share=True)
        yield from score_rows(label._replace(metric="mean_accuracy"), mean, card.seeds)


def _confidence_table(run: RunResults) -> Table:
    grid = run.pivot(
        run.results.all("confidence"), ("model",), metrics(mean_accuracy="mean accuracy")
    )
    reading = "The mean of Figure 3c's curve, which the paper calls AUC. It is not ROC AUC."
    return Table("confidence", "Confidence, %", reading, *grid, folded=True)


ANALYSIS = Analysis(
    "confidence",
    labels=Labels(("confidence",), metrics=("mean_accuracy",)),
    measure=_measure,
    show=lambda run: [_confidence_table(run)],
)
