"""The questions for ready-made models, with no training."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from hubspoke import devices
from hubspoke.audits.counts import count_rows, count_warnings
from hubspoke.audits.models import Field, open_models
from hubspoke.scoring.cost import DryRun
from hubspoke.audits.layers import Inspection, check_twin, with_box_tests, with_twin
from hubspoke.audits.naming import named_models
from hubspoke.audits.requested import read_request
from hubspoke.audits.training_overlap import count_seen
from hubspoke.audits.sets import prepare_sets
from hubspoke.audits.trained_on import read_trained_on
from hubspoke.environment import call_environment
from hubspoke.errors import InputError
from hubspoke.scoring.controls import Budget
from hubspoke.pipeline import Job, evaluate
from hubspoke.scoring.joining import join_ray
from hubspoke.scoring.outputs import items_key
from hubspoke.files import digest, writing_nothing
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.models.prompt_settings import read_prompt_settings
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.progress import Clock
from hubspoke.runs.explanations import save_explanations
from hubspoke.runs.folder import lock_default_folder, lock_run_folder
from hubspoke.runs.stored import Run

Place = str | os.PathLike[str]
Audited = Place | Scorer | DualEncoder | tuple[Any, ...]
Models = Audited | Sequence[Audited] | Mapping[str, Audited]
_COSTLY_REFERENCES, _COSTLY_ITEMS = 8, 200


class _Options(TypedDict, total=False):
    """The keywords of `audit`, for the overloads that say what it returns."""

    foils: Place | Iterable[Any] | Mapping[str, Any] | None
    images: Place | Iterable[Place] | None
    out: Place | None
    trained_on: Place | Iterable[Place] | None
    trust_remote_code: bool
    skip_missing: bool
    device: str
    half: bool
    controls: int | None
    margin: float
    columns: Mapping[str, str] | None
    limit: int | None
    scoring: str | None
    prompt: str | Iterable[str] | None
    processor: Mapping[str, object] | None
    ray: str | None
    twin: Audited | None
    boxes: Place | None
    no_inside: bool


@overload
def audit(
    models: Models, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> Run: ...
@overload
def audit(models: Models, *, dry_run: Literal[True], **options: Unpack[_Options]) -> DryRun: ...
@call_environment()
def audit(
    models: Models,
    *,
    foils: Place | Iterable[Any] | Mapping[str, Any] | None = None,
    images: Place | Iterable[Place] | None = None,
    out: Place | None = None,
    trained_on: Place | Iterable[Place] | None = None,
    trust_remote_code: bool = False,
    skip_missing: bool = False,
    device: str = "auto",
    half: bool = False,
    controls: int | None = None,
    margin: float = 0.02,
    columns: Mapping[str, str] | None = None,
    limit: int | None = None,
    scoring: str | None = None,
    prompt: str | Iterable[str] | None = None,
    processor: Mapping[str, object] | None = None,
    dry_run: bool = False,
    ray: str | None = None,
    twin: Audited | None = None,
    boxes: Place | None = None,
    no_inside: bool = False,
) -> Run | DryRun:
    """Scores ready-made models on benchmarks, with the controls that need no training.

    Args:
        models: each is a name on the Hugging Face hub, a folder, `"NAME=FOLDER"`, a hub's folder
            in a run, a `Scorer` or `DualEncoder` of your own, `(model, processor)` of transformers,
            or `(model, preprocess, tokenizer)` of open_clip. A mapping gives them names.
        foils: files of published benchmarks, tables of your own, or folders of them. A table may
            be a polars or pandas frame, a list of dicts or a Hugging Face data set. `"NAME=PATH"`
            or a mapping names a benchmark. By default, hubspoke draws its own.
        images: folders that hold the photos, at any depth. By default, those of the files.
        out: the run's folder. By default, `runs/audit`, or a numbered folder beside it
            if that holds a different audit.
        trained_on: the photos that the models have seen: names, a folder, a COCO file or a table.
        trust_remote_code: whether to run code that comes with a checkpoint or a stored hub.
        skip_missing: whether to go on without the photos that are missing or damaged.
        device: `auto` for a GPU if there is one, or `cpu`, `mps`, `cuda` or `cuda:N`.
        half: whether checkpoints compute in float16, on a GPU.
        controls: the items of each set on which a model gets its controls, if it needs a whole
            pass for each pairing of a photo and a text. By default, 200.
        margin: "no" needs an interval this near to zero, as a fraction.
        columns: for each column that a table needs, the name that yours has for it.
        limit: the most items of each set. They are drawn by photo, and are the same in every run.
        scoring: `yes_no` or `likelihood`, for generative models. By default, `yes_no` for one
            with a chat template.
        prompt: what generative models are asked, with `{caption}` in it. Several are averaged.
        processor: settings for generative models' processors: `{"do_image_splitting": False}`.
        dry_run: whether only to count the work and estimate its time. Print what it returns.
        ray: the address of a Ray cluster to score on.
        twin: the model that transfer is measured against, such as a fine-tune's base. It is
            audited too. By default, each model with a random connector.
        boxes: a COCO file of boxes, to test whether a model looks where a word points.
        no_inside: whether to measure only scores and controls.

    Raises:
        InputError: a model, a set or a photo cannot be used.
    """
    most = _control_items(controls)
    costly = Budget(_COSTLY_REFERENCES, most)
    if not isinstance(margin, float | np.floating) or not 0 < margin < 1:
        raise InputError(
            f"--margin is {margin!r}. It must be between 0 and 1: write two points as 0.02."
        )
    if limit is not None and (not isinstance(limit, int | np.integer) or limit < 1):
        raise InputError(f"--limit is {limit!r}. It must be a whole number of at least 1.")
    asking = read_prompt_settings(scoring, prompt, processor)
    if no_inside and (twin is not None or boxes is not None):
        raise InputError("--no-inside leaves no use for --twin or --boxes. Leave one out.")
    named, twin_name = with_twin(named_models(models), twin)
    folders, clock = _folders(images), Clock()
    with (
        devices.using(device, half=half, has_workers=ray is not None and not dry_run),
        join_ray(None if dry_run else ray, device) as cluster,
        writing_nothing() if dry_run else nullcontext(),
        ExitStack() as locks,
    ):
        if out is not None and not dry_run:
            folder = locks.enter_context(lock_run_folder(Path(out).expanduser(), job="audit"))
        with clock("data"):
            request = read_request(foils, _lower_case(columns or {}), has_images=bool(folders))
            sets = prepare_sets(request, folders, limit=limit, skip_missing=skip_missing)
            listed, items = read_trained_on(trained_on), sets.items
            if boxes is not None:
                items = with_box_tests(items, Path(boxes).expanduser(), most=most)
        with clock("models"):
            opened = open_models(named, asking, items, cluster, trust_code=trust_remote_code)
            seen, on_seen = count_seen(items, sets.photos, opened, listed)
            counts = [*count_rows(items, opened), *seen]
        warnings = [own for model in opened.values() for own in model.warnings]
        warnings += sets.warnings
        if twin_name:
            check_twin(twin_name, opened)
        is_costly = bool(twin_name) and any(model.is_costly for model in opened.values())
        inspection = None if no_inside else Inspection(items, most, twin_name, is_costly)
        field = Field(opened, items, costly, inspection)
        if dry_run:
            return DryRun(counts, field.forecasts(), [*count_warnings(counts), *warnings])
        of_photos = digest([photo.digest for photo in sets.items.photos])
        keys = {name: model.key for name, model in opened.items()}
        asked = keys, items_key(items), most, float(margin), twin_name, no_inside, counts
        fingerprint = digest(asked) if all(keys.values()) else None
        if out is None:
            default = lock_default_folder("audit", job="audit", fingerprint=fingerprint)
            folder = locks.enter_context(default)
        files = [place for place in (trained_on, boxes) if isinstance(place, str | os.PathLike)]
        job = Job(
            name="audit",
            items=items,
            entrants=field.entrants(cluster),
            margin=float(margin),
            counts=[*sets.left_out, *counts],
            facts={
                "models": {name: model.identity for name, model in opened.items()},
                "controls": {"items": costly.items, "references": costly.references},
                "limit": limit and int(limit),
                "checksums": request.checksums | {"photos": of_photos},
            },
            warnings=[*count_warnings(counts), *on_seen, *warnings],
            fingerprint=fingerprint,
            places=[*folders, *(Path(file).expanduser() for file in files)],
            save=lambda own: save_explanations(own, inspection.explanations if inspection else []),
        )
        return evaluate(job, folder, clock)


def _control_items(controls: int | None) -> int:
    if controls is None:
        return _COSTLY_ITEMS
    if not isinstance(controls, int | np.integer) or controls < FEWEST_CLUSTERS:
        raise InputError(
            f"--controls is {controls!r}. It must be a whole number of at least {FEWEST_CLUSTERS}, "
            "since fewer items give no interval."
        )
    return int(controls)


def _folders(images: Place | Iterable[Place] | None) -> list[Path]:
    if images is None:
        return []
    listed = [images] if isinstance(images, str | os.PathLike) else list(images)
    if not listed:
        raise InputError("images is empty. Name one folder or more, or leave it out.")
    return [Path(place).expanduser() for place in listed]


def _lower_case(columns: Mapping[str, str]) -> dict[str, str]:
    """A table's columns are known in lower case."""
    return {str(ours).strip().lower(): str(own).strip().lower() for ours, own in columns.items()}
