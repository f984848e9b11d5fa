"""Every model's scores on every benchmark, plain and under the controls, and on average."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import add_legend
from hubspoke.display.plots import CHANCE_LINE, FIGURE_WIDTH, label_scores, plot_dot
from hubspoke.display.table import Columns, Table, metrics, number
from hubspoke.measures.estimates import Estimate, weighted_mean
from hubspoke.measures.shapes.shape import Shape
from hubspoke.runs.cards import Average, ModelCard
from hubspoke.runs.names import (
    ADDITIVE,
    CONVERGED,
    RETRAINED,
    SHUFFLED_IMAGE,
    SHUFFLED_TEXT,
    converged,
)
from hubspoke.runs.results import Labels, Row
from hubspoke.scoring.controls import controls
from hubspoke.scoring.needs import Prediction, PredictionKey, plain_prediction

CLASSES = metrics(original_accuracy="original", foiled_accuracy="foiled", foil_rate='says "foil"')
_CONTROLS = SHUFFLED_IMAGE, SHUFFLED_TEXT, ADDITIVE


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Prediction]:
    for benchmark in items.benchmarks.values():
        yield plain_prediction(items, benchmark.name)
        if card.budget and benchmark.role == "judged":
            yield from controls(items, benchmark, card.budget, seed=seed)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for key in outputs.predictions:
        if outputs.items.benchmarks[key.dataset].role == "boxes":
            continue
        card = outputs.cards.model(key.model)
        label = Row("foil", model=key.model, dataset=key.dataset, condition=key.condition)
        for metric, score in outputs.scores(key).items():
            if _is_defined(outputs, card, key.dataset, metric):
                yield from score_rows(label._replace(metric=metric), score, card.seeds)
    for card, mean in itertools.product(outputs.cards.models, outputs.cards.averages):
        if over_sets := average(outputs, card, mean):
            label = Row("foil", model=card.name, dataset=mean.name, metric=mean.metric)
            yield from score_rows(label, over_sets)


def plain_score(
    outputs: ModelOutputs, card: ModelCard, dataset: str, metric: str
) -> Estimate | None:
    if not (card.takes(dataset) and _is_defined(outputs, card, dataset, metric)):
        return None
    return outputs.scores(PredictionKey(card.name, dataset)).get(metric)


def average(outputs: ModelOutputs, card: ModelCard, mean: Average) -> Estimate | None:
    metrics = dict.fromkeys((benchmark.name for benchmark in mean.sets), mean.metric)
    return mean_over_sets(outputs, card, metrics, is_by_size=mean.is_by_size)


def mean_over_sets(
    outputs: ModelOutputs, card: ModelCard, metrics: Mapping[str, str], *, is_by_size: bool = False
) -> Estimate | None:
    """Returns the mean of a model's score in one metric of each set, or None if it lacks any."""
    names = [np.unique(outputs.items.benchmarks[n].rows["cluster"].to_list()) for n in metrics]
    shared, scores = np.unique(np.concatenate(names)), []
    for (dataset, metric), cluster_names in zip(metrics.items(), names, strict=True):
        if not (score := plain_score(outputs, card, dataset, metric)):
            return None
        scores.append(
            replace(score, clusters=np.searchsorted(shared, cluster_names[score.clusters]))
        )
    weights = np.array([score.n if is_by_size else 1 for score in scores])
    return weighted_mean(scores, weights / weights.sum())


def _is_defined(outputs: ModelOutputs, card: ModelCard, dataset: str, metric: str) -> bool:
    shape = outputs.shape(dataset)
    return card.has_threshold_on(shape) or metric not in shape.thresholded


def summary_table(run: RunResults) -> Table:
    rows = [
        row._replace(dataset=f"{row.dataset} ({METRIC_TITLES[str(row.metric)]})")
        if row.metric not in ("pairwise_accuracy", "all_pairs_accuracy")
        else row
        for row in run.main_scores()
    ]
    columns: Columns = {str(row.model): ({"model": row.model}, number) for row in rows}
    return Table(
        "summary",
        "Pairwise accuracy, % [95% interval]",
        "How often a true caption or photo scores above a false one, with a tie as half. Chance is "
        "50, and the verdicts rest on this. Three rules see no photo: shorter_caption goes by "
        "length, surface_form by case, spacing and punctuation, and blind_words by the words.",
        *run.pivot(rows, ("dataset",), columns),
    )


def _details_table(run: RunResults) -> Table:
    columns = metrics(ties="ties", auroc="AUROC", accuracy="accuracy") | CLASSES
    return Table(
        "details",
        "Ties, AUROC and thresholded accuracy, %",
        "Accuracy needs a threshold of the model's own, and does not compare with pairwise "
        "accuracy. A threshold set for telling unrelated captions apart passes most foils.",
        *run.pivot(run.results.all("foil", condition=None), ("model", "dataset"), columns),
    )


def _figure(run: RunResults) -> Drawing:
    rows = run.main_scores()
    sets = list(dict.fromkeys(str(row.dataset) for row in rows))
    models = list(dict.fromkeys(str(row.model) for row in rows))
    figure = Figure(figsize=(FIGURE_WIDTH, 0.9 + len(sets) * (0.12 + 0.09 * len(models))))
    axes = figure.subplots()
    for row in rows:
        offset = 0.75 * ((models.index(str(row.model)) + 0.5) / len(models) - 0.5)
        plot_dot(axes, row, sets.index(str(row.dataset)) + offset, run.styles[str(row.model)])
    for benchmark in run.cards.judged_sets:
        place = sets.index(benchmark.name)
        axes.plot(2 * [100 * benchmark.chance], [place - 0.5, place + 0.5], **CHANCE_LINE)
    label_scores(axes, run.score_title, sets)
    handles = [
        axes.plot([], [], run.styles[m].marker, color=run.styles[m].colour)[0] for m in models
    ]
    add_legend(figure, handles, models)
    lines = "Lines are 95% intervals, and the" if run.has_tests else "The"
    reading = (
        f"{lines} dotted line is chance. The grey rules see no photo: "
        "where one is far from chance, on either side, the set can be told without looking."
    )
    return drawn(figure, "scores", "Scores on each set", reading)


ANALYSIS = Analysis(
    "scores",
    labels=Labels(
        ("foil",),
        metrics=(*Shape.thresholded, *METRIC_TITLES, "ties"),
        conditions=(*_CONTROLS, RETRAINED, CONVERGED, *map(converged, _CONTROLS)),
    ),
    needs=_needs,
    measure=_measure,
    show=lambda run: [_figure(run), summary_table(run), _details_table(run)],
)
