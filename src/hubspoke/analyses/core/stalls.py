"""The trained models that get no verdict, because a seed's training stalled."""

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.runs.names import CONVERGED, RETRAINED
from hubspoke.runs.results import Row


def stalls(run: RunResults) -> dict[str, str]:
    """The models that get no verdict, and why."""
    return {
        str(stage.model): f"{stage.model} {how_it_stalled(run, stage)}"
        for stage in stalled_stages(run)
        if stage.condition != RETRAINED
    }


def stalled_stages(run: RunResults) -> list[Row]:
    """Returns the stages with a stalled seed. Blind models are left out: fair foils stall them."""
    stages = run.results.all("training", metric="stalled")
    return [stage for stage in stages if stage.value and not run.cards.model(stage.model).is_blind]


def how_it_stalled(run: RunResults, stage: Row) -> str:
    if stage.condition == CONVERGED:
        return f"has a probe that did not converge in {stalled_seeds(run, stage)}"
    return f"never clearly beat a constant predictor on validation in {stalled_seeds(run, stage)}"


def stalled_seeds(run: RunResults, stage: Row) -> str:
    rows = run.results.by_seed(stage)
    stalled = [str(row.seed) for row in rows if row.value]
    if len(stalled) == len(rows) > 1:
        return f"all {len(rows)} seeds"
    return f"{'seeds' if len(stalled) > 1 else 'seed'} {', '.join(stalled)}"
