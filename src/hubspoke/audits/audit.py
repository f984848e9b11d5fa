"""The questions for ready-made models, with no training."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hubspoke import devices
from hubspoke.analyses.audit_scores import AuditScores
from hubspoke.analyses.audit_spaces import between_spaces
from hubspoke.analyses.audit_verdicts import audit_cautions, audit_verdicts
from hubspoke.analyses.examples import foil_examples
from hubspoke.analyses.foil import Scored, as_table
from hubspoke.analyses.rows import where_defined
from hubspoke.audits.audit_models import named_models, open_model
from hubspoke.audits.audit_sets import CONTROL_ITEMS, COSTLY_REFERENCES, read_audit_sets
from hubspoke.data.lists import read_photo_names
from hubspoke.data.sets.catalogue import foil_files
from hubspoke.errors import InputError
from hubspoke.files import digest, file_digest
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.spaces import Floats
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.progress import Clock
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.examples_file import save_examples
from hubspoke.runs.results import Summaries, as_frame
from hubspoke.runs.stored import Run

Place = str | os.PathLike[str]
Model = Place | Scorer | DualEncoder
_MARGIN = 0.02


def audit(
    models: Model | Sequence[Model] | Mapping[str, Model],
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

    Raises:
        InputError: a model, a set or a photo cannot be used.
    """
    folder = Path("runs/audit" if out is None else out)
    control_items = _control_items(controls)
    named, files, clock = named_models(models), _paths(foils, "foils"), Clock()
    with devices.using(device, half=half), run_folder.lock_run_folder(folder, job="audit"):
        with clock("data"):
            sets = read_audit_sets(files, _paths(images, "images"), skip_missing=skip_missing)
            seen = None if trained_on is None else read_photo_names(Path(trained_on))
        with clock("models"):
            opened = {n: open_model(n, m, trust_code=trust_remote_code) for n, m in named.items()}
            counts = list(sets.counts(opened, seen))
        identities = {name: model.identity for name, model in opened.items()}
        thresholded = [name for name, model in opened.items() if model.has_threshold]

        predictions: dict[Scored, Floats] = {}
        spaces: dict[tuple[str, str], NDArray[np.float32]] = {}
        with clock("scoring"):
            for name in named:
                # Each model is dropped once it is done, so only one is in memory at a time.
                logits, vectors = sets.predict(name, opened.pop(name), control_items=control_items)
                predictions |= logits
                spaces |= {(name, part): space for part, space in vectors.items()}
            predictions |= sets.blind_predictions()
        with clock("analyses"):
            scores = AuditScores(predictions, sets.truths, list(named), thresholded, _MARGIN)
            similarity = where_defined("Similarity of the spaces", between_spaces(spaces))
            results = as_frame([*counts, *scores.table(), *scores.differences(), *similarity])

        summaries, names = Summaries(results), list(sets.frames)
        run_folder.clear(folder)
        run_folder.save_predictions(folder, as_table(predictions, sets.frames, seeds=()))
        shown = {name: name in thresholded for name in named}
        examples = foil_examples(predictions, sets.frames, sets.truths, shown)
        save_examples(folder, sets.crops, list(examples))
        run_folder.finish(
            folder,
            results,
            audit_verdicts(summaries, list(named), names, margin=_MARGIN),
            job="audit",
            margin=_MARGIN,
            models=identities,
            controls={"items": control_items, "references": COSTLY_REFERENCES},
            warnings=[*audit_cautions(summaries, names, margin=_MARGIN), *sets.warnings],
            checksums={str(path.resolve()): file_digest(path) for path in foil_files(files)}
            | {"photos": digest(list(sets.items.photos))},
            device=devices.current(),
            seconds=clock.seconds,
        )
        write_report(folder)
    return Run(folder)


def _control_items(controls: int | None) -> int:
    if controls is None:
        return CONTROL_ITEMS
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
