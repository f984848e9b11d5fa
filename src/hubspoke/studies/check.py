"""Validates a study and its data, and estimates what a run would cost, without training a hub."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from hubspoke import devices
from hubspoke.analyses.shared.datasets import sizes
from hubspoke.analyses.study.paper import COMMON_IMAGES, COMMON_ITEMS, beside_the_paper
from hubspoke.hubs.heads import retrieval_head
from hubspoke.hubs.hub import Hub, seeded
from hubspoke.linear import linear
from hubspoke.measures.spaces import Integers
from hubspoke.runs.results import Row
from hubspoke.spokes.pair import open_spokes
from hubspoke.studies.extraction import count_missing
from hubspoke.studies.recipes import HubPlan, plan_hubs
from hubspoke.studies.settings import Study
from hubspoke.studies.study_data import StudyData, prepare
from hubspoke.studies.study_file import read_study
from hubspoke.training.adam import Adam
from hubspoke.training.blind import blind_recipes
from hubspoke.training.loop import by_autograd, epoch
from hubspoke.training.trainer import Recipe

_SAMPLE, _STEPS = 32, 20
_USUAL_BEST_EPOCH = 15
# A weight costs six operations a row in its products, and about as much again outside them.
_OPERATIONS = 12


@dataclass(frozen=True)
class Checked:
    """What `hubspoke check` prints: the counts, the warnings and the estimated costs."""

    counts: list[Row]
    derived: list[str]
    warnings: list[str]
    missing_images: int
    missing_texts: int
    extraction_seconds: float
    training_seconds: float
    device: str
    disk_bytes: int


def check(path: Path, settings: Mapping[str, object], *, device: str) -> Checked:
    study = read_study(path, settings)
    with devices.using(device, half=study.spokes.half):
        return _check(study)


def _check(study: Study) -> Checked:
    plan = plan_hubs(study)
    spokes = open_spokes(study.spokes.vision, study.spokes.language)
    data = prepare(study)
    images, texts = count_missing(spokes, data)

    photos = list(data.photos.values())[:_SAMPLE]
    captions = data.foils["foil"]["text"].head(4 * _SAMPLE).to_list()
    vision, language = spokes.vision.spoke, spokes.language.spoke
    dims = vision.encode(photos[:1]).shape[1], language.encode(captions[:1]).shape[1]
    extraction = images * _seconds(lambda: vision.encode(photos)) / len(photos)
    extraction += texts * _seconds(lambda: language.encode(captions)) / len(captions)

    weight_rows, weights = _training_work(study, plan, data, dims)
    recipe = next(iter(plan.recipes.values()))
    return Checked(
        counts=[*_common_image_rows(data), *beside_the_paper(sizes(data.tasks, data.foils))],
        derived=data.derived,
        warnings=data.warnings,
        missing_images=images,
        missing_texts=texts,
        extraction_seconds=extraction,
        training_seconds=weight_rows * _seconds_for_a_weight(recipe, dims),
        device=devices.current(),
        # Weights are kept in the cache and in the run's folder.
        disk_bytes=4 * (images * dims[0] + texts * dims[1] + 2 * weights),
    )


def _common_image_rows(data: StudyData) -> list[Row]:
    rows = []
    for task, (photos, items) in data.before_matching.items():
        label = Row("datasets", dataset=task, condition="on common images")
        rows.append(label._replace(metric="photos", value=photos, paper=COMMON_IMAGES))
        rows.append(label._replace(metric="items", value=items, paper=COMMON_ITEMS[task]))
    return rows


def _training_work(
    study: Study, plan: HubPlan, data: StudyData, dims: tuple[int, int]
) -> tuple[int, int]:
    """Returns the training work and the number of weights to store, summed over all models.

    A model's work is its weights times the rows that it sees in all epochs.
    """

    def size(module: torch.nn.Module) -> int:
        return sum(parameter.numel() for parameter in module.parameters())

    def rows_in_all_epochs(rows: int, *, waits: bool = False) -> int:
        schedule = next(iter(plan.recipes.values())).schedule
        plateau = schedule.epochs_of(schedule.plateau_steps // 2, rows) * waits
        epochs = _USUAL_BEST_EPOCH + plateau + schedule.patience_on(rows)
        return rows * min(epochs, schedule.cap_on(rows))

    def foil_rows(recipe: Recipe, name: str) -> int:
        """A hub on unscaled inputs usually spends half of the longest wait on a plateau."""
        waits = recipe.architecture.scaling != "standardise"
        return rows_in_all_epochs(len(data.foils[name].filter(split="train")), waits=waits)

    seeds = len(study.seeds)
    work = stored = 0
    with seeded():
        for hub, recipe in plan.recipes.items():
            weights = size(Hub(recipe.architecture, *dims))
            head = size(
                retrieval_head(recipe.architecture.width, study.training.head_width, dims[0])
            )
            items = sum(rows_in_all_epochs(len(data.tasks[task].train)) for task in plan.tasks[hub])
            rows = sum(foil_rows(recipe, name) for name in data.foils)
            work += seeds * (weights * rows + (weights + head) * items)
            stored += seeds * weights * (2 + len(plan.tasks[hub]))
        for recipe in blind_recipes(list(plan.recipes.values())):
            work += size(Hub(recipe.architecture, 1, dims[1])) * foil_rows(recipe, "foil")
    return work, stored


def _seconds_for_a_weight(recipe: Recipe, dims: tuple[int, int]) -> float:
    """Measures the seconds that training takes for one weight on one row.

    A CPU spends its time on matrix products, so one is timed. A GPU spends it on starting each
    step, so whole steps are timed.
    """
    if not devices.on_gpu():
        square = torch.ones(1024, 1024)
        product = min(_seconds(lambda: linear(square, square)) for _ in range(5))
        return _OPERATIONS * product / (2 * 1024**3)
    rows = np.arange(_STEPS * recipe.schedule.batch_size)
    inputs = [np.ones((len(rows), dim), np.float32) for dim in dims]

    def loss(batch: Integers) -> torch.Tensor:
        joint: torch.Tensor = hub(*(devices.to_device(side[batch]) for side in inputs))
        return joint.square().mean()

    def train() -> None:
        epoch(optimiser, by_autograd(loss), rows, recipe.schedule)
        loss(rows[:2]).item()  # Waits for the GPU.

    with seeded(), torch.enable_grad():
        hub = Hub(recipe.architecture, *dims)
        optimiser = Adam(hub, recipe.schedule.learning_rate)
        seconds = min(_seconds(train) for _ in range(2))
    return seconds / len(rows) / sum(parameter.numel() for parameter in hub.parameters())


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
