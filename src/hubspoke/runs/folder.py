"""Locks and writes a run's folder. It spares the user's files, and marks an unfinished run."""

import functools
import importlib.metadata
import io
import itertools
import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from hubspoke.errors import InputError
from hubspoke.files import TEMPORARY, write_bytes, write_text
from hubspoke.litter import is_litter
from hubspoke.progress import note
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.format_1 import completed_manifest
from hubspoke.runs.names import model_name
from hubspoke.runs.replacing import LEDGER, MANIFEST, finish_replacing, require_ours
from hubspoke.runs.results import write_csv
from hubspoke.runs.verdicts import Verdict

FORMAT = 2
_LOCK = ".lock"
_OF_EVERY_RUN = "results.csv", "predictions.parquet", "verdicts.json", "examples.json"
_NEEDED = {
    "audit": (*_OF_EVERY_RUN, "explanations.json", "items.parquet"),
    "study": (
        *_OF_EVERY_RUN,
        "study.toml",
        "foils.csv",
        "training_photos.csv",
        "hubs/probes.safetensors",
    ),
}
_PACKAGES = (
    "hubspoke",
    "torch",
    "timm",
    "sentence-transformers",
    "transformers",
    "onnxruntime",
    "numpy",
    "scipy",
)


@contextmanager
def lock_run_folder(folder: Path, *, job: str) -> Iterator[Path]:
    """Holds the folder for one run. An earlier run's results stay until they are replaced."""
    finish_replacing(folder)
    if obstacle := _obstacle(folder, job):
        raise InputError(f"{folder} holds {obstacle}. Choose another --out.")
    with locked(folder):
        _make_ready(folder, job)
        yield folder


@contextmanager
def lock_default_folder(name: str, *, job: str, fingerprint: str | None) -> Iterator[Path]:
    """Holds the first of runs/NAME, runs/NAME-2 and so on that has no other run's results.

    A run with the same `fingerprint` is replaced. None matches no run.
    """

    def is_free(folder: Path) -> bool:
        finish_replacing(folder)
        if _obstacle(folder, job):
            return False
        manifest = read_manifest(folder) if (folder / MANIFEST).exists() else {}
        is_same = fingerprint is not None and manifest.get("fingerprint") == fingerprint
        return is_same or not manifest.get("finished")

    for number in itertools.count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}")
        if not is_free(folder) or not (lock := _acquire(folder)):
            continue
        with lock:
            if not is_free(folder):  # Another run finished there a moment ago.
                continue
            if number > 1:
                note(f"{Path('runs', name)} holds another run, so this one goes to {folder}.")
            _make_ready(folder, job)
            yield folder
            return


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps every other writer out of the folder."""
    if not (lock := _acquire(folder)):
        raise InputError(f"Another run is writing to {folder}. Wait, or use another --out.")
    with lock:
        yield


def _acquire(folder: Path) -> AbstractContextManager[object] | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        return None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error}. Choose another --out.") from None


def _obstacle(folder: Path, job: str) -> str | None:
    """Names what the folder holds that a run of this job must not replace, or returns None."""
    if (folder / MANIFEST).exists():
        try:
            other = read_manifest(folder).get("job", job)
        except InputError as error:
            return f"a {MANIFEST} that this version cannot replace ({error})"
        return None if other == job else f"the results of `{other}`"
    if folder.exists() and (not folder.is_dir() or not all(map(is_litter, folder.iterdir()))):
        return "files that are not a run's"
    return None


def _make_ready(folder: Path, job: str) -> None:
    for path in list(folder.rglob(".*.tmp")):
        if TEMPORARY.fullmatch(path.name):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    require_ours(folder, _NEEDED[job])
    if not (folder / MANIFEST).exists():
        write_text(folder / LEDGER, "{}")
        _write_manifest(folder, finished=False)


def save_predictions(folder: Path, parts: Iterator[pl.DataFrame]) -> None:
    """Only one part is in memory at a time, besides the file's bytes."""
    from pyarrow import parquet

    file, first = io.BytesIO(), next(parts).to_arrow()
    with parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part.to_arrow())
    write_bytes(folder / "predictions.parquet", file.getvalue())


def finish(
    folder: Path, results: pl.DataFrame, verdicts: Sequence[Verdict], **facts: object
) -> None:
    """Writes the conclusions, and last the manifest that marks the run as whole."""
    write_csv(results, folder / "results.csv")
    answers = [verdict.model_dump() for verdict in verdicts]
    write_text(folder / "verdicts.json", json.dumps(answers, indent=2, ensure_ascii=False))
    _write_manifest(folder, finished=True, **facts)


def _write_manifest(folder: Path, *, finished: bool, **facts: object) -> None:
    manifest = {
        "kind": "hubspoke run",
        "format": FORMAT,
        "finished": finished,
        "id": uuid.uuid4().hex,
        "packages": _versions(),
    }
    write_text(folder / MANIFEST, json.dumps(manifest | facts, indent=2, ensure_ascii=False))


@functools.cache
def _versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("kind") != "hubspoke run":
        raise InputError(f"{folder} is not a run's folder: it has no {MANIFEST} of hubspoke's.")
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{folder} has format {manifest['format']}, and this is {FORMAT}. Upgrade hubspoke."
        )
    return completed_manifest(manifest) if manifest["format"] == 1 else manifest


def hub_path(folder: Path, card: ModelCard, seed: int) -> Path:
    """Returns the file of a hub's weights. An untrained model shares the random model's file."""
    name = model_name(str(card.hub), "random") if card.role == "untrained" else card.name
    return folder / "hubs" / name / f"seed{seed}.safetensors"


def probes_path(folder: Path) -> Path:
    """Returns the file with every model's FOIL layer, under the names "MODEL/seedN"."""
    return folder / "hubs" / "probes.safetensors"
