"""The trained models that get no verdict, because a seed's training stalled."""

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.runs.names import CONVERGED, RETRAINED
from hubspoke.runs.results import Row


def stalls(record: RunResults) -> dict[str, str]:
    """The models that get no verdict, and why."""
    return {
        str(stage.model): f"{stage.model} {how_it_stalled(record, stage)}"
        for stage in stalled_stages(record)
        if stage.condition != RETRAINED
    }


def stalled_stages(record: RunResults) -> list[Row]:
    """The stages with a stalled seed, but for blind ones: fair foils give those nothing."""
    stages = record.results.all("training", metric="stalled")
    return [
        stage for stage in stages if stage.value and not record.cards.model(stage.model).is_blind
    ]


def how_it_stalled(record: RunResults, stage: Row) -> str:
    if stage.condition == CONVERGED:
        return f"has a probe that did not converge in {stalled_seeds(record, stage)}"
    return (
        f"never clearly beat a constant predictor on validation in {stalled_seeds(record, stage)}"
    )


def stalled_seeds(record: RunResults, stage: Row) -> str:
    rows = record.results.by_seed(stage)
    stalled = [str(row.seed) for row in rows if row.value]
    if len(stalled) == len(rows) > 1:
        return f"all {len(rows)} seeds"
    return f"{'seeds' if len(stalled) > 1 else 'seed'} {', '.join(stalled)}"
