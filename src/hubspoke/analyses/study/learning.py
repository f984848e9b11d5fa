"""Figure 3: how fast a probe learns on a frozen hub, by epochs and by captions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import name_in_figure
from hubspoke.analyses.study.captions import disagreement, set_and_probe
from hubspoke.data.benchmark import Items
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import add_legend
from hubspoke.display.plots import CHANCE_LINE, FIGURE_WIDTH, plot_curve
from hubspoke.display.styles import BLIND_COLOUR, GREY
from hubspoke.measures.estimates import over_seeds
from hubspoke.measures.shapes.shape import Shape
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import BLIND_TEXT, FOIL, hub_title
from hubspoke.runs.results import Labels, Row

_NEAR_BEST = 0.01
_AS_IN_TABLE_2 = {"data_size": -1, "confidence": 0}
"""The point of a curve that is the model's accuracy: with all the data, at a threshold of 0.5."""


@dataclass(frozen=True)
class Curve:
    steps: Integers
    logits: Floats
    """(steps, seeds, test rows)"""


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    if card.is_frozen:
        rows = items.rows_of(FOIL)
        yield Query(FOIL, "vectors", rows, rows)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for card in outputs.cards.with_role("random", "pretrained"):
        by_stage = outputs.of_study.outputs[card.name]
        logits: dict[str, list[Floats]] = {"by_epoch": [], "by_size": []}
        for place, trained in enumerate(by_stage):
            joint = outputs.answer(card.name, FOIL, place)["joint"]
            for curve, by_seed in logits.items():
                probes = trained[curve].astype(np.float32)
                by_seed.append((probes[:, :-1] @ joint.T + probes[:, -1:]).astype(np.float64))
        by_epoch, by_size = (np.stack(by_seed, axis=1) for by_seed in logits.values())
        epochs, sizes = np.arange(1, len(by_epoch) + 1), by_stage[0]["sizes"].astype(np.int64)
        both = Curve(epochs, by_epoch), Curve(sizes, by_size)
        yield from curves(card.name, *both, outputs.shape(FOIL), card.seeds)


def curves(
    model: str, by_epoch: Curve, by_size: Curve, shape: Shape, seeds: Sequence[int]
) -> Iterator[Row]:
    """Test accuracy at each step, and the first step that comes within a point of the best."""
    for analysis, curve, needed in (
        ("learning_curve", by_epoch, "epochs_needed"),
        ("data_size", by_size, "captions_needed"),
    ):
        label = Row(analysis, model=model, dataset=FOIL, metric="accuracy")
        scores = [shape.accuracy(logits) for logits in curve.logits]
        for step, score in zip(curve.steps, scores, strict=True):
            yield from score_rows(label._replace(step=float(step)), score, seeds)
        accuracy = np.stack([score.values for score in scores])
        first = curve.steps[(accuracy >= accuracy.max(axis=0) - _NEAR_BEST).argmax(axis=0)]
        label = Row("transfer", model=model, dataset=FOIL, metric=needed)
        for row in score_rows(label, over_seeds(first, len(shape.foiled)), seeds):
            yield _within(row, float(curve.steps[0]), float(curve.steps[-1]))


def _within(row: Row, least: float, most: float) -> Row:
    if row.low is None or row.high is None:
        return row
    return row._replace(low=max(row.low, least), high=min(row.high, most))


def _learning_figure(run: RunResults, hub: str) -> Drawing:
    figure, shown = Figure(figsize=(FIGURE_WIDTH, 3.1)), []
    panels = figure.subplots(1, 3)
    panels[1].sharey(panels[0])
    titles = {
        "learning_curve": ("(a) Over time", "epoch"),
        "data_size": ("(b) With more data", "training captions"),
        "confidence": ("(c) Confidence", "threshold on P(foil)"),
    }
    labels = {"dataset": FOIL, "condition": None, "metric": "accuracy"}
    accuracy = {row.model: row for row in run.results.all("foil", **labels)}
    for axes, (analysis, (title, step)) in zip(panels, titles.items(), strict=True):
        for card in run.cards.hubs[hub]:
            if rows := run.results.all(analysis, model=card.name, metric="accuracy"):
                plot_curve(axes, rows, run.styles[card.name], name_in_figure(run, card.name))
                shown += rows
                if analysis in _AS_IN_TABLE_2 and (paper := accuracy[card.name].paper):
                    place, colour = (
                        rows[_AS_IN_TABLE_2[analysis]].step,
                        run.styles[card.name].colour,
                    )
                    axes.plot(place or 0, 100 * paper, "x", color=colour)
        axes.axhline(100 * Shape.chance["accuracy"], **CHANCE_LINE)
        axes.set(title=title, xlabel=step)
    level = 100 * (accuracy[BLIND_TEXT].value or 0)
    for axes in panels:
        # A blind model far above the hubs would squeeze their curves into one line.
        axes.set_ylim(axes.get_ylim())
    for axes in panels:
        axes.axhline(
            level, color=BLIND_COLOUR, ls="--", lw=1, label=f"{BLIND_TEXT}, at {level:.1f}"
        )
    models = tuple(dict.fromkeys(str(row.model) for row in shown))
    if cites := any(accuracy[model].paper for model in models):
        panels[2].plot([], [], "x", color=GREY, label="the paper's Table 2")
    for axes in panels[::2]:
        axes.set_ylabel("test accuracy, %")
    panels[1].set_xscale("log")
    panels[1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panels[1].xaxis.set_minor_formatter(NullFormatter())
    add_legend(figure, *panels[2].get_legend_handles_labels())
    reading = (
        "A hub that transfers rises above random sooner, and with less data. Bands are 95% "
        "intervals. Panel (c) has a scale of its own. In the paper, the pre-trained hubs start "
        "above the random one, GuessWhat leads with little data, and all are at chance by a "
        f"threshold of 0.7. {set_and_probe(run, shown)} {disagreement(run, models)}"
    )
    title = f"Figure 3. Learning the FOIL task: {hub_title(hub)}"
    drawing = drawn(figure, f"figure3_{hub}", title, reading.strip(), cites=cites)
    return replace(drawing, is_in_paper=True, models=models)


ANALYSIS = Analysis(
    "learning",
    labels=Labels(
        ("learning_curve", "data_size", "transfer"), metrics=("epochs_needed", "captions_needed")
    ),
    needs=_needs,
    measure=_measure,
    show=lambda run: [_learning_figure(run, hub) for hub in run.cards.hubs],
)
