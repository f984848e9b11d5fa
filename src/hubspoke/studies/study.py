"""The whole study, from its file to its report."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from hubspoke import devices, pipeline
from hubspoke.data.benchmark import Items
from hubspoke.environment import call_environment
from hubspoke.files import digest
from hubspoke.progress import Clock
from hubspoke.runs.folder import lock_default_folder, lock_run_folder
from hubspoke.runs.stored import Run
from hubspoke.scoring.joining import join_ray
from hubspoke.spokes.pair import open_spokes
from hubspoke.studies.extraction import extract_all, spill_files
from hubspoke.studies.inputs import gather
from hubspoke.studies.models import models_to_score
from hubspoke.studies.outputs import count_rows, study_outputs
from hubspoke.studies.recipes import plan_hubs
from hubspoke.studies.saving import manifest_facts, save_study
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import prepare
from hubspoke.studies.study_file import read_study
from hubspoke.studies.training import (
    independent_jobs,
    pretrain,
    retrain_standardised,
    retrain_unfiltered,
    train_baselines,
    train_on_foils,
)
from hubspoke.studies.workers import train_in_workers, worker_count


@call_environment()
def run(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    ray: str | None = None,
) -> Run:
    """Runs a study. Work that an earlier run finished is reused.

    Args:
        study: the study file, or a mapping of what one would hold.
        out: the run's folder. By default, the file's name under `runs/`, or `runs/study`. If
            that holds a run of another file or other `settings`, a numbered folder beside it.
        settings: values that replace the file's, by dotted key: `{"training.patience": 5}`.
        device: `auto` for a GPU if there is one, or `cpu`, `mps`, `cuda` or `cuda:N`.
        ray: the address of a Ray cluster to encode and train on.

    Raises:
        InputError: the study or its data cannot be used.
    """
    source = study if isinstance(study, Mapping) else Path(study)
    design = read_study(source, settings)
    if isinstance(source, Path):  # An edited file is still the same study.
        name, known = source.stem, repr((str(source.resolve()), sorted((settings or {}).items())))
    else:
        name, known = "study", design.model_dump_json()
    fingerprint = digest(known)
    if out is None:
        lock = lock_default_folder(name, job="study", fingerprint=fingerprint)
    else:
        lock = lock_run_folder(Path(out).expanduser(), job="study")
    return run_study(design, lock, device=device, ray=ray, fingerprint=fingerprint)


def run_study(
    design: Study,
    lock: AbstractContextManager[Path],
    *,
    device: str,
    ray: str | None = None,
    notes: Sequence[str] = (),
    fingerprint: str | None = None,
) -> Run:
    """Runs a study in the folder that `lock` holds. `notes` head the report's warnings."""
    plan = plan_hubs(design)
    clock = Clock()
    with (
        devices.using(device, half=design.spokes.half, has_workers=ray is not None),
        join_ray(ray, device) as pool,
        lock as folder,
        spill_files(folder) as spills,
    ):
        with clock("spokes"):
            spokes = open_spokes(design.spokes.vision, design.spokes.language)
        with clock("data"):
            data = prepare(design)
        with clock("extraction"):
            inputs = gather(design, plan, data, *extract_all(spokes, data, spills, pool))
        training, identities = inputs.training, spokes.identities
        del spokes  # Their weights, or the names of their stored vectors, would stay in memory.
        if pool:
            with clock("training on Ray"):
                pool.run(independent_jobs(training), training)
        elif (workers := worker_count(training)) > 1:
            with clock("training in workers"):
                train_in_workers(training, workers)
        with clock("pretraining"):
            pretrained = pretrain(training)
        with clock("foil training"):
            trained = train_on_foils(training, pretrained)
        with clock("baselines"):
            trained |= train_baselines(training)
        with clock("unfiltered foils"):
            retrained = retrain_unfiltered(training, pretrained)
        with clock("causes of stalls"):
            standardised = retrain_standardised(training, trained)
        items = Items(inputs.benchmarks)
        job = pipeline.Job(
            name="study",
            items=items,
            models=list(models_to_score(inputs, items, trained, retrained)),
            margin=design.analysis.margin,
            counts=count_rows(data),
            facts=manifest_facts(inputs, identities) | {"fingerprint": fingerprint},
            warnings=data.warnings,
            notes=notes,
            twins=plan.concat_baselines,
            settings=design.model_dump(mode="json"),
            study=study_outputs(inputs, trained, retrained, standardised),
            save=partial(save_study, inputs, trained),
        )
        with clock("scoring"):
            scoring = pipeline.plan(job)
            scored = pipeline.score(scoring)
        return pipeline.conclude(job, scoring, scored, folder, clock)
