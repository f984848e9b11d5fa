"""The trained models that get no verdict, because a seed's training stalled."""

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.runs.names import CONVERGED, RETRAINED, TASKS
from hubspoke.runs.results import Row


def stalls(run: RunResults) -> dict[str, str]:
    """The models that get no verdict, and why."""
    return {
        str(stage.model): f"{stage.model} {how_it_stalled(run, stage)}"
        for stage in stalled_stages(run)
        if stage.condition != RETRAINED
    }


def has_failed(run: RunResults, row: Row) -> bool:
    """Whether the row measures a model whose training stalled, in a stage that the row rests on."""
    is_converged = CONVERGED in f"{row.analysis} {row.condition}"
    for stage in stalled_stages(run):
        if stage.model not in (row.model, row.versus):
            continue
        if stage.condition == CONVERGED:
            rests_on_it = is_converged
        else:
            is_retrained = stage.condition == RETRAINED
            rests_on_it = stage.dataset in TASKS or is_retrained == (row.condition == RETRAINED)
        seeds = (each.seed for each in run.results.by_seed(stage) if each.value)
        if rests_on_it and (row.seed is None or row.seed in seeds):
            return True
    return False


def name_in_figure(run: RunResults, model: str, label: str | None = None) -> str:
    """A figure's file has no caption, so a label says it in words if its model did not train."""
    return (label or model) + " (did not train)" * has_failed(run, Row("foil", model))


def stalled_stages(run: RunResults) -> list[Row]:
    """Returns the stages with a stalled seed. Blind models are left out: fair foils stall them."""
    return [stage for stage in run.stalled if not run.cards.model(stage.model).is_blind]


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
