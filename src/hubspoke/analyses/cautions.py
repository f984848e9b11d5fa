"""Warnings that follow from a run's own numbers."""

from collections.abc import Iterator

from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.runs.names import BASELINES, CHANCE
from hubspoke.runs.results import Summaries
from hubspoke.runs.verdicts import format_interval

CUES = {
    "blind_text": "The text alone",
    "blind_image": "The photo alone",
    "shorter_caption": "A caption's length",
    "surface_form": "Letter case, spacing or punctuation",
}


def cautions(results: Summaries, *, margin: float, seeds: int, normalised: bool) -> Iterator[str]:
    if seeds == 1:
        yield "There is one seed, so intervals leave out the chance of training and are too narrow."
    for baseline in BASELINES:
        labels = {"dataset": "foil", "condition": None, "metric": results.main_metric}
        row = results.one("foil", model=baseline, **labels)
        assert row is not None
        if row.value is None or row.low is None or row.high is None:
            yield f"Fewer than {FEWEST_CLUSTERS} test photos give no interval, and so no verdict."
            break
        score = f"{baseline} scores {format_interval(row)}%"
        if row.low > 0.5 and row.value > 0.5 + margin:
            hidden = baseline == "surface_form" and normalised
            yield (
                f"{CUES[baseline]} gives foils away: {score}, where chance is 50%."
                + (" The models were given normalised captions." if hidden else "")
            )
        elif row.high < 0.5 and row.value < 0.5 - margin:
            yield f"{score}, below chance. Reversed, it would beat chance, so the foils are biased."
    for row in results.all("difference", versus=CHANCE, metric="p@1"):
        if row.low is not None and row.low <= 0:
            yield (
                f"{row.model} is not shown to beat chance on its own task "
                f"(P@1 {format_interval(row, signed=True)} points), so it may have learned nothing."
            )
