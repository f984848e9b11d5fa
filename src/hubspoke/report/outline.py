"""What a report says of the run as a whole, for a study and for an audit."""

from dataclasses import dataclass

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.report.methods import audit_methods, study_methods
from hubspoke.runs.names import FOIL
from hubspoke.runs.results import Summaries

_PAPERS_SPOKES = ["resnet152.tv_in1k", "universal-sentence-encoder"]
# The official files give counts this near to the paper's, whose splits are not published.
_NEAR = 0.15
_MOST_SETS = 7


@dataclass(frozen=True)
class Outline:
    title: str
    facts: dict[str, str]
    """What was run."""
    methods: str
    unlike_paper: str = ""
    """What keeps the paper's values from being comparable."""

    @property
    def paper_note(self) -> str:
        if self.unlike_paper:
            return f"The paper's values are not comparable: its {self.unlike_paper} differ."
        return "The paper's values are for the same data and spokes, with another split."


def outline_of(run: RunResults) -> Outline:
    return _study_outline(run) if run.is_study else _audit_outline(run)


def _audit_outline(run: RunResults) -> Outline:
    sets = [card.name for card in run.cards.judged_sets]
    facts = {
        "Sets": ", ".join(sets) if len(sets) <= _MOST_SETS else str(len(sets)),
        "Training": "none",
    }
    return Outline("An audit", facts, audit_methods(run))


def _study_outline(run: RunResults) -> Outline:
    manifest, derived = run.manifest, run.manifest["derived"]
    spokes = [spoke["model"] for spoke in manifest["spokes"].values()]
    photos, captions = run.results.all("datasets", dataset=FOIL, condition="test")
    facts = {
        "Spokes": " and ".join(spokes),
        "Test set": f"{captions.value:,.0f} captions of {photos.value:,.0f} photos",
        "Seeds": str(len(manifest["seeds"])),
        "Derived by rule, not written by people": ", ".join(derived) or "nothing",
    }
    unlike = []
    if derived or not _papers_size(run.results):
        unlike.append("data")
    if spokes != _PAPERS_SPOKES:
        unlike.append("spokes")
    return Outline("A study", facts, study_methods(run), " and ".join(unlike))


def _papers_size(results: Summaries) -> bool:
    rows = results.all("datasets", condition="train", metric="photos")
    return all(abs(row.value / row.paper - 1) < _NEAR for row in rows if row.value and row.paper)
