"""Reads the files of one run, even if another run replaces them meanwhile or later."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from hubspoke.data.reading import read_toml, reading
from hubspoke.errors import InputError
from hubspoke.files import file_digest
from hubspoke.runs import format_1
from hubspoke.runs.cards import Cards
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.replacing import MANIFEST, finish_replacing, is_replacing, written_digests
from hubspoke.runs.results import read_results
from hubspoke.runs.verdicts import Verdict


@dataclass(frozen=True)
class Snapshot:
    """A finished run's conclusions, as they were at one moment."""

    folder: Path
    """An absolute path, so that it holds after a change of the current folder."""
    manifest: dict[str, Any]
    results: pl.DataFrame
    verdicts: list[Verdict]
    digests: Mapping[str, str]
    """The digest of each of the run's files, by name."""

    @cached_property
    def cards(self) -> Cards:
        if self.manifest["format"] == 1:
            return format_1.cards_of(self.manifest, self.results)
        with reading(self.folder / MANIFEST, "a run's manifest"):
            return Cards.model_validate(self.manifest["cards"])

    @property
    def warnings(self) -> list[str]:
        """Any notices about the run's format, then the warnings that it stored."""
        return [*self.manifest.get("notices", []), *self.manifest["warnings"]]

    def settings(self) -> dict[str, Any]:
        """The content of a study's `study.toml`. An audit has none."""
        if self.manifest["job"] != "study":
            return {}
        with self.unchanged(path := self.folder / "study.toml"):
            return read_toml(path)

    @contextmanager
    def unchanged(self, path: Path) -> Iterator[None]:
        """Raises InputError if the file that the block reads is no longer this run's."""
        self._require_same(path)
        yield
        self._require_same(path)

    def _require_same(self, path: Path) -> None:
        if _still_has(self.folder, self.manifest):
            return
        written = self.digests.get(path.relative_to(self.folder).as_posix())
        if not path.is_file() or file_digest(path) != written:
            raise InputError(
                f"Another run has replaced the one that was opened in {self.folder}. Load the "
                "folder again for the new run, and give each run its own `out` to keep both."
            )


def read_run(folder: Path) -> Snapshot:
    while True:
        finish_replacing(folder)
        manifest = read_manifest(folder)
        if not manifest["finished"]:
            raise InputError(f"The run in {folder} did not finish. Run the same command again.")
        with reading(folder / "results.csv", "a run's results"):
            results = read_results(folder / "results.csv")
        with reading(path := folder / "verdicts.json", "a run's verdicts"):
            verdicts = [Verdict(**verdict) for verdict in json.loads(path.read_bytes())]
        digests = written_digests(folder)
        if _still_has(folder, manifest):
            return Snapshot(folder.absolute(), manifest, results, verdicts, digests)


def _still_has(folder: Path, manifest: Mapping[str, Any]) -> bool:
    """Whether no file has been replaced since that manifest was read. Each has its own id."""
    return not is_replacing(folder) and read_manifest(folder) == manifest
