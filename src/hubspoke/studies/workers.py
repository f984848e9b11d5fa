"""Trains a study's models side by side, in processes on this machine.

A training step is too small to keep several cores busy, so each core trains whole models. As
on Ray, workers only fill the stage cache, and the usual stages then find their work done.
"""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import joblib
import torch

from hubspoke import devices
from hubspoke.cache.on_disk import MOST_BYTES_IN_MEMORY
from hubspoke.cache.stages import Arrays, cached_arrays
from hubspoke.files import cache_dir
from hubspoke.progress import note, progress, silence
from hubspoke.runs.names import FOIL
from hubspoke.studies.training import Training, independent_jobs

# In rows times weights, over all models. Less work is too short for workers to gain anything.
_LEAST_WORK = 2e11
_BYTES_OF_AN_IDLE_WORKER = 1 << 30
_SHARE_OF_MEMORY = 1 / 3
_IDLE_SECONDS = 5


def worker_count(training: Training) -> int:
    """Returns one worker for each of torch's threads, as far as memory allows, or 1 for none."""
    train, _ = training.foils[FOIL]
    dims = train.vision.matrix.shape[1] + train.language.matrix.shape[1]
    widths = [recipe.architecture.width for recipe in training.plan.recipes.values()]
    jobs = len(_jobs(training))
    if devices.on_gpu() or jobs * len(train) * dims * max(widths) < _LEAST_WORK:
        return 1
    joint = _joint_bytes(training) if _workers_train_probes(training) else 0
    each = _BYTES_OF_AN_IDLE_WORKER + joint
    that_fit = int(_SHARE_OF_MEMORY * (devices.memory() or 0) / each)
    return max(min(torch.get_num_threads(), jobs, that_fit), 1)


def train_in_workers(training: Training, count: int) -> None:
    """Fills the stage cache from `count` processes, unless workers did so in an earlier run."""
    recipes = {hub: asdict(recipe) for hub, recipe in training.plan.recipes.items()}
    cards = [card.model_dump() for card in training.plan.cards]
    foils = [split.key for pair in training.foils.values() for split in pair]
    tasks = [split.key for pair in training.tasks.values() for split in pair]
    key = recipes, cards, training.curve_epochs, foils, tasks
    try:
        cached_arrays("workers", key, partial(_run_jobs, training, count))
    except BrokenExecutor:
        note("A worker died, perhaps for want of memory. The rest is trained one model at a time.")


def _jobs(training: Training) -> list[Callable[[Training], object]]:
    return independent_jobs(training, probes=_workers_train_probes(training))


def _workers_train_probes(training: Training) -> bool:
    """Large joint vectors are left to the main process, whose threads share one copy of them."""
    return _joint_bytes(training) <= MOST_BYTES_IN_MEMORY


def _joint_bytes(training: Training) -> int:
    width = max(recipe.architecture.width for recipe in training.plan.recipes.values())
    return 4 * sum(map(len, training.foils[FOIL])) * width


def _run_jobs(training: Training, count: int) -> Arrays:
    jobs = _jobs(training)
    with (
        joblib.parallel_config(
            "loky",
            inner_max_num_threads=max(torch.get_num_threads() // count, 1),
            idle_worker_timeout=_IDLE_SECONDS,
        ),
        progress(f"Training in {count} processes", len(jobs), equal_steps=False) as advance,
        warnings.catch_warnings(),
    ):
        # joblib replaces a worker that has grown, and warns of it, though no work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        # The workers share one copy of each large array.
        parallel = joblib.Parallel(
            count, return_as="generator_unordered", batch_size=1, mmap_mode="c"
        )
        for _ in parallel(joblib.delayed(_work)(job, training, cache_dir()) for job in jobs):
            advance(1)
    return {}


def _work(job: Callable[[Training], object], training: Training, cache: Path) -> None:
    os.environ["HUBSPOKE_CACHE"] = str(cache)
    with silence(), devices.using("cpu"):
        job(training)
