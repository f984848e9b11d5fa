"""A run's answers as they are stored, and how their numbers are written."""

import re

from pydantic import BaseModel

from hubspoke.runs.results import Row

# A sentence that ends with a stop, and not with a decimal point.
_REST = r"(?:[^.]|\.(?=\S))*"
_REMEDY = re.compile(
    rf"(?:^|(?<=\. ))(?:But {_REST}\. {_REST}|Short of {_REST}|"
    rf"{_REST}settle it{_REST}(?:\. Pass {_REST})?)"
)


class Finding(BaseModel, frozen=True):
    model: str
    answer: str
    evidence: str
    dataset: str | None = "foil"
    same_as: str | None = None
    """The name of another question that rests on the same test, and alone shows this finding."""
    advice: str | None = None
    """A sentence on what to train or change."""

    @property
    def is_open(self) -> bool:
        return self.answer in ("cannot tell", "not measured")

    @property
    def in_full(self) -> str:
        """The evidence, and then any advice."""
        return ". ".join(filter(None, [self.evidence, self.advice]))

    @property
    def remedy(self) -> str:
        """The part of the evidence that says what would settle a "cannot tell", or else ""."""
        found = _REMEDY.search(self.evidence) if self.answer == "cannot tell" else None
        words = re.sub(r"^But |^Short of [a-z ]+: (?=about|a set)", "", found[0] if found else "")
        return words[:1].lower() + words[1:].replace(": ", "; ")


class Verdict(BaseModel, frozen=True):
    name: str
    question: str
    summary: list[tuple[str, str]]
    """Each answer, and whom it holds for or why it is given."""
    rule: str
    findings: list[Finding]

    @property
    def shown_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.same_as]

    @property
    def sentences(self) -> str:
        return " ".join(f"{answer.capitalize()}: {whom}." for answer, whom in self.summary)


def format_interval(row: Row, *, scale: float = 100, digits: int = 1, signed: bool = False) -> str:
    """A value and its interval, such as "+4.2 [+1.0, +7.4]"."""

    def number(value: float | None) -> str:
        assert value is not None
        return f"{round(value * scale, digits) + 0.0:{'+' if signed else ''},.{digits}f}"

    if row.low is None:
        return number(row.value)
    return f"{number(row.value)} [{number(row.low)}, {number(row.high)}]"
