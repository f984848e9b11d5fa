"""Figure 4: RSA, and CKA beside it, between the spaces of one hub's models and its spokes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hubspoke.analyses.core.analysis import Analysis, Part
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.questions import SIMILARITIES, SIMILARITY_LABELS
from hubspoke.analyses.core.rows import score_rows, where_defined
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import name_in_figure
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.plots import FIGURE_WIDTH
from hubspoke.display.table import Columns, Table, three_places
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.cards import Cards
from hubspoke.runs.names import CHANCE, FOIL, hub_title, model_name
from hubspoke.runs.results import Row

_SPOKES = "vision", "language"
_CELL: dict[str, Any] = {"ha": "center", "va": "center", "size": 11, "in_layout": False}


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    """Yields RSA and CKA between each two spaces of a hub, compared within each seed."""
    study = outputs.of_study
    originals = study.originals.raw
    vision, language = originals.vision, originals.language
    if len(vision) < FEWEST_CLUSTERS:
        return
    for (analysis, metric), jackknife in SIMILARITIES.items():
        label = Row(analysis, dataset=FOIL, metric=metric)
        # Both measures average zero over the reorderings of one space's items.
        yield label._replace(model=CHANCE, value=0.0, n=len(vision))
        for place, hub in enumerate(outputs.cards.hubs):
            names = _spaces(outputs.cards, hub)
            joints = (originals.joint(name) for name in names if name not in _SPOKES)
            matrices = [
                jackknife([*(joint() for joint in of_seed), vision[:], language[:]])
                for of_seed in zip(*joints, strict=True)
            ]
            stacked = np.stack(matrices)
            for (i, model), (j, versus) in itertools.combinations(enumerate(names), 2):
                estimate = from_jackknife(stacked[:, :, i, j], len(vision))
                pair = label._replace(model=model, versus=versus)
                if model not in _SPOKES:
                    yield from score_rows(pair, estimate, study.seeds)
                elif place == 0:  # The two spokes are the same for every hub and seed.
                    yield from score_rows(pair, estimate)


def _spaces(cards: Cards, hub: str) -> dict[str, str]:
    """The name of each space that is compared for a hub, and its label in the figure."""
    spaces = {card.name: card.setting for card in cards.hubs[hub]}
    return spaces | {model_name(hub, "redrawn"): "redrawn"} | {spoke: spoke for spoke in _SPOKES}


def _similarity_figure(run: RunResults, hub: str) -> Drawing | None:
    if not run.results.all("rsa"):
        return None
    spaces = _spaces(run.cards, hub)
    names = list(spaces)
    figure = Figure(figsize=(FIGURE_WIDTH, 1.1 + 0.3 * len(names)))
    labels = [name_in_figure(run, name, label) for name, label in spaces.items()]
    places = np.arange(len(names) - 1) + 0.5
    for axes, analysis in zip(figure.subplots(1, 2, sharey=True), ("rsa", "cka"), strict=True):
        matrix = np.full((len(names), len(names)), np.nan)
        for row in run.results.all(analysis):
            if row.model in names and row.versus in names and row.value is not None:
                column, line = names.index(row.model), names.index(row.versus)
                matrix[line, column] = row.value
                # With no leading zero, a value is as narrow as a cell of the largest figure.
                text = f"{row.value:z.2f}".replace("0.", ".")
                ink = "white" if row.value > 0.6 else "black"
                axes.text(column + 0.5, line - 0.5, text, color=ink, **_CELL)
        axes.pcolormesh(matrix[1:, :-1], cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(places, labels[:-1], rotation=30, ha="right")
        axes.set_yticks(places, labels[1:])
        axes.set(title=analysis.upper(), ylim=(len(places), 0))
        axes.spines[:].set_visible(False)
    drawing = drawn(
        figure,
        f"figure4_{hub}",
        f"Figure 4. How alike the spaces are: {hub_title(hub)}",
        'Chance is 0, and the table "RSA and CKA" has the intervals. redrawn is a second random '
        "hub: its likeness to random is what shared inputs give with no training. In the paper, "
        "VQA is nearest to random and fully_foil unlike all.",
    )
    return replace(drawing, is_in_paper=True)


def _similarity_table(run: RunResults) -> Table:
    columns: Columns = {name.upper(): ({"analysis": name}, three_places) for name in ("rsa", "cka")}
    grid = run.pivot(run.results.all("rsa") + run.results.all("cka"), ("model", "versus"), columns)
    reading = "Intervals are by a jackknife over items, and over seeds."
    return Table("similarity", "RSA and CKA, with intervals", reading, *grid, folded=True)


def _show(run: RunResults) -> Iterator[Part]:
    yield from (_similarity_figure(run, hub) for hub in run.cards.hubs)
    yield _similarity_table(run)


ANALYSIS = Analysis(
    "similarity",
    labels=SIMILARITY_LABELS,
    measure=lambda outputs: where_defined("RSA and CKA", _measure(outputs)),
    show=_show,
)
