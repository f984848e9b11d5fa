"""The report's figures, from result rows."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hubspoke.runs.names import BASELINES, hub_of, setting_of
from hubspoke.runs.results import Row, Summaries

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = {
    "random2": "#BBBBBB",
    "random": "#000000",
    "vqa": "#E69F00",
    "referit": "#56B4E9",
    "guesswhat": "#009E73",
    "matching": "#CC79A7",
    "fully_foil": "#0072B2",
    "blind_text": "#D55E00",
}
_GREY = "#777777"


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    reading: str
    svg: str


def scores_figure(results: Summaries) -> Drawing:
    models = results.distinct("model", "foil", dataset="foil")
    figure = Figure(figsize=(10, 0.9 + 0.24 * len(models)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric in zip(panels, ("accuracy", results.main_metric), strict=True):
        for row in results.all("foil", dataset="foil", condition=None, metric=metric):
            place, colour = models.index(str(row.model)), _colour(str(row.model))
            value, low, high = _percent([row])[:, 0]
            axes.plot([low, high], [place, place], color=colour)
            axes.plot(value, place, "o", color=colour, markersize=5)
            if row.paper is not None:
                axes.plot(100 * row.paper, place, "x", color=_GREY)
        axes.axvline(50, color=_GREY, linestyle=":", linewidth=1)
        axes.set_xlabel(f"{metric.replace('_', ' ')}, %")
        axes.grid(axis="y", color="#EEEEEE")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(models)), models)
    panels[0].invert_yaxis()
    reading = "Bars are 95% intervals, the dotted line is chance, and a cross is the paper's value."
    return Drawing("foil_scores", "FOIL test scores", reading, _svg(figure))


def learning_figure(results: Summaries, hub: str) -> Drawing:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    titles = {
        "learning_curve": ("(a) Over time", "epoch"),
        "data_size": ("(b) With more data", "training captions"),
        "confidence": ("(c) Confidence", "threshold on P(foil)"),
    }
    blind = results.all(
        "foil", model="blind_text", dataset="foil", condition=None, metric="accuracy"
    )
    for axes, (analysis, (title, step)) in zip(panels, titles.items(), strict=True):
        for model in results.distinct("model", analysis):
            if model not in BASELINES and hub_of(model) == hub and setting_of(model) != "random2":
                _curve(axes, results.all(analysis, model=model, metric="accuracy"), model)
        level = _percent(blind)[0, 0]
        axes.axhline(level, color=_colour("blind_text"), linestyle="--", lw=1, label="blind_text")
        axes.axhline(50, color=_GREY, linestyle=":", linewidth=1, label="chance")
        axes.set(title=title, xlabel=step)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("test accuracy, %")
    panels[1].set_xscale("log")
    figure.legend(*panels[2].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return Drawing(
        f"figure3_{hub}",
        f"Figure 3. Learning the FOIL task: the {hub} hub",
        "Bands are 95% intervals. In the paper, the pre-trained hubs start above the random one, "
        "GuessWhat leads with little data, and all are at chance by a threshold of 0.7.",
        _svg(figure),
    )


def similarity_figure(results: Summaries, hub: str) -> Drawing | None:
    spokes = ["vision", "language"]
    models = [m for m in results.distinct("model", "rsa", versus="language") if m not in spokes]
    names = [model for model in models if hub_of(model) == hub]
    if not names:
        return None
    names += spokes
    figure = Figure(figsize=(10, 1.3 + 0.36 * len(names)), layout="constrained")
    for axes, analysis in zip(figure.subplots(1, 2), ("rsa", "cka"), strict=True):
        matrix = np.full((len(names), len(names)), np.nan)
        for row in results.all(analysis):
            if row.model in names and row.versus in names and row.value is not None:
                column, line = names.index(row.model), names.index(row.versus)
                matrix[line, column] = row.value
                ink = "white" if row.value > 0.6 else "black"
                axes.text(column, line - 1, f"{row.value:.2f}", ha="center", va="center", color=ink)
        axes.imshow(matrix[1:, :-1], cmap="Blues", vmin=0, vmax=1, aspect="auto")
        labels = list(map(setting_of, names))
        axes.set_xticks(range(len(names) - 1), labels[:-1], rotation=30, ha="right")
        axes.set_yticks(range(len(names) - 1), labels[1:])
        axes.set_title(analysis.upper())
        axes.spines[:].set_visible(False)
    return Drawing(
        f"figure4_{hub}",
        f"Figure 4. How alike the spaces are: the {hub} hub",
        "Chance is 0. redrawn is a second random hub: its likeness to random is what shared inputs "
        "give with no training. In the paper, VQA is nearest to random and fully_foil unlike all.",
        _svg(figure),
    )


def _curve(axes: Axes, rows: Sequence[Row], model: str) -> None:
    steps = np.array([row.step for row in rows])
    value, low, high = _percent(rows)
    axes.plot(steps, value, color=_colour(model), label=setting_of(model), linewidth=1.5)
    axes.fill_between(steps, low, high, color=_colour(model), alpha=0.1, linewidth=0)


def _percent(rows: Sequence[Row]) -> np.ndarray:
    """(3, rows): values, lows and highs, with NaN where there is no interval."""
    return np.asarray(100 * np.array([(row.value, row.low, row.high) for row in rows], float).T)


def _colour(model: str) -> str:
    return _COLOURS.get(setting_of(model), _GREY)


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "hubspoke"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
