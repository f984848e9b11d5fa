"""Opens a finished run."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from hubspoke.data.reading import reading
from hubspoke.errors import InputError, suggest
from hubspoke.runs import format_1
from hubspoke.runs.cards import Cards
from hubspoke.runs.folder import hub_path, read_manifest
from hubspoke.runs.notebook import summary_html
from hubspoke.runs.replacing import MANIFEST, finish_replacing
from hubspoke.runs.results import read_results
from hubspoke.runs.verdicts import Verdict

if TYPE_CHECKING:
    from torch import nn


class Run:
    """A finished run, as `hubspoke.run`, `hubspoke.audit` and `hubspoke.load` give it.

    Attributes:
        folder: where it is stored.
        results: the table of `results.csv`.
        verdicts: the columns `question`, `model`, `dataset`, `answer` and `evidence`.
        warnings: what to know before trusting its numbers.
    """

    def __init__(self, folder: Path) -> None:
        finish_replacing(folder)
        self._manifest = read_manifest(folder)
        if not self._manifest["finished"]:
            raise InputError(f"The run in {folder} did not finish. Run the same command again.")
        self.folder = folder
        with reading(folder / "results.csv", "a run's results"):
            self.results = read_results(folder / "results.csv")
        self.warnings: list[str] = self._manifest["warnings"]
        self.verdicts = pl.DataFrame(
            [
                (verdict.name, finding.model, finding.dataset, finding.answer, finding.evidence)
                for verdict in read_verdicts(folder)
                for finding in verdict.findings
            ],
            schema=["question", "model", "dataset", "answer", "evidence"],
            orient="row",
        )

    def hub(self, model: str, *, seed: int = 0, trust_code: bool = False) -> "nn.Module":
        """The hub of a model such as "vqa" or "product/matching", in evaluation mode.

        It maps (batch, vision_dim) and (batch, language_dim) spoke vectors to (batch, width),
        and applies its own scaling. A fusion of the user's own is code, which is stored with
        the weights and is run only with `trust_code=True`.
        """
        from hubspoke.hubs.hub import load_hub

        if self._manifest["job"] != "study":
            raise InputError(f"{self.folder} is an audit, which trains and stores no hub.")
        models, seeds = self._manifest["hubs"], self._manifest["seeds"]
        if model not in models:
            raise InputError(f'{self.folder} has no hub "{model}". {suggest(model, models)}')
        if seed not in seeds:
            raise InputError(f"{self.folder} has no seed {seed}. Its seeds are {seeds}.")
        path = hub_path(self.folder, read_cards(self).model(model), seed)
        with reading(path, "a hub's weights"):
            return load_hub(path, trust_code=trust_code)

    def _repr_html_(self) -> str:
        warnings = [*self._manifest.get("notices", []), *self.warnings]
        return summary_html(self.results, read_cards(self), read_verdicts(self.folder), warnings)

    def __repr__(self) -> str:
        return f"hubspoke.load({str(self.folder)!r})"


def load(folder: str | os.PathLike[str]) -> Run:
    """Opens the run in a folder. No code in it is run."""
    return Run(Path(folder).expanduser())


def read_cards(run: Run) -> Cards:
    manifest = read_manifest(run.folder)
    if manifest["format"] == 1:
        return format_1.cards_of(manifest, run.results)
    with reading(run.folder / MANIFEST, "a run's manifest"):
        return Cards.model_validate(manifest["cards"])


def read_verdicts(folder: Path) -> list[Verdict]:
    path = folder / "verdicts.json"
    with reading(path, "a run's verdicts"):
        return [Verdict(**verdict) for verdict in json.loads(path.read_bytes())]
