"""Result rows as marks on a figure's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hubspoke.display.lettering import wrapped
from hubspoke.display.styles import GREY, Style
from hubspoke.measures.spaces import Floats
from hubspoke.runs.results import Row

FIGURE_WIDTH = 10
CHANCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1, "label": "chance"}


def plot_dot(axes: Axes, row: Row, place: float, style: Style, *, is_hollow: bool = False) -> None:
    value, low, high = _percent([row])[:, 0]
    axes.plot([low, high], [place, place], color=style.colour, linewidth=1.2)
    fill = "white" if is_hollow else style.colour
    axes.plot(value, place, style.marker, color=style.colour, markerfacecolor=fill, markersize=5.5)


def label_scores(axes: Axes, metric: str, names: Sequence[str]) -> None:
    axes.set_xlabel(f"{metric.replace('_', ' ').replace('auroc', 'AUROC')}, %")
    axes.set_yticks(range(len(names)), [wrapped(name, 50) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", color="#EEEEEE")


def plot_curve(axes: Axes, rows: Sequence[Row], style: Style, label: str = "") -> None:
    steps = np.array([row.step for row in rows])
    value, low, high = _percent(rows)
    marks: dict[str, Any] = {"marker": style.marker, "markersize": 4, "markevery": [0, -1]}
    axes.plot(steps, value, color=style.colour, label=label, linewidth=1.5, **marks)
    axes.fill_between(steps, low, high, color=style.colour, alpha=0.1, linewidth=0)


def _percent(rows: Sequence[Row]) -> Floats:
    """(3, rows): values, lows and highs, with NaN where there is no interval."""
    return np.asarray(100 * np.array([(row.value, row.low, row.high) for row in rows], float).T)
