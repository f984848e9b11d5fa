"""Curves over a model's layers or its steps of training, in panels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import add_legend, wrapped
from hubspoke.display.plots import CHANCE_LINE, FIGURE_WIDTH, plot_curve
from hubspoke.display.styles import Style
from hubspoke.runs.results import Row

_MOST_COLUMNS = 4


class Curve(NamedTuple):
    title: str
    colour: str
    rows: Sequence[Row]
    """Only the rows with a `step` are drawn."""


class Panel(NamedTuple):
    title: str
    unit: str
    curves: Sequence[Curve]
    chance: float | None = None


def layer_figure(
    name: str, title: str, reading: str, panels: Sequence[Panel], *, across: str = "layer"
) -> Drawing | None:
    """Draws the panels that have a curve. Returns None if none has."""
    panels = [panel for panel in panels if any(curve.rows for curve in panel.curves)]
    if not panels:
        return None
    columns = min(len(panels), _MOST_COLUMNS)
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(FIGURE_WIDTH, 0.2 + 2.5 * lines))
    legend = {}
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, place)
        for curve in panel.curves:
            if rows := [row for row in curve.rows if row.step is not None]:
                plot_curve(axes, rows, Style(curve.colour, "o", ""))
                legend[curve.title] = axes.lines[-1]
        if panel.chance is not None:
            axes.axhline(100 * panel.chance, **CHANCE_LINE)
        axes.set_title(wrapped(panel.title, 120 // columns), fontsize=9)
        axes.set_xlabel(across)
        axes.set_ylabel(panel.unit, fontsize=8, wrap=True)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    add_legend(figure, list(legend.values()), list(legend))
    return drawn(figure, name, title, reading)
