"""Assembles `report.html`, and writes each of its figures and tables as a file too."""

import base64
import tomllib
from pathlib import Path

import jinja2

from hubspoke.data.reading import reading
from hubspoke.files import write_text
from hubspoke.report import figures, tables
from hubspoke.report.figures import Drawing
from hubspoke.report.tables import Table
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.names import hub_of
from hubspoke.runs.results import Summaries
from hubspoke.runs.stored import load, read_verdicts


def write_report(folder: Path) -> Path:
    results, manifest = Summaries(load(folder).results), read_manifest(folder)
    with reading(folder / "study.toml", "a run's study file"):
        study = tomllib.loads((folder / "study.toml").read_text(encoding="utf-8"))
    hubs = list(dict.fromkeys(map(hub_of, manifest["hubs"])))
    sections = {
        title: [p for p in parts if isinstance(p, Drawing) or (p is not None and p.rows)]
        for title, parts in _sections(results, hubs, manifest["derived"]).items()
    }
    for parts in sections.values():
        for part in parts:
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
        study=study,
        manifest=manifest,
        hubs=hubs,
        test=results.all("datasets", dataset="foil", condition="test"),
        verdicts={verdict.name: verdict for verdict in read_verdicts(folder)},
        sections=sections,
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _sections(
    results: Summaries, hubs: list[str], derived: list[str]
) -> dict[str, list[Table | Drawing | None]]:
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
