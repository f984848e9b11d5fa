"""What a report says, and in which order, for a study and for an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hubspoke.data.reading import read_toml
from hubspoke.report import audit_tables, figures, modality_tables, shared_tables, training_tables
from hubspoke.report import study_tables as tables
from hubspoke.report.drawing import Drawing
from hubspoke.report.methods import audit_methods, study_methods
from hubspoke.report.styles import Styles
from hubspoke.report.table import Table
from hubspoke.runs.names import hubs_of
from hubspoke.runs.results import Summaries

_PAPERS_SPOKES = ["resnet152.tv_in1k", "universal-sentence-encoder"]
# The official files give counts this near to the paper's, whose splits are not published.
_NEAR = 0.15


@dataclass(frozen=True)
class Outline:
    title: str
    facts: dict[str, str]
    """What was run."""
    sections: Mapping[str, Sequence[Table | Drawing | None]]
    methods: str
    unlike_paper: str = ""
    """What keeps the paper's values from being comparable."""

    @property
    def paper_note(self) -> str:
        if self.unlike_paper:
            return f"The paper's values are not comparable: its {self.unlike_paper} differ."
        return "The paper's values are for the same data and spokes, with another split."


def audit_outline(results: Summaries, manifest: Mapping[str, Any], styles: Styles) -> Outline:
    sets = results.distinct("dataset", "datasets")
    facts = {"Models": ", ".join(manifest["models"]), "Sets": ", ".join(sets), "Training": "none"}
    sections: dict[str, list[Table | Drawing]] = {
        "Data": [audit_tables.sets_table(results), shared_tables.left_out_table(results)],
        "Scores": [
            figures.audit_figure(results, styles),
            audit_tables.summary_table(results),
            audit_tables.details_table(results),
        ],
        "Spaces": [audit_tables.spaces_table(results)],
        "Controls": [
            audit_tables.controls_table(results),
            shared_tables.differences_table(results),
        ],
    }
    return Outline("An audit", facts, sections, audit_methods(results, manifest))


def study_outline(
    results: Summaries, manifest: Mapping[str, Any], styles: Styles, folder: Path
) -> Outline:
    hubs, derived = hubs_of(manifest["hubs"]), manifest["derived"]
    study, is_old = read_toml(folder / "study.toml"), manifest["format"] == 1
    spokes = [spoke["model"] for spoke in manifest["spokes"].values()]
    photos, captions = results.all("datasets", dataset="foil", condition="test")
    facts = {
        "Hubs": ", ".join(hubs),
        "Spokes": " and ".join(spokes),
        "Test set": f"{captions.value:,.0f} captions of {photos.value:,.0f} photos",
        "Seeds": str(len(manifest["seeds"])),
        "Derived by rule, not written by people": ", ".join(derived) or "nothing",
    }
    sections: dict[str, list[Table | Drawing | None]] = {
        "Data": [
            tables.sizes_table(results, derived),
            shared_tables.left_out_table(results),
            tables.kept_table(results),
            tables.density_table(results),
        ],
        "Pre-training": [tables.retrieval_table(results)],
        "FOIL": [
            tables.accuracy_table(results),
            figures.scores_figure(results, styles),
            tables.ranking_table(results),
            tables.converged_table(results),
            training_tables.seeds_table(results, study["training"]["max_epochs"]),
        ],
        "Learning": [
            *(figures.learning_figure(results, hub, styles) for hub in hubs),
            tables.transfer_table(results),
            tables.confidence_table(results),
        ],
        "Spaces": [
            *(figures.similarity_figure(results, hub) for hub in hubs),
            tables.similarity_table(results),
            modality_tables.leads_table(results, is_old=is_old),
            modality_tables.variance_table(results, is_old=is_old),
            modality_tables.overlap_table(results, "raw", is_old=is_old),
            modality_tables.overlap_table(results, "equalised", is_old=is_old),
        ],
        "Controls": [
            tables.controls_table(results),
            tables.unfiltered_table(results),
            tables.diagnostics_table(results),
            tables.breakdown_table(results, "word"),
            tables.breakdown_table(results, "group"),
            shared_tables.differences_table(
                results, "converged_difference", " behind the verdicts"
            ),
            shared_tables.differences_table(results, title=" under the paper's probe"),
        ],
    }
    unlike = {
        "data": bool(derived) or not _papers_size(results),
        "spokes": spokes != _PAPERS_SPOKES,
    }
    methods = study_methods(results, manifest, study)
    return Outline("A study", facts, sections, methods, " and ".join(filter(unlike.get, unlike)))


def _papers_size(results: Summaries) -> bool:
    rows = results.all("datasets", condition="train", metric="photos")
    return all(abs(row.value / row.paper - 1) < _NEAR for row in rows if row.value and row.paper)
