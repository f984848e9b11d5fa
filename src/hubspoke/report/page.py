"""Assembles `report.html`, and writes each of its figures and tables as a file too."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from hubspoke.files import write_text
from hubspoke.report import figures
from hubspoke.report import study_tables as tables
from hubspoke.report.audit_tables import audit_sections
from hubspoke.report.figures import Drawing
from hubspoke.report.table import Table
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.names import hub_of
from hubspoke.runs.results import Summaries
from hubspoke.runs.stored import load, read_verdicts


def write_report(folder: Path) -> Path:
    results, manifest = Summaries(load(folder).results), read_manifest(folder)
    is_audit = manifest["job"] == "audit"
    parts: Mapping[str, Sequence[Table | Drawing | None]]
    parts = audit_sections(results) if is_audit else _study_sections(results, manifest)
    sections = {
        title: [p for p in own if isinstance(p, Drawing) or (p is not None and p.rows)]
        for title, own in parts.items()
    }
    for shown in sections.values():
        for part in shown:
            if isinstance(part, Drawing):
                write_text(folder / "figures" / f"{part.name}.svg", part.svg)
            else:
                write_text(folder / "tables" / f"{part.name}.md", part.markdown())

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hubspoke.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    page = environment.get_template("page.html").render(
        manifest=manifest,
        about=_about_audit(results, manifest) if is_audit else _about_study(results, manifest),
        verdicts={verdict.name: verdict for verdict in read_verdicts(folder)},
        sections=sections,
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _about_audit(results: Summaries, manifest: Mapping[str, Any]) -> str:
    sets = ", ".join(results.distinct("dataset", "datasets"))
    return f"An audit of {', '.join(manifest['models'])}, on {sets}. Nothing was trained."


def _about_study(results: Summaries, manifest: Mapping[str, Any]) -> str:
    spokes = " and ".join(spoke["model"] for spoke in manifest["spokes"].values())
    sizes = results.all("datasets", dataset="foil", condition="test")
    derived = ", ".join(manifest["derived"])
    return (
        f"Hubs: {', '.join(_hubs(manifest))}. Spokes: {spokes}. Seeds: {len(manifest['seeds'])}. "
        f"Test set: {', '.join(f'{row.value:,.0f} {row.metric}' for row in sizes)}. "
        + (f"Derived by rule, not written by people: {derived}." if derived else "")
    )


def _hubs(manifest: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(map(hub_of, manifest["hubs"])))


def _study_sections(
    results: Summaries, manifest: Mapping[str, Any]
) -> dict[str, list[Table | Drawing | None]]:
    hubs, derived = _hubs(manifest), manifest["derived"]
    return {
        "The data": [
            tables.sizes_table(results, derived),
            tables.kept_table(results),
            tables.density_table(results),
        ],
        "Pre-training": [tables.retrieval_table(results)],
        "The diagnostic task": [
            figures.scores_figure(results),
            tables.accuracy_table(results),
            tables.ranking_table(results),
            tables.controls_table(results),
            tables.unfiltered_table(results),
            tables.diagnostics_table(results),
            tables.breakdown_table(results, "word"),
            tables.breakdown_table(results, "group"),
            tables.differences_table(results),
        ],
        "Transfer": [
            *(figures.learning_figure(results, hub) for hub in hubs),
            tables.confidence_table(results),
            tables.transfer_table(results),
        ],
        "The spaces": [
            *(figures.similarity_figure(results, hub) for hub in hubs),
            tables.similarity_table(results),
            tables.overlap_table(results, "raw"),
            tables.overlap_table(results, "equalised"),
            tables.variance_table(results),
        ],
    }
