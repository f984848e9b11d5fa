"""What the module of an analysis offers."""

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
    """`measure` reads the outputs that `needs` declares. The other three read a run's rows."""

    name: str
    version: int = 1
    """Raise it when `measure` changes, since its rows are cached."""
    labels: Labels = field(default_factory=Labels)
    """Those of the rows that it makes."""
    needs: Needs = _nothing
    measure: Callable[[ModelOutputs], Iterable[Row]] = _nothing
    judge: Callable[[RunResults], Iterable[Verdict]] = _nothing
    warn: Callable[[RunResults], Iterable[str]] = _nothing
    show: Callable[[RunResults], Iterable[Part]] = _nothing
