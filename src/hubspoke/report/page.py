"""Assembles `report.html`, and writes each of its figures and tables as files too."""

import base64
import itertools
from pathlib import Path

import jinja2

from hubspoke.analyses.lists import SECTIONS, known_labels
from hubspoke.analyses.record import Record
from hubspoke.data.reading import read_toml
from hubspoke.display.drawing import Drawing, house_style
from hubspoke.display.occlusion import explanation_drawing
from hubspoke.display.table import Table
from hubspoke.files import write_bytes, write_text
from hubspoke.report import table_files
from hubspoke.report.outline import outline_of
from hubspoke.runs.examples_file import read_examples
from hubspoke.runs.explanations import read_explanations
from hubspoke.runs.folder import read_manifest
from hubspoke.runs.replacing import replacing
from hubspoke.runs.results import Summaries
from hubspoke.runs.stored import Run, load, read_cards, read_verdicts


def read_record(run: Run) -> Record:
    manifest = read_manifest(run.folder)
    settings = read_toml(run.folder / "study.toml") if manifest["job"] == "study" else {}
    return Record(Summaries(run.results, known_labels()), read_cards(run), manifest, settings)


def write_report(folder: Path) -> Path:
    record = read_record(load(folder := folder.expanduser()))
    outline, sections = outline_of(record), _sections(record)
    with house_style():
        for number, own in enumerate(read_explanations(folder), 1):
            drawing = explanation_drawing(own, f"explanation_{number}")
            sections.setdefault("Maps", []).append(drawing)
    page = _template().render(
        manifest=record.manifest,
        outline=outline,
        sections=sections,
        styles=record.styles,
        verdicts={verdict.name: verdict for verdict in read_verdicts(folder)},
        examples=read_examples(folder).model_dump(),
    )
    with replacing(folder, is_whole=False) as new:
        for part in itertools.chain(*sections.values()):
            _write_files(new, part, outline.paper_note)
        write_text(new / "methods.md", table_files.markdown_text(outline.methods) + "\n")
        write_text(new / "report.html", page)
    return folder / "report.html"


def _sections(record: Record) -> dict[str, list[Table | Drawing]]:
    """What each analysis shows, by section, without what is empty."""
    sections = {}
    for title, analyses in SECTIONS[record.manifest["job"]].items():
        with house_style():
            parts = [part for analysis in analyses for part in analysis.show(record) if part]
        if shown := [part for part in parts if isinstance(part, Drawing) or part.rows]:
            sections[title] = shown
    return sections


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
