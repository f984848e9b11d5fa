"""The plot of the first screen: the main scores against chance and the best blind baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hubspoke.analyses.core.run_results import METRIC_TITLES
from hubspoke.analyses.core.stalls import stalls
from hubspoke.analyses.study.captions import set_and_probe
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import add_legend, lines_of
from hubspoke.display.plots import CHANCE_LINE, plot_dot
from hubspoke.display.styles import BLIND_COLOUR, GREY
from hubspoke.report.descriptions import model_description, training_label
from hubspoke.report.score_table import Column, ScoreTable
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import hub_title

_WIDTH, _LABEL_LETTERS, _MOST_LINES = 4.8, 24, 12
_NO_INTERVALS = "The photos are too few for intervals"


class PlotLine(NamedTuple):
    label: str
    column: Column
    models: Sequence[ModelCard]


def plot_lines(table: ScoreTable) -> list[PlotLine]:
    """Returns the plot's lines: one for each way of training, or in an audit for each set.

    Where there are many sets, a benchmark that has a mean is shown by that mean alone.
    """
    run, columns = table.run, table.columns
    models = run.cards.judged
    if run.is_study:
        order = sorted(models, key=lambda card: (card.role == "fully_trained", bool(card.task)))
        return [
            PlotLine(label, columns[0], [card for card in models if training_label(card) == label])
            for label in dict.fromkeys(map(training_label, order))
        ]
    if len(columns) > _MOST_LINES:
        means = {(column.dataset, column.metric) for column in columns if column.is_mean}
        shown = (mean for mean in run.cards.averages if (mean.name, mean.metric) in means)
        averaged = {of_set.name for mean in shown for of_set in mean.sets}
        if len(fewer := [column for column in columns if column.dataset not in averaged]) > 1:
            columns = fewer
    return [PlotLine(table.label(column), column, models) for column in columns]


def overview_figure(table: ScoreTable) -> Drawing:
    run, lines = table.run, plot_lines(table)
    labels = [lines_of(line.label, _LABEL_LETTERS) for line in lines]
    series = list(dict.fromkeys(card.hub or card.name for card in run.cards.judged))
    inches = max(0.12 + 0.08 * len(series), 0.05 + 0.15 * max(map(len, labels)))
    figure = Figure(figsize=(_WIDTH, 0.7 + inches * max(len(lines), 3)))
    axes, stalled, markers = figure.subplots(), stalls(run), {}
    for place, line in enumerate(lines):
        for card in line.models:
            style = markers[card.hub or card.name] = run.styles[card.name]
            if row := table.score(card, line.column):
                offset = 0.8 * ((series.index(card.hub or card.name) + 0.5) / len(series) - 0.5)
                plot_dot(axes, row, place + offset, style, is_hollow=card.name in stalled)
        span = place - 0.5, place + 0.5
        if line.column.chance is not None:
            axes.plot(2 * [100 * line.column.chance], span, **CHANCE_LINE)
        if (blind := table.best_blind(line.column)) and blind.value is not None:
            axes.plot(2 * [100 * blind.value], span, color=BLIND_COLOUR, solid_capstyle="butt")
            if blind.low is not None and blind.high is not None:
                band = 100 * blind.low, 100 * blind.high
                axes.fill_betweenx(span, *band, color=BLIND_COLOUR, alpha=0.12, linewidth=0)
        axes.axhline(span[1], color="#E4E4E4", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(lines)), ["\n".join(label) for label in labels], fontsize=9)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    metrics = {METRIC_TITLES[line.column.metric] for line in lines}
    axes.set_xlabel(f"{metrics.pop() if len(metrics) == 1 else 'score'}, %")

    key = {
        hub_title(name) if run.is_study else name: Line2D(
            [], [], ls="", marker=mark.marker, color=GREY if run.is_study else mark.colour
        )
        for name, mark in markers.items()
    }
    if stalled:
        key |= {"did not train": Line2D([], [], ls="", marker="o", color=GREY, mfc="white")}
    key |= {"best blind baseline": Line2D([], [], color=BLIND_COLOUR)}
    key |= {"chance": Line2D([], [], **CHANCE_LINE)}
    add_legend(figure, list(key.values()), list(key))
    return drawn(figure, "overview", "The main scores", _reading(table, lines))


def _reading(table: ScoreTable, lines: Sequence[PlotLine]) -> str:
    run = table.run
    reading = "Lines and bands are 95% intervals" if run.has_tests else _NO_INTERVALS
    reading += ". A blind baseline lacks the photo or the text"
    if run.is_study and (blind := table.best_blind(lines[0].column)):
        reading += f": the best here is {model_description(run.cards.model(blind.model))}"
    reading += ". A hollow mark did not train." if stalls(run) else "."
    if run.is_study:
        rows = (table.score(card, lines[0].column) for card in run.cards.judged)
        reading += f" {set_and_probe(run, filter(None, rows))}"
    return reading
