"""Replaces a run's files all at once, and touches none that the user has added or changed.

New files are written to a hidden folder. Renaming that folder decides the matter: before it the
old run is whole, and after it whoever opens the run finishes moving the new files into place.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from hubspoke.errors import InputError
from hubspoke.files import file_digest, write_text, writing
from hubspoke.progress import note

MANIFEST = "manifest.json"
LEDGER = ".files.json"
"""The digest of each file that hubspoke wrote."""
_READY, _OBSOLETE = ".ready", ".obsolete.json"
_DRAWN = "figures/", "tables/", "report.html", "methods.md"
"""A run opens without these, so a user's own version can stay in their place."""
_GUESSED = "guessed "
"""Marks the digest of a figure or table that only seems to be ours. It is never removed."""


@contextmanager
def replacing(folder: Path, *, is_whole: bool) -> Iterator[Path]:
    """Yields a folder to write in. If it `is_whole`, the old files that it lacks are removed."""
    stage = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        yield stage
        with writing(folder):
            _prepare(stage, folder, is_whole=is_whole)
            stage.rename(folder / _READY)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    finish_replacing(folder)


def finish_replacing(folder: Path) -> None:
    """Moves in the files that are ready, if any. It may be stopped, or run twice at once."""
    if not (ready := folder / _READY).is_dir():
        return
    with writing(folder):
        with suppress(FileNotFoundError):
            for name in json.loads((ready / _OBSOLETE).read_bytes()):
                _remove(folder, name)
            (ready / _OBSOLETE).unlink()
        for name in _names(ready):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                (ready / name).replace(folder / name)
        shutil.rmtree(ready, ignore_errors=True)


def require_ours(folder: Path, names: Iterable[str]) -> None:
    """Refuses to go on if a file that a run needs would take the place of the user's."""
    ledger = _read_ledger(folder)
    for name in names:
        if not name.startswith(_DRAWN) and _is_the_users(folder, name, ledger):
            raise InputError(
                f"{folder / name} is not as hubspoke wrote it, and this run would write over it. "
                "Move it, or choose another --out. Finished stages are cached."
            )


def _prepare(stage: Path, folder: Path, *, is_whole: bool) -> None:
    ledger = _read_ledger(folder)
    new = {name: file_digest(stage / name) for name in _names(stage) if name != LEDGER}
    require_ours(folder, new)
    for name in [file for file in new if _is_the_users(folder, file, ledger)]:
        note(f"{folder / name} is yours, and stays as it is. Remove it to have it drawn again.")
        (stage / name).unlink()
        del new[name]
    old = {name: digest for name, digest in ledger.items() if name not in new}
    kept = {name: entry for name, entry in old.items() if not is_whole or _GUESSED in entry}
    obsolete = [name for name in old.keys() - kept if not _is_the_users(folder, name, ledger)]
    write_text(stage / _OBSOLETE, json.dumps(sorted(obsolete)))
    write_text(stage / LEDGER, json.dumps(kept | new, indent=1))


def _is_the_users(folder: Path, name: str, ledger: Mapping[str, str]) -> bool:
    if not (path := folder / name).exists() or name == MANIFEST:
        return False
    return not path.is_file() or ledger.get(name, "").removeprefix(_GUESSED) != file_digest(path)


def written_digests(folder: Path) -> dict[str, str]:
    """The digest of each file as hubspoke wrote it. A run from before the ledger has none."""
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads((folder / LEDGER).read_bytes()))
    return {}


def is_replacing(folder: Path) -> bool:
    return (folder / _READY).is_dir()


def _read_ledger(folder: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads((folder / LEDGER).read_bytes()))
    return _guessed_ledger(folder)


def _guessed_ledger(folder: Path) -> dict[str, str]:
    """Guesses the ledger of a run that has none, from its usual files and its report's date."""
    if not (folder / MANIFEST).is_file():
        return {}
    is_study = json.loads((folder / MANIFEST).read_bytes()).get("job") != "audit"
    patterns = ["results.csv", "predictions.parquet", "verdicts.json", "examples.json"]
    patterns += ["explanations.json", "report.html", "methods.md"]
    if is_study:
        patterns += ["study.toml", "foils.csv", "foils_unfiltered.csv", "hubs/probes.safetensors"]
        patterns.append("hubs/**/seed*.safetensors")
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    ledger = {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
    # Each figure and table was written in two formats, and before the report.
    report = folder / "report.html"
    drawn_by = report.stat().st_mtime + 60 if report.exists() else float("inf")
    for pattern, suffix in (("figures/*.svg", ".pdf"), ("tables/*.md", ".tex")):
        for path in folder.glob(pattern):
            both = path, path.with_suffix(suffix)
            for file in both if both[1].is_file() else ():
                if file.stat().st_mtime <= drawn_by:
                    ledger[file.relative_to(folder).as_posix()] = _GUESSED + file_digest(file)
    return ledger


def _names(folder: Path) -> list[str]:
    return [
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder)
        for name in names
    ]


def _remove(folder: Path, name: str) -> None:
    """Removes a file and the folders left empty. A ledger's name outside `folder` is ignored."""
    if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
        return
    path.unlink(missing_ok=True)
    with suppress(OSError):
        for parent in path.parents[: len(Path(name).parts) - 1]:
            parent.rmdir()
