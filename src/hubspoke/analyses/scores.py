"""Every model's scores on every benchmark, plain and under the controls, and on average."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from hubspoke.analyses.analysis import Analysis
from hubspoke.analyses.evidence import Evidence, Scored
from hubspoke.analyses.record import Record
from hubspoke.analyses.rows import score_rows
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.plots import CHANCE_LINE, FIGURE_WIDTH, label_scores, plot_dot
from hubspoke.display.table import Columns, Table, metrics, number
from hubspoke.measures.estimates import SHARE, Estimate, by_cluster
from hubspoke.measures.shapes.foils import Pairs
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats
from hubspoke.runs.names import (
    ADDITIVE,
    CONVERGED,
    MEAN_OVER_PAIRS,
    MEAN_OVER_SETS,
    RETRAINED,
    SHUFFLED_IMAGE,
    SHUFFLED_TEXT,
    converged,
)
from hubspoke.runs.results import Labels, Row

CLASSES = metrics(original_accuracy="original", foiled_accuracy="foiled", foil_rate='says "foil"')
_CONTROLS = SHUFFLED_IMAGE, SHUFFLED_TEXT, ADDITIVE


def _measure(evidence: Evidence) -> Iterator[Row]:
    for key in evidence.predictions:
        card = evidence.cards.model(key.model)
        label = Row("foil", model=key.model, dataset=key.dataset, condition=key.condition)
        for metric, score in evidence.scores(key).items():
            if card.has_threshold or metric not in Shape.thresholded:
                yield from score_rows(label._replace(metric=metric), score, card.seeds)
    for card in evidence.cards.models:
        label = Row("foil", model=card.name, metric=Pairs.main_metric)
        for name, average in averages(evidence, card.name).items():
            yield from score_rows(label._replace(dataset=name), average)


def averages(evidence: Evidence, model: str) -> dict[str, Estimate]:
    """Pairwise accuracy over the judged sets of pairs: with each set alike, and each pair."""
    wins, names = [], []
    for benchmark in evidence.items.judged:
        if isinstance(shape := benchmark.shape, Pairs):
            wins.append(shape.wins(evidence.predictions[Scored(model, benchmark.name)])[0])
            names += benchmark.rows["cluster"].gather(shape.pairs[1]).to_list()
    if len(wins) < 2:
        return {}
    clusters = np.unique(names, return_inverse=True)[1]
    sizes, means = np.array([len(own) for own in wins]), np.array([own.mean() for own in wins])
    deviations = np.concatenate(wins) - means.repeat(sizes)

    def average(weights: Floats) -> Estimate:
        influence = by_cluster(deviations[None] * (weights / sizes).repeat(sizes), clusters)
        return Estimate(np.array([weights @ means]), influence, len(clusters), SHARE)

    return {
        MEAN_OVER_SETS: average(np.full(len(wins), 1 / len(wins))),
        MEAN_OVER_PAIRS: average(sizes / sizes.sum()),
    }


def summary_table(record: Record) -> Table:
    rows = [
        row._replace(dataset=f"{row.dataset} (AUROC)") if row.metric == "auroc" else row
        for row in record.main_scores()
    ]
    columns: Columns = {str(row.model): ({"model": row.model}, number) for row in rows}
    return Table(
        "summary",
        "Pairwise accuracy, % [95% interval]",
        "The share of pairs whose true caption scores higher, with a tie as half. Chance is 50. "
        "shorter_caption and surface_form see no photo, and the latter only case, spacing and "
        "punctuation.",
        *record.pivot(rows, ("dataset",), columns),
    )


def _details_table(record: Record) -> Table:
    columns = metrics(ties="ties", auroc="AUROC", accuracy="accuracy") | CLASSES
    return Table(
        "details",
        "Ties, AUROC and thresholded accuracy, %",
        "Accuracy needs a threshold of the model's own, and does not compare with pairwise "
        "accuracy. A threshold set for telling unrelated captions apart passes most foils.",
        *record.pivot(record.results.all("foil", condition=None), ("model", "dataset"), columns),
    )


def _figure(record: Record) -> Drawing:
    rows = record.main_scores()
    sets = list(dict.fromkeys(str(row.dataset) for row in rows))
    models = list(dict.fromkeys(str(row.model) for row in rows))
    figure = Figure(figsize=(FIGURE_WIDTH, 1.3 + len(sets) * (0.12 + 0.09 * len(models))))
    axes = figure.subplots()
    for row in rows:
        offset = 0.75 * ((models.index(str(row.model)) + 0.5) / len(models) - 0.5)
        plot_dot(axes, row, sets.index(str(row.dataset)) + offset, record.styles[str(row.model)])
    for own in record.cards.judged_sets:
        place = sets.index(own.name)
        axes.plot(2 * [100 * own.chance], [place - 0.5, place + 0.5], **CHANCE_LINE)
    label_scores(axes, " or ".join(dict.fromkeys(str(row.metric) for row in rows)), sets)
    handles = [
        axes.plot([], [], record.styles[m].marker, color=record.styles[m].colour)[0] for m in models
    ]
    figure.legend(handles, models, loc="outside upper center", ncols=3)
    reading = (
        "Lines are 95% intervals, and the dotted line is chance. The grey rules see no photo: "
        "where one is far from chance, on either side, the set can be told without looking."
    )
    return drawn(figure, "scores", "Scores on each set", reading)


ANALYSIS = Analysis(
    "scores",
    labels=Labels(
        ("foil",),
        metrics=(*Shape.thresholded, "auroc", "pairwise_accuracy", "ties"),
        conditions=(*_CONTROLS, RETRAINED, CONVERGED, *map(converged, _CONTROLS)),
    ),
    measure=_measure,
    show=lambda record: [_figure(record), summary_table(record), _details_table(record)],
)
