"""A study's scores on its unfiltered foils and its diagnostic sets."""

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.table import Table, metrics
from hubspoke.runs.names import CONVERGED, UNFILTERED


def _unfiltered_table(run: RunResults) -> Table:
    columns = metrics(accuracy="accuracy", pairwise_accuracy="pairwise", auroc="AUROC")
    rows = [
        row for row in run.results.all("foil", dataset=UNFILTERED) if row.condition != CONVERGED
    ]
    return Table(
        "unfiltered",
        "Scores on the unfiltered foils, %",
        "Rows marked retrained were trained on unfiltered foils too, which is the nearest thing "
        "to the paper's setting. blind_text shows how much of their score needs no photo.",
        *run.pivot(rows, ("model", "condition"), columns),
    )


def _diagnostics_table(run: RunResults) -> Table:
    names = [card.name for card in run.cards.sets if card.role == "diagnostic"]
    rows = [row for row in run.results.all("foil", condition=None) if row.dataset in names]
    return Table(
        "diagnostics",
        "Scores on the diagnostic sets, %",
        "No model was trained on these sets or on their photos.",
        *run.pivot(
            rows,
            ("dataset", "model"),
            metrics(pairwise_accuracy="pairwise", ties="ties", accuracy="accuracy", auroc="AUROC"),
        ),
    )


ANALYSIS = Analysis(
    "further_tests", show=lambda run: [_unfiltered_table(run), _diagnostics_table(run)]
)
