"""How each model's training went: its epochs, and the seeds that stalled or fell apart."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hubspoke.runs.names import BASELINES, CONVERGED, RETRAINED, TASKS, hub_of, setting_of
from hubspoke.runs.results import Row, Summaries
from hubspoke.runs.stages import Arrays

# Two camps of seeds are at least this far apart.
_SMALLEST_GAP = 0.05


def progress_rows(
    model: str, outputs: Sequence[Arrays], seeds: Sequence[int], *, retrained: bool = False
) -> Iterator[Row]:
    """From what each seed's stages gave. `retrained` says that they ran on the unfiltered foils."""
    pretraining = Row("training", model, dataset=setting_of(model))
    foil = Row("training", model, dataset="foil")
    if retrained:
        foil = foil._replace(dataset="foil_unfiltered", condition=RETRAINED)
    stages = {
        "pretraining_epochs": (pretraining, "best_epoch", "last_epoch"),
        "pretraining_gain": (pretraining, "loss_saved", "stalled"),
        "foil_epochs": (foil, "best_epoch", "last_epoch"),
        "foil_gain": (foil, "loss_saved", "stalled"),
        "convergence": (foil._replace(condition=CONVERGED), "penalty", "stalled"),
    }
    for output, (label, *metrics) in stages.items():
        if output not in outputs[0] or (retrained and label is pretraining):
            continue
        values = np.array([own[output] for own in outputs], np.float64)
        for metric, by_seed in zip(metrics, values.T.tolist(), strict=True):
            yield label._replace(metric=metric, value=float(np.mean(by_seed)))
            for seed, value in zip(seeds, by_seed, strict=True):
                yield label._replace(metric=metric, seed=seed, value=value)


def stalls(results: Summaries) -> dict[str, str]:
    """The models that get no verdict, and why."""
    return {
        str(stage.model): f"{stage.model} {_how_it_stalled(results, stage)}"
        for stage in _stalled_stages(results)
        if stage.condition != RETRAINED
    }


def stall_warnings(results: Summaries, unscaled: Mapping[str, str]) -> Iterator[str]:
    """`unscaled` has each hub whose inputs are not standardised, and its table in the study."""
    by_hub: dict[str, list[Row]] = {}
    for stage in _stalled_stages(results):
        if stage.condition == CONVERGED:
            yield f"{stage.model} {_how_it_stalled(results, stage)}. Try a narrower hub."
        else:
            by_hub.setdefault(hub_of(str(stage.model)), []).append(stage)
    for hub, stages in by_hub.items():
        named = ", ".join(f"{_stage_name(own)} ({_seeds(results, own)})" for own in stages)
        mend = (
            f'The likely mend is hubs.{unscaled[hub]}.scaling = "standardise", and failing that'
            if hub in unscaled
            else "The likely mend is"
        )
        yield (
            f"Did not train: {named}. The validation loss never clearly beat a constant "
            f"predictor's, so those scores are no finding about the hub. {mend} another learning "
            "rate, or a higher training.min_patience_steps and training.max_epochs. If nothing "
            "helps, the data may be too few, or this fusion cannot learn the task."
        )


def cap_warnings(results: Summaries, max_epochs: int) -> Iterator[str]:
    capped = [
        _stage_name(stage)
        for stage in results.all("training", metric="last_epoch")
        if any(row.value == max_epochs for row in results.by_seed(stage))
    ]
    if capped:
        yield (
            f"Training stopped at training.max_epochs ({max_epochs}), and might have improved "
            f"further, in some seeds of: {', '.join(capped)}."
        )


def camp_warnings(results: Summaries) -> Iterator[str]:
    for score in results.all("foil", metric=results.main_metric):
        if setting_of(str(score.model)) == "random2":
            continue
        # The study's own test split, and the unfiltered one for the models that trained on it.
        is_own = score.dataset == "foil" and score.condition in (None, CONVERGED)
        if (is_own or score.condition == RETRAINED) and (
            camps := two_camps(results.by_seed(score))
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


def _stalled_stages(results: Summaries) -> list[Row]:
    """A blind baseline is left out: where the foils are fair, it has nothing to learn."""
    stages = results.all("training", metric="stalled")
    return [stage for stage in stages if stage.value and stage.model not in BASELINES]


def _how_it_stalled(results: Summaries, stage: Row) -> str:
    if stage.condition == CONVERGED:
        return f"has a probe that did not converge in {_seeds(results, stage)}"
    return f"never clearly beat a constant predictor on validation in {_seeds(results, stage)}"


def _seeds(results: Summaries, stage: Row) -> str:
    rows = results.by_seed(stage)
    stalled = [str(row.seed) for row in rows if row.value]
    if len(stalled) == len(rows) > 1:
        return f"all {len(rows)} seeds"
    return f"{'seeds' if len(stalled) > 1 else 'seed'} {', '.join(stalled)}"


def _stage_name(stage: Row) -> str:
    name = str(stage.model)
    if stage.dataset not in TASKS and setting_of(name) in ("random", *TASKS):
        name = f"the paper's probe on {name}"
    return f"{name} on the unfiltered foils" if stage.condition == RETRAINED else name
