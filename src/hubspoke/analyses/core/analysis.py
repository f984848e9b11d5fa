"""`Analysis`, the value that each analysis module exports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.display.drawing import Drawing
from hubspoke.display.table import Table
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.needs import Needs

Part = Table | Drawing | None
"""None, like a table with no rows, is left out of the report."""


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Analysis:
    """One question's steps. `measure` turns the outputs that `needs` declares into rows.

    `judge`, `warn` and `show` read only a run's rows, so they work on a stored run.
    """

    name: str
    version: int = 1
    """Raise it when `measure` changes, since its rows are cached."""
    labels: Labels = field(default_factory=Labels)
    """The labels of the rows that `measure` makes."""
    needs: Needs = _nothing
    measure: Callable[[ModelOutputs], Iterable[Row]] = _nothing
    judge: Callable[[RunResults], Iterable[Verdict]] = _nothing
    warn: Callable[[RunResults], Iterable[str]] = _nothing
    show: Callable[[RunResults], Iterable[Part]] = _nothing
