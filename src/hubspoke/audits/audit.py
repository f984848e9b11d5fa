"""The questions for ready-made models, with no training."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from hubspoke import devices
from hubspoke.audits.naming import named_models
from hubspoke.audits.sets import count_rows, count_warnings, read_sets
from hubspoke.data.lists import read_photo_names
from hubspoke.data.sets.catalogue import foil_files
from hubspoke.errors import InputError
from hubspoke.evaluation.controls import Budget
from hubspoke.evaluation.evaluate import Job, evaluate
from hubspoke.evaluation.predicting import Entrant
from hubspoke.files import digest, file_digest
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.models.blind_rules import RULES, BlindRule
from hubspoke.models.kinds import open_model
from hubspoke.models.model import Model
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.models.request import Request
from hubspoke.progress import Clock
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.folder import lock_run_folder
from hubspoke.runs.stored import Run

Place = str | os.PathLike[str]
Audited = Place | Scorer | DualEncoder
_BUDGET = Budget(references=64)
_COSTLY_REFERENCES, _COSTLY_ITEMS = 8, 200


def audit(
    models: Audited | Sequence[Audited] | Mapping[str, Audited],
    *,
    foils: Place | Iterable[Place],
    images: Place | Iterable[Place],
    out: Place | None = None,
    trained_on: Place | None = None,
    trust_remote_code: bool = False,
    skip_missing: bool = False,
    device: str = "auto",
    half: bool = False,
    controls: int | None = None,
    margin: float = 0.02,
) -> Run:
    """Scores ready-made models on foil sets, with the controls that need no training.

    Args:
        models: each is a name on the Hugging Face hub, a folder, `"NAME=FOLDER"`, a hub's folder
            in a run, or a `Scorer` or `DualEncoder` of your own. A mapping gives them names.
        foils: FOIL-COCO, VALSE or SugarCrepe files, tables of your own, or folders of them.
        images: folders that hold the photos, at any depth.
        out: the run's folder. By default, `runs/audit`.
        trained_on: a file that names, one on each line, the photos that the models have seen.
        trust_remote_code: whether to run code that comes with a checkpoint or a stored hub.
        skip_missing: whether to go on without the photos that are missing or damaged.
        device: `auto` for a GPU if there is one, or `cpu`, `mps`, `cuda` or `cuda:N`.
        half: whether checkpoints compute in float16, on a GPU.
        controls: the items of each set on which a model gets its controls, if it needs a whole
            pass for each pairing of a photo and a text. By default, 200.
        margin: "no" needs an interval this near to zero, as a fraction.

    Raises:
        InputError: a model, a set or a photo cannot be used.
    """
    folder = Path("runs/audit" if out is None else out)
    costly = Budget(_COSTLY_REFERENCES, _control_items(controls))
    if not isinstance(margin, float | np.floating) or not 0 < margin < 1:
        raise InputError(
            f"--margin is {margin!r}. It must be between 0 and 1: write two points as 0.02."
        )
    named, files, clock = named_models(models), _paths(foils, "foils"), Clock()
    with devices.using(device, half=half), lock_run_folder(folder, job="audit"):
        with clock("data"):
            sets = read_sets(files, _paths(images, "images"), skip_missing=skip_missing)
            seen = None if trained_on is None else read_photo_names(Path(trained_on))
        with clock("models"):
            opened = {n: open_model(Request(n, m, trust_remote_code)) for n, m in named.items()}
            counts = list(count_rows(sets.items, opened, seen))
        checksums = {str(path.resolve()): file_digest(path) for path in foil_files(files)}
        job = Job(
            name="audit",
            items=sets.items,
            entrants=_entrants(opened, costly),
            margin=float(margin),
            counts=[*sets.left_out, *counts],
            facts={
                "models": {name: model.identity for name, model in opened.items()},
                "controls": {"items": costly.items, "references": costly.references},
                "checksums": checksums | {"photos": digest([p.digest for p in sets.items.photos])},
            },
            warnings=[*count_warnings(counts), *sets.warnings],
        )
        return evaluate(job, folder, clock)


def _entrants(opened: dict[str, Model], costly: Budget) -> Iterator[Entrant]:
    """Empties `opened` as it goes, so that each model's weights are freed once it is scored."""
    for name in list(opened):
        model = opened.pop(name)
        card = ModelCard(name=name, role="ready_made", has_threshold=model.has_threshold)
        yield Entrant(card, [model], costly if model.is_costly else _BUDGET)
    for name, fit in RULES.items():
        card = ModelCard(
            name=name, role="blind_rule", has_threshold=False, is_cross_fitted=True, is_rival=True
        )
        yield Entrant(card, [BlindRule(fit)])


def _control_items(controls: int | None) -> int:
    if controls is None:
        return _COSTLY_ITEMS
    if not isinstance(controls, int | np.integer) or controls < FEWEST_CLUSTERS:
        raise InputError(
            f"--controls is {controls!r}. It must be a whole number of at least {FEWEST_CLUSTERS}, "
            "since fewer items give no interval."
        )
    return int(controls)


def _paths(places: Place | Iterable[Place], name: str) -> list[Path]:
    listed = [places] if isinstance(places, str | os.PathLike) else list(places)
    if not listed:
        raise InputError(f"{name} is empty. Name one path or more.")
    return [Path(place).expanduser() for place in listed]
