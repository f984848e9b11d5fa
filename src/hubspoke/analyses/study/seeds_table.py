"""The table of every seed's score and training."""

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.table import Cell, Table, number
from hubspoke.runs.names import CONVERGED, RETRAINED, TASKS
from hubspoke.runs.results import Row


def seeds_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = []
    seeds: list[int | None] = []
    for stage in run.results.all("training"):
        if stage.metric not in ("best_epoch", "penalty"):
            continue
        scores = run.results.by_seed(_score(run, stage))
        seeds = [score.seed for score in scores]
        notes = ((row, _note(run, stage, row)) for row in scores)
        cells = (number(row)._replace(interval=note, paper="") for row, note in notes)
        rows.append([str(stage.model), _title(stage), *cells])
    return Table(
        "seeds",
        "Every seed: its score in %, and its best epoch",
        f"The score is P@1 for pre-training, and else {run.main_metric.replace('_', ' ')} on "
        "the test split. Stalled: the validation loss never clearly beat a constant predictor's, "
        "which is as it should be for a blind model on fair foils. Cap: training stopped at "
        "the most epochs that it may take. A converged probe has no epochs.",
        ["model", "stage", *(f"seed {seed}" for seed in seeds)],
        rows,
    )


def _score(run: RunResults, stage: Row) -> Row:
    if stage.dataset in TASKS:
        return stage._replace(analysis="retrieval", metric="p@1")
    return stage._replace(analysis="foil", metric=run.main_metric)


def _note(run: RunResults, stage: Row, score: Row) -> str:
    """Returns the note beside a seed's score. Older runs stored fewer of these rows."""
    best, last, capped, stalled = (
        next(
            (
                r.value
                for r in run.results.by_seed(stage._replace(metric=m))
                if r.seed == score.seed
            ),
            0,
        )
        for m in ("best_epoch", "last_epoch", "capped", "stalled")
    )
    is_capped = capped or last == run.settings["training"].get("max_epochs")
    marks = {f"epoch {best:.0f}": best, "cap": is_capped, "stalled": stalled}
    shown = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"({shown})" if shown else ""


def _title(stage: Row) -> str:
    if stage.dataset in TASKS:
        return "pre-training"
    titles = {CONVERGED: "foils, converged probe", RETRAINED: "unfiltered foils"}
    return titles.get(str(stage.condition), "foils")
