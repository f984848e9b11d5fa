"""A study's scores on its own foil set, laid out as in the paper's Table 2."""

from collections.abc import Iterator
from dataclasses import replace

from matplotlib.figure import Figure

from hubspoke.analyses.core.analysis import Part
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import has_failed, name_in_figure
from hubspoke.analyses.shared import scores
from hubspoke.analyses.shared.merging import CONTROLS
from hubspoke.analyses.shared.scores import CLASSES
from hubspoke.analyses.study.captions import captioned, disagreement, set_and_probe
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.plots import CHANCE_LINE, FIGURE_WIDTH, label_scores, plot_dot
from hubspoke.display.styles import GREY
from hubspoke.display.table import Columns, Table, metrics, number
from hubspoke.runs.names import CONVERGED, FOIL, converged


def _show(run: RunResults) -> Iterator[Part]:
    yield _accuracy_table(run)
    yield _scores_figure(run)
    yield _ranking_table(run)
    yield _converged_table(run)


def summary_table(run: RunResults) -> Table:
    columns = metrics(accuracy="accuracy", pairwise_accuracy="pairwise", auroc="AUROC")
    columns = {
        title: ({**labels, "condition": None}, form) for title, (labels, form) in columns.items()
    }
    main = "pairwise" if run.main_metric == "pairwise_accuracy" else "AUROC"
    columns[f"{main}, converged probe"] = (
        {"condition": CONVERGED, "metric": run.main_metric},
        number,
    )
    grid = run.pivot(run.results.all("foil", dataset=FOIL), ("model",), columns)
    return captioned(run, Table("summary", "FOIL test scores, % [95% interval]", "", *grid))


def _accuracy_table(run: RunResults) -> Table:
    columns = metrics(accuracy="overall") | CLASSES
    return Table(
        "table2",
        "Table 2. Accuracy on the FOIL task, %",
        "Chance is 50, and the last four rows are blind: a hub owes nothing to the photo until it "
        "beats them. A gain on one class with a loss on the other is only a shifted threshold. "
        f"{disagreement(run)}".strip(),
        *run.pivot(run.results.all("foil", dataset=FOIL, condition=None), ("model",), columns),
        is_in_paper=True,
    )


def _ranking_table(run: RunResults) -> Table:
    columns = metrics(pairwise_accuracy="pairwise", ties="ties", auroc="AUROC")
    return Table(
        "ranking",
        "Scores that need no threshold, %",
        "Pairwise accuracy is the share of pairs whose true caption scores higher, with a tie as "
        "half. It runs higher than accuracy, and the two do not compare. Chance is 50. "
        f"{disagreement(run)}".strip(),
        *run.pivot(run.results.all("foil", dataset=FOIL, condition=None), ("model",), columns),
    )


def _converged_table(run: RunResults) -> Table:
    metric = run.main_metric
    columns: Columns = {
        "pairwise": ({"condition": CONVERGED, "metric": "pairwise_accuracy"}, number),
        "AUROC": ({"condition": CONVERGED, "metric": "auroc"}, number),
    }
    for title, (labels, form) in CONTROLS.items():
        columns[title] = {"condition": converged(str(labels["condition"])), "metric": metric}, form
    return Table(
        "converged",
        "The frozen hubs under a converged probe, %",
        "The verdicts on frozen hubs rest on these. The paper's probe, in the tables above, takes "
        "small steps and so gets further on larger vectors. This one standardises them and is "
        f"solved to convergence. The controls are in {metric.replace('_', ' ')}.",
        *run.pivot(run.results.all("foil", dataset=FOIL), ("model",), columns),
    )


def _scores_figure(run: RunResults) -> Drawing:
    rows = run.results.all("foil", dataset=FOIL, condition=None)
    models = run.results.distinct("model", "foil", dataset=FOIL)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.9 + 0.22 * len(models)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric in zip(panels, ("accuracy", run.main_metric), strict=True):
        for row in (row for row in rows if row.metric == metric):
            place = models.index(str(row.model))
            plot_dot(axes, row, place, run.styles[str(row.model)], is_hollow=has_failed(run, row))
            if row.paper is not None:
                axes.plot(100 * row.paper, place, "|", color=GREY, markersize=11)
        axes.axvline(100 * run.cards.judged_sets[0].chance, **CHANCE_LINE)
        label_scores(axes, metric, [name_in_figure(run, model) for model in models])
    reading = (
        "Lines are 95% intervals, and the dotted line is chance. A model to the left of "
        "blind_text does worse than one that sees no photo. An upright mark is the paper's value. "
        f"{set_and_probe(run, rows)}"
    )
    cites = any(row.paper for row in rows)
    return drawn(figure, "foil_scores", "FOIL test scores", reading, cites=cites)


ANALYSIS = replace(scores.ANALYSIS, show=_show)
