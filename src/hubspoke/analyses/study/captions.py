"""What a study's table or figure must say of its scores: the set, the probe, and what failed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.analyses.core.stalls import has_failed
from hubspoke.display.table import Cell, Number, Table
from hubspoke.runs.names import CONVERGED, FOIL, UNFILTERED, listed
from hubspoke.runs.results import Row

FAILED = "‡"
_BY_A_PROBE = {
    *("foil", "foil_by_word", "foil_by_group", "foil_by_subgroup", "transfer", "confidence"),
    *("learning_curve", "data_size", "difference", "converged_difference"),
}


def captioned(run: RunResults, table: Table) -> Table:
    """The table with its failed trainings marked, and its set and its probe named."""
    rows = [
        cell.row for line in table.rows for cell in line if isinstance(cell, Number) and cell.row
    ]
    notes = [table.reading, set_and_probe(run, rows)]
    if any(has_failed(run, row) for row in rows):
        notes.append(f"{FAILED} marks a model that did not train: that number is no finding.")
    lines = [[_marked(run, cell) for cell in line] for line in table.rows]
    return replace(table, rows=lines, reading=" ".join(filter(None, notes)))


def _marked(run: RunResults, cell: Cell) -> Cell:
    if isinstance(cell, Number) and cell.row and has_failed(run, cell.row):
        return cell._replace(value=cell.value + FAILED)
    return cell


def set_and_probe(run: RunResults, rows: Iterable[Row]) -> str:
    """Names the test set of these rows if they have one, and the probe on any frozen hub."""
    scores = [row for row in rows if row.analysis in _BY_A_PROBE and row.metric != "p@1"]
    has_filter = any(card.name == UNFILTERED for card in run.cards.sets)
    titles = {FOIL: f"the {'filtered ' * has_filter}foils", UNFILTERED: "the unfiltered foils"}
    sets = {row.dataset for row in scores if row.analysis != "transfer"}
    sentences = [f"The set is the test split of {titles[s]}." for s in titles if sets == {s}]
    frozen = {card.name for card in run.cards.models if card.is_frozen}
    probes = {_is_converged(row) for row in scores if frozen & {row.model, row.versus}}
    if len(probes) == 1:
        probe = "the converged probe" if probes.pop() else "the paper's probe"
        sentences.append(f"Frozen hubs are read by {probe}.")
    elif probes:
        sentences.append('Frozen hubs are read by the paper\'s probe, unless "converged" is said.')
    return " ".join(sentences)


def _is_converged(row: Row) -> bool:
    return row.analysis.startswith(CONVERGED) or str(row.condition).startswith(CONVERGED)


def disagreement(run: RunResults, models: Sequence[str] | None = None) -> str:
    """Names the frozen hubs whose intervals under the two probes do not meet, or gives ""."""
    cases = [
        f"{papers.model} ({papers.value:.1%} under the paper's, {converged.value:.1%} converged)"
        for papers, converged in _under_both_probes(run)
        if models is None or papers.model in models
        if (papers.high or 1) < (converged.low or 0) or (converged.high or 1) < (papers.low or 0)
    ]
    if not cases:
        return ""
    return (
        f"The two probes disagree in {METRIC_TITLES[run.main_metric]} on {listed(cases)}. The "
        "paper's takes small steps on unscaled vectors, so it can stop far from the best read-out. "
        "Believe the converged one, as the verdicts do."
    )


def _under_both_probes(run: RunResults) -> Iterator[tuple[Row, Row]]:
    labels = {"dataset": FOIL, "metric": run.main_metric}
    for converged in run.results.all("foil", condition=CONVERGED, **labels):
        (papers,) = run.results.all("foil", model=converged.model, condition=None, **labels)
        yield papers, converged
