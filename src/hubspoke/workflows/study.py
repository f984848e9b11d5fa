"""The whole study, from its file to its report."""

import os
from collections.abc import Mapping
from pathlib import Path

from hubspoke.progress import Clock
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.stored import Run
from hubspoke.workflows.analysis import analyse
from hubspoke.workflows.extraction import open_spokes
from hubspoke.workflows.models import (
    gather,
    pretrain,
    retrain_unfiltered,
    train_baselines,
    train_on_foils,
)
from hubspoke.workflows.predictions import predict
from hubspoke.workflows.recipes import plan_hubs
from hubspoke.workflows.saving import save_conclusions, save_outputs
from hubspoke.workflows.study_data import prepare
from hubspoke.workflows.study_file import read_study


def run(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> Run:
    """Runs the study in a TOML file. Work that an earlier run finished is reused.

    Args:
        study: the study file.
        out: the run's folder. By default, the file's name under `runs/`.
        settings: values that replace the file's, by dotted key: `{"training.patience": 5}`.

    Raises:
        InputError: the study or its data cannot be used.
    """
    folder = Path("runs", Path(study).stem) if out is None else Path(out)
    design = read_study(Path(study), settings)
    plan = plan_hubs(design)
    clock = Clock()
    with run_folder.claimed(folder, job="study"):
        with clock("spokes"):
            spokes = open_spokes(design.spokes)
        with clock("data"):
            data = prepare(design)
        with clock("extraction"):
            inputs = gather(design, plan, data, *spokes.extract(data))
        with clock("pretraining"):
            pretrained = pretrain(inputs)
        with clock("foil training"):
            models = train_on_foils(inputs, pretrained)
        with clock("baselines"):
            baselines = train_baselines(inputs)
        with clock("unfiltered foils"):
            retrained = retrain_unfiltered(inputs, pretrained)
        with clock("controls"):
            predictions = predict(inputs, models | baselines, retrained)
        with clock("analyses"):
            results = analyse(inputs, models, predictions)
        run_folder.clear(folder)
        save_outputs(folder, inputs, models, predictions)
        save_conclusions(folder, inputs, spokes, results, clock.seconds)
        write_report(folder)
    return Run(folder)
