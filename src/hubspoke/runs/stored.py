"""Opens a finished run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from hubspoke.data.reading import reading
from hubspoke.environment import call_environment
from hubspoke.errors import InputError, suggest
from hubspoke.runs.folder import hub_path
from hubspoke.runs.notebook import summary_html
from hubspoke.runs.snapshot import Snapshot, read_run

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
        self.folder = folder
        self._stored = read_run(folder)
        self.results = self._stored.results
        self.warnings: list[str] = list(self._stored.manifest["warnings"])
        self.verdicts = pl.DataFrame(
            [
                (verdict.name, finding.model, finding.dataset, finding.answer, finding.in_full)
                for verdict in self._stored.verdicts
                for finding in verdict.findings
            ],
            schema=["question", "model", "dataset", "answer", "evidence"],
            orient="row",
        )

    @call_environment()
    def hub(self, model: str, *, seed: int = 0, trust_code: bool = False) -> "nn.Module":
        """The hub of a model such as "vqa" or "product/matching", in evaluation mode.

        It maps (batch, vision_dim) and (batch, language_dim) spoke vectors to (batch, width),
        and applies its own scaling. A fusion of the user's own is code, which is stored with
        the weights and is run only with `trust_code=True`.
        """
        from hubspoke.hubs.hub import load_hub

        stored = self._stored
        if stored.manifest["job"] != "study":
            raise InputError(f"{self.folder} is an audit, which trains and stores no hub.")
        models, seeds = stored.manifest["hubs"], stored.manifest["seeds"]
        if model not in models:
            raise InputError(f'{self.folder} has no hub "{model}". {suggest(model, models)}')
        if seed not in seeds:
            raise InputError(f"{self.folder} has no seed {seed}. Its seeds are {seeds}.")
        path = hub_path(stored.folder, stored.cards.model(model), seed)
        with stored.unchanged(path), reading(path, "a hub's weights"):
            return load_hub(path, trust_code=trust_code)

    def _repr_html_(self) -> str:
        return summary_html(self._stored)

    def __repr__(self) -> str:
        return f"hubspoke.load({str(self.folder)!r})"


def load(folder: str | os.PathLike[str]) -> Run:
    """Opens the run in a folder. No code in it is run."""
    return Run(Path(folder).expanduser())


def snapshot_of(run: Run) -> Snapshot:
    return run._stored
