"""How each model's training went: its epochs, and the seeds that stalled or fell apart."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import how_it_stalled, stalled_seeds, stalled_stages
from hubspoke.analyses.study.seeds_table import seeds_table
from hubspoke.cache.stages import Arrays
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import CONVERGED, FOIL, RETRAINED, TASKS, UNFILTERED
from hubspoke.runs.results import Labels, Row

# Two camps of seeds are at least this far apart.
_SMALLEST_GAP = 0.05
_CONTROL = "training_standardised"


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    study = outputs.of_study
    for name, by_stage in study.outputs.items():
        yield from progress_rows(outputs.cards.model(name), by_stage)
    for name, by_stage in study.retrained_outputs.items():
        yield from progress_rows(outputs.cards.model(name), by_stage, retrained=True)
    for name, by_seed in study.standardised_outputs.items():
        gains = [arrays["foil_gain"] for arrays in by_seed.values()]
        label = Row(_CONTROL, model=name, dataset=FOIL)
        yield from _with_seeds(label, ("loss_saved", "stalled"), list(by_seed), gains)


def progress_rows(
    card: ModelCard, by_stage: Sequence[Arrays], *, retrained: bool = False
) -> Iterator[Row]:
    """The rows for what each seed's stages gave. `retrained` ones ran on the unfiltered foils."""
    pretraining = Row("training", model=card.name, dataset=card.task)
    foil = Row("training", model=card.name, dataset=FOIL)
    if retrained:
        foil = foil._replace(dataset=UNFILTERED, condition=RETRAINED)
    stages: dict[str, tuple[Row, *tuple[str, ...]]] = {
        "pretraining_epochs": (pretraining, "best_epoch", "last_epoch", "capped"),
        "pretraining_gain": (pretraining, "loss_saved", "stalled"),
        "foil_epochs": (foil, "best_epoch", "last_epoch", "capped"),
        "foil_gain": (foil, "loss_saved", "stalled"),
        "convergence": (foil._replace(condition=CONVERGED), "penalty", "stalled"),
    }
    for output, (label, *metrics) in stages.items():
        if output not in by_stage[0] or (retrained and label is pretraining):
            continue
        yield from _with_seeds(label, metrics, card.seeds, [arrays[output] for arrays in by_stage])


def _with_seeds(
    label: Row, metrics: Sequence[str], seeds: Sequence[int], values: Sequence[ArrayLike]
) -> Iterator[Row]:
    """Each metric's mean, and then its row for each seed. `values` is (seeds, metrics)."""
    for metric, by_seed in zip(metrics, np.array(values, np.float64).T.tolist(), strict=True):
        yield label._replace(metric=metric, value=float(np.mean(by_seed)))
        for seed, value in zip(seeds, by_seed, strict=True):
            yield label._replace(metric=metric, seed=seed, value=value)


def stall_warnings(run: RunResults) -> Iterator[str]:
    by_hub: dict[str, list[Row]] = {}
    for stage in stalled_stages(run):
        if stage.condition == CONVERGED:
            yield f"{stage.model} {how_it_stalled(run, stage)}. Try a narrower hub."
        else:
            by_hub.setdefault(str(run.cards.model(stage.model).hub), []).append(stage)
    for hub, stages in by_hub.items():
        named = ", ".join(f"{_stage_name(run, row)} ({stalled_seeds(run, row)})" for row in stages)
        yield (
            f"Did not train: {named}. The validation loss never clearly beat a constant "
            f"predictor's, so those scores are no finding about the hub. {_mend(run, hub)}"
        )


def _mend(run: RunResults, hub: str) -> str:
    """What to change. A control, if one was trained, says whether the inputs' scale is at fault."""
    table = _unscaled_hubs(run).get(hub)
    scaling = f'hubs.{table}.scaling = "standardise"'
    is_capped = run.settings["training"].get("max_epochs") is not None
    others = (
        "another learning rate, or a higher training.plateau_steps"
        f"{' and training.max_epochs' * is_capped}. If nothing helps, the data may be too few, or "
        "this fusion cannot learn the task."
    )
    for control in run.results.all(_CONTROL, metric="loss_saved"):
        if run.cards.model(control.model).hub != hub:
            continue
        stalled = run.results.one(_CONTROL, model=control.model, metric="stalled")
        if stalled and stalled.value:
            where = f"{control.model} stalls on standardised inputs too"
            return f"{where} ({stalled_seeds(run, stalled)}), so try {others}"
        return (
            f"For {control.model}, the cause is the scale of the spokes' vectors: once they are "
            f"standardised, with the same data, seeds and schedule, it saves {control.value:.0%} "
            f"of that loss. Set {scaling}."
        )
    return f"The likely mend is {f'{scaling}, and failing that ' * bool(table)}{others}"


def cap_warnings(run: RunResults) -> Iterator[str]:
    max_epochs = run.settings["training"].get("max_epochs")
    cap = f"training.max_epochs ({max_epochs})" if max_epochs else "the cap on epochs"
    stages = run.results.all("training", metric="capped")
    if capped := [_stage_name(run, stage) for stage in stages if stage.value]:
        yield (
            f"Training stopped at {cap}, and might have improved further, in some seeds of: "
            f"{', '.join(capped)}."
        )


def camp_warnings(run: RunResults) -> Iterator[str]:
    for score in run.results.all("foil", metric=run.main_metric):
        if run.cards.model(score.model).role == "untrained":
            continue
        # The study's own test split, and the unfiltered one for the models that trained on it.
        is_main = score.dataset == FOIL and score.condition in (None, CONVERGED)
        if (is_main or score.condition == RETRAINED) and (
            camps := two_camps(run.results.by_seed(score))
        ):
            low, high = (
                ", ".join(f"{100 * (row.value or 0):.1f} (seed {row.seed})" for row in camp)
                for camp in camps
            )
            name = f"{score.model} ({score.condition})" if score.condition else score.model
            yield (
                f"The seeds of {name} split into two camps, so their mean describes none of them: "
                f"{low} against {high}."
            )


def two_camps(seeds: Sequence[Row]) -> tuple[list[Row], list[Row]] | None:
    """The seeds below and above a gap that no interval spans, twice as wide as either camp."""
    rows = sorted(seeds, key=lambda row: row.value or 0)
    values = [row.value or 0 for row in rows]
    for place, (below, above) in enumerate(itertools.pairwise(rows), 1):
        gap = values[place] - values[place - 1]
        apart = below.high is not None and above.low is not None and below.high < above.low
        widest = max(values[place - 1] - values[0], values[-1] - values[place])
        if apart and gap >= max(_SMALLEST_GAP, 2 * widest):
            return rows[:place], rows[place:]
    return None


def _stage_name(run: RunResults, stage: Row) -> str:
    name = str(stage.model)
    if stage.dataset not in TASKS and run.cards.model(name).is_frozen:
        name = f"the paper's probe on {name}"
    return f"{name} on the unfiltered foils" if stage.condition == RETRAINED else name


def _unscaled_hubs(run: RunResults) -> dict[str, str]:
    """Each hub that does not standardise its inputs, and the study's table that says so."""
    hubs = run.settings["hubs"]
    tables = {concat_baseline: hub for hub, concat_baseline in run.cards.twins.items()} | {
        hub: hub for hub in hubs
    }
    return {hub: table for hub, table in tables.items() if hubs[table]["scaling"] != "standardise"}


def _warn(run: RunResults) -> Iterator[str]:
    yield from stall_warnings(run)
    yield from camp_warnings(run)
    if len(run.manifest["seeds"]) == 1:
        yield "There is one seed, so intervals leave out the chance of training and are too narrow."
    yield from cap_warnings(run)


ANALYSIS = Analysis(
    "training",
    labels=Labels(
        ("training", _CONTROL),
        metrics=("best_epoch", "last_epoch", "capped", "loss_saved", "stalled", "penalty"),
    ),
    version=2,
    measure=_measure,
    warn=_warn,
    show=lambda run: [seeds_table(run)],
)
