"""The profile as a picture: each model's score on each set, over the bands of the grades."""

import math
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hubspoke.analyses.core.grades import BANDS
from hubspoke.analyses.core.run_results import METRIC_TITLES
from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import add_legend, wrapped
from hubspoke.display.plots import CHANCE_LINE, plot_dot
from hubspoke.display.styles import GREY, Styles
from hubspoke.display.table import Cell, Table, number
from hubspoke.runs.names import HAS_IT, LACKS_IT, PARTLY
from hubspoke.runs.profile import Graded, Profile
from hubspoke.runs.results import Row

_WIDTH, _LABEL_LETTERS, _CHANCE = 5.6, 34, 0.5
_BAND_COLOURS = {LACKS_IT: "#D55E00", PARTLY: "#E6C200", HAS_IT: "#0072B2"}
_BANDS_IN_WORDS = (
    f"A model has a skill if its interval is above {100 * BANDS[HAS_IT][0]:.0f}, has it partly if "
    f"within {100 * BANDS[PARTLY][0]:.0f} to {100 * BANDS[PARTLY][1]:.0f}, and lacks it if below "
    f"{100 * BANDS[LACKS_IT][1]:.0f}. Guessing scores 50."
)


class Scale(NamedTuple):
    """The axis of scores, which ends at 1. The page draws its picture on this one too."""

    least: float

    @classmethod
    def of(cls, profile: Profile) -> "Scale":
        rows = (graded.score for line in profile.lines for graded in line.grades)
        ends = [end for row in rows if row for end in (row.value, row.low) if end is not None]
        return cls(math.floor(10 * min([0.4, *ends])) / 10)

    def at(self, score: float) -> str:
        """A score's distance from the left edge, for CSS."""
        return f"{100 * (score - self.least) / (1 - self.least):.2f}%"

    @property
    def bands(self) -> dict[str, tuple[float, float]]:
        return {grade: (max(a, self.least), min(b, 1)) for grade, (a, b) in BANDS.items()}


def other_scores(graded: Graded) -> list[tuple[str, Row]]:
    """The scores that stand beside the one that is graded, each with its title."""
    scores = [("plain score", graded.plain)] if graded.plain else []
    if row := graded.published:
        scores.append((METRIC_TITLES[str(row.metric)], row))
    return scores


def profile_reading(profile: Profile) -> str:
    reading = (
        f"A score is how often a true caption or option beats a false one, in %. {_BANDS_IN_WORDS}"
    )
    if any(graded.plain for line in profile.lines for graded in line.grades):
        reading += " What can be scored without the photo is not credited."
    return reading + (" Hollow marks are drawn scenes." if profile.has_both_kinds else "")


def profile_figure(profile: Profile, styles: Styles) -> Drawing:
    lines, names, scale = profile.lines, [card.name for card in profile.models], Scale.of(profile)
    labels = [
        wrapped(": ".join(dict.fromkeys([line.title, line.benchmark.name])), _LABEL_LETTERS)
        if profile.has_both_kinds or not line.benchmark.is_drawn
        else line.title
        for line in lines
    ]
    tallest = max(label.count("\n") + 1 for label in labels)
    inches = max(0.18 + 0.1 * len(names), 0.05 + 0.15 * tallest)
    figure = Figure(figsize=(_WIDTH, 0.9 + inches * max(len(lines), 3)))
    axes = figure.subplots()
    for grade, (low, high) in scale.bands.items():
        axes.axvspan(100 * low, 100 * high, color=_BAND_COLOURS[grade], alpha=0.12, linewidth=0)
        axes.text(50 * (low + high), -0.6, grade, ha="center", va="bottom", fontsize=9, color=GREY)
    axes.axvline(100 * _CHANCE, **CHANCE_LINE)
    for place, line in enumerate(lines):
        is_hollow = profile.has_both_kinds and line.benchmark.is_drawn
        for graded in line.grades:
            if graded.score:
                offset = 0.8 * ((names.index(graded.model) + 0.5) / len(names) - 0.5)
                style = styles[graded.model]
                plot_dot(axes, graded.score, place + offset, style, is_hollow=is_hollow)
    axes.set_yticks(range(len(lines)), labels, fontsize=9)
    axes.set(xlim=(100 * scale.least - 1, 101.5), ylim=(len(lines) - 0.5, -0.5), xlabel="score, %")
    axes.tick_params(axis="y", length=0)
    marks = [Line2D([], [], ls="", marker=styles[n].marker, color=styles[n].colour) for n in names]
    add_legend(figure, marks, names)
    return drawn(figure, "profile", "The profile", profile_reading(profile))


def profile_table(profile: Profile) -> Table:
    """The profile for a paper."""
    rows: list[list[Cell]] = [
        [
            card.name,
            graded.benchmark.name,
            graded.grade.answer,
            number(graded.score) if graded.score else "",
            graded.lost.answer if graded.lost else "",
        ]
        for card in profile.models
        for graded in profile.grades_of(card.name)
    ]
    header = ["model", "data set", "grade", "score, %", "lost in"]
    return Table("profile", "The profile", _BANDS_IN_WORDS, header, rows, folded=True)
