"""The whole study, from its file to its report."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.progress import Clock
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.stored import Run
from hubspoke.studies.analysis import analyse
from hubspoke.studies.extraction import open_spokes
from hubspoke.studies.models import (
    gather,
    independent_jobs,
    pretrain,
    retrain_unfiltered,
    train_baselines,
    train_on_foils,
)
from hubspoke.studies.predictions import predict
from hubspoke.studies.recipes import plan_hubs
from hubspoke.studies.saving import save_conclusions, save_outputs
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study

if TYPE_CHECKING:
    from hubspoke.studies.cluster import Cluster


def run(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    ray: str | None = None,
) -> Run:
    """Runs the study in a TOML file. Work that an earlier run finished is reused.

    Args:
        study: the study file.
        out: the run's folder. By default, the file's name under `runs/`.
        settings: values that replace the file's, by dotted key: `{"training.patience": 5}`.
        device: `auto` for a GPU if there is one, or `cpu`, `mps`, `cuda` or `cuda:N`.
        ray: the address of a Ray cluster to encode and train on.

    Raises:
        InputError: the study or its data cannot be used.
    """
    folder = Path("runs", Path(study).stem) if out is None else Path(out)
    return run_study(read_study(Path(study), settings), folder, device=device, ray=ray)


def run_study(
    design: Study, folder: Path, *, device: str, ray: str | None = None, notes: Sequence[str] = ()
) -> Run:
    """`notes` are what the caller knows of the data. They head the warnings."""
    plan = plan_hubs(design)
    clock = Clock()
    with (
        devices.using(device, half=design.spokes.half),
        _cluster(ray, device) as cluster,
        run_folder.lock_run_folder(folder, job="study"),
    ):
        with clock("spokes"):
            spokes = open_spokes(design.spokes)
        with clock("data"):
            data = prepare(design)
        with clock("extraction"):
            inputs = gather(design, plan, data, *spokes.extract(data, cluster))
        if cluster:
            with clock("training on Ray"):
                cluster.run(independent_jobs(inputs), inputs)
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
            results = analyse(inputs, models, baselines, retrained, predictions)
        run_folder.clear(folder)
        save_outputs(folder, inputs, models, predictions)
        save_conclusions(folder, inputs, spokes, results, clock.seconds, notes)
        write_report(folder)
    return Run(folder)


def _cluster(address: str | None, device: str) -> "AbstractContextManager[Cluster | None]":
    if address is None:
        return nullcontext()
    if not importlib.util.find_spec("ray"):
        raise InputError('--ray needs Ray. In the hubspoke folder run pip install ".[ray]".')
    from hubspoke.studies.cluster import connected

    return connected(address, device)
