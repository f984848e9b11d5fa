"""The tables that a study's report and an audit's both have."""

from hubspoke.report.table import Cell, Columns, Number, Table, metrics, number, pivot, whole
from hubspoke.runs.results import Summaries

CONTROLS: Columns = {
    "photos shuffled": ({"condition": "shuffled_image"}, number),
    "additive projection": ({"condition": "additive"}, number),
    "text shuffled": ({"condition": "shuffled_text"}, number),
}
CLASSES = metrics(original_accuracy="original", foiled_accuracy="foiled", foil_rate='says "foil"')


def left_out_table(results: Summaries) -> Table:
    return Table(
        "left_out",
        "Left out, as their photos are missing or damaged",
        "A photo goes with all its items, so pairs and matched sets stay whole. Where foils are "
        "derived, an item is a possible swap.",
        *pivot(
            results.all("left_out"), ("dataset",), metrics(whole, photos="photos", items="items")
        ),
    )


def differences_table(results: Summaries, analysis: str = "difference", title: str = "") -> Table:
    """`title` sets apart a study's two tables, which differ in the probe on each frozen hub."""
    rows: list[list[Cell]] = [
        [
            *(own or "" for own in (row.model, row.versus, row.condition, row.dataset, row.metric)),
            number(row, signed=True),
            Number("" if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"),
        ]
        for row in results.all(analysis)
    ]
    return Table(
        f"{analysis}s",
        f"Every paired difference{title}, in points",
        "Intervals and p are corrected by Holm's method, within each family of like comparisons.",
        ["model", "versus", "under", "data set", "metric", "difference", "p"],
        rows,
        folded=True,
    )
