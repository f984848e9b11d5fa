"""The report's figures, from result rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from hubspoke.measures.spaces import Floats
from hubspoke.report.drawing import Drawing, drawn
from hubspoke.report.styles import GREY, Style, Styles
from hubspoke.runs.names import BASELINES, hub_of, hub_title, setting_of
from hubspoke.runs.results import Row, Summaries

_WIDTH = 10
_CHANCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1, "label": "chance"}
_CELL: dict[str, Any] = {"ha": "center", "va": "center", "size": 6.5, "in_layout": False}


def scores_figure(results: Summaries, styles: Styles) -> Drawing:
    rows = results.all("foil", dataset="foil", condition=None)
    models = results.distinct("model", "foil", dataset="foil")
    figure = Figure(figsize=(_WIDTH, 0.9 + 0.22 * len(models)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric in zip(panels, ("accuracy", results.main_metric), strict=True):
        for row in (row for row in rows if row.metric == metric):
            place = models.index(str(row.model))
            _dot(axes, row, place, styles[str(row.model)])
            if row.paper is not None:
                axes.plot(100 * row.paper, place, "|", color=GREY, markersize=11)
        _score_axes(axes, metric, models)
    reading = (
        "Lines are 95% intervals, and the dotted line is chance. A model to the left of "
        "blind_text does worse than one that sees no photo. An upright mark is the paper's value."
    )
    cites = any(row.paper for row in rows)
    return drawn(figure, "foil_scores", "FOIL test scores", reading, cites=cites)


def audit_figure(results: Summaries, styles: Styles) -> Drawing:
    rows = results.main_scores()
    sets = list(dict.fromkeys(str(row.dataset) for row in rows))
    models = list(dict.fromkeys(str(row.model) for row in rows))
    figure = Figure(figsize=(_WIDTH, 1.3 + len(sets) * (0.12 + 0.09 * len(models))))
    axes = figure.subplots()
    for row in rows:
        offset = 0.75 * ((models.index(str(row.model)) + 0.5) / len(models) - 0.5)
        _dot(axes, row, sets.index(str(row.dataset)) + offset, styles[str(row.model)])
    _score_axes(axes, " or ".join(dict.fromkeys(str(row.metric) for row in rows)), sets)
    handles = [axes.plot([], [], styles[m].marker, color=styles[m].colour)[0] for m in models]
    figure.legend(handles, models, loc="outside upper center", ncols=3)
    reading = (
        "Lines are 95% intervals, and the dotted line is chance. The grey rules see no photo: "
        "where one is far from chance, on either side, the set can be told without looking."
    )
    return drawn(figure, "scores", "Scores on each set", reading)


def learning_figure(results: Summaries, hub: str, styles: Styles) -> Drawing:
    figure = Figure(figsize=(_WIDTH, 3.1))
    panels = figure.subplots(1, 3, sharey=True)
    titles = {
        "learning_curve": ("(a) Over time", "epoch"),
        "data_size": ("(b) With more data", "training captions"),
        "confidence": ("(c) Confidence", "threshold on P(foil)"),
    }
    labels = {"dataset": "foil", "condition": None, "metric": "accuracy"}
    blind = _percent(results.all("foil", model="blind_text", **labels))[0, 0]
    for axes, (analysis, (title, step)) in zip(panels, titles.items(), strict=True):
        for model in results.distinct("model", analysis):
            if model not in BASELINES and hub_of(model) == hub and setting_of(model) != "random2":
                _curve(axes, results.all(analysis, model=model, metric="accuracy"), styles[model])
        axes.axhline(blind, color=styles["blind_text"].colour, ls="--", lw=1, label="blind_text")
        axes.axhline(50, **_CHANCE_LINE)
        axes.set(title=title, xlabel=step)
    panels[0].set_ylabel("test accuracy, %")
    panels[1].set_xscale("log")
    panels[1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panels[1].xaxis.set_minor_formatter(NullFormatter())
    figure.legend(*panels[2].get_legend_handles_labels(), loc="outside right center")
    return drawn(
        figure,
        f"figure3_{hub}",
        f"Figure 3. Learning the FOIL task: {hub_title(hub)}",
        "A hub that transfers rises above random sooner, and with less data. Bands are 95% "
        "intervals. In the paper, the pre-trained hubs start above the random one, GuessWhat leads "
        "with little data, and all are at chance by a threshold of 0.7.",
    )


def similarity_figure(results: Summaries, hub: str) -> Drawing | None:
    spokes = ["vision", "language"]
    models = [m for m in results.distinct("model", "rsa", versus="language") if m not in spokes]
    names = [model for model in models if hub_of(model) == hub]
    if not names:
        return None
    names += spokes
    figure = Figure(figsize=(_WIDTH, 1.1 + 0.4 * len(names)))
    for axes, analysis in zip(figure.subplots(1, 2), ("rsa", "cka"), strict=True):
        matrix = np.full((len(names), len(names)), np.nan)
        for row in results.all(analysis):
            if row.model in names and row.versus in names and row.value is not None:
                column, line = names.index(row.model), names.index(row.versus)
                matrix[line, column] = row.value
                text = f"{row.value:.2f}"
                if row.low is not None and row.high is not None:
                    text += f"\n[{row.low:.2f}, {row.high:.2f}]"
                ink = "white" if row.value > 0.6 else "black"
                axes.text(column + 0.5, line - 0.5, text, color=ink, **_CELL)
        axes.pcolormesh(matrix[1:, :-1], cmap="Blues", vmin=0, vmax=1)
        labels, places = list(map(setting_of, names)), np.arange(len(names) - 1) + 0.5
        axes.set_xticks(places, labels[:-1], rotation=30, ha="right")
        axes.set_yticks(places, labels[1:])
        axes.set(title=analysis.upper(), ylim=(len(places), 0))
        axes.spines[:].set_visible(False)
    return drawn(
        figure,
        f"figure4_{hub}",
        f"Figure 4. How alike the spaces are: {hub_title(hub)}",
        "Each cell has its 95% interval, and chance is 0. redrawn is a second random hub: its "
        "likeness to random is what shared inputs give with no training. In the paper, VQA is "
        "nearest to random and fully_foil unlike all.",
    )


def _dot(axes: Axes, row: Row, place: float, style: Style) -> None:
    value, low, high = _percent([row])[:, 0]
    axes.plot([low, high], [place, place], color=style.colour, linewidth=1.2)
    axes.plot(value, place, style.marker, color=style.colour, markersize=5.5)


def _score_axes(axes: Axes, metric: str, names: Sequence[str]) -> None:
    axes.axvline(50, **_CHANCE_LINE)
    axes.set_xlabel(f"{metric.replace('_', ' ').replace('auroc', 'AUROC')}, %")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", color="#EEEEEE")


def _curve(axes: Axes, rows: Sequence[Row], style: Style) -> None:
    steps = np.array([row.step for row in rows])
    value, low, high = _percent(rows)
    marks: dict[str, Any] = {"marker": style.marker, "markersize": 4, "markevery": [0, -1]}
    axes.plot(steps, value, color=style.colour, label=rows[0].model, linewidth=1.5, **marks)
    axes.fill_between(steps, low, high, color=style.colour, alpha=0.1, linewidth=0)


def _percent(rows: Sequence[Row]) -> Floats:
    """(3, rows): values, lows and highs, with NaN where there is no interval."""
    return np.asarray(100 * np.array([(row.value, row.low, row.high) for row in rows], float).T)
