"""Assembles `report.html`, and writes each of its figures and tables as files too."""

import base64
from pathlib import Path

import jinja2

from hubspoke.files import write_bytes, write_text
from hubspoke.report import table_files
from hubspoke.report.drawing import Drawing, house_style
from hubspoke.report.outline import audit_outline, study_outline
from hubspoke.report.styles import model_styles
from hubspoke.report.table import Table
from hubspoke.runs.examples_file import read_examples
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.results import Summaries
from hubspoke.runs.stored import load, read_verdicts


def write_report(folder: Path) -> Path:
    results, manifest = Summaries(load(folder).results), read_manifest(folder)
    styles = model_styles(manifest)
    with house_style():
        if manifest["job"] == "audit":
            outline = audit_outline(results, manifest, styles)
        else:
            outline = study_outline(results, manifest, styles, folder)
    sections = {
        title: shown
        for title, parts in outline.sections.items()
        if (shown := [p for p in parts if isinstance(p, Drawing) or (p is not None and p.rows)])
    }
    for parts in sections.values():
        for part in parts:
            _write_files(folder, part, outline.paper_note)
    write_text(folder / "methods.md", table_files.markdown_text(outline.methods) + "\n")

    page = _template().render(
        manifest=manifest,
        outline=outline,
        sections=sections,
        styles=styles,
        verdicts={verdict.name: verdict for verdict in read_verdicts(folder)},
        examples=read_examples(folder).model_dump(),
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _write_files(folder: Path, part: Table | Drawing, paper_note: str) -> None:
    if isinstance(part, Drawing):
        write_bytes(folder / "figures" / f"{part.name}.svg", part.svg)
        write_bytes(folder / "figures" / f"{part.name}.pdf", part.pdf)
    else:
        write_text(folder / "tables" / f"{part.name}.md", table_files.markdown(part, paper_note))
        write_text(folder / "tables" / f"{part.name}.tex", table_files.latex(part, paper_note))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hubspoke.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")
