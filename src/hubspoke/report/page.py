"""Assembles `report.html`, and writes each of its figures and tables as files too."""

import base64
import itertools
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.lists import SECTIONS, known_labels
from hubspoke.display.drawing import Drawing, house_style
from hubspoke.display.lettering import unbroken_parts
from hubspoke.display.occlusion import explanation_drawing, texts_of
from hubspoke.display.table import Cell, Table
from hubspoke.files import write_bytes, write_text
from hubspoke.report import table_files
from hubspoke.report.descriptions import glossary
from hubspoke.report.outline import outline_of
from hubspoke.report.overview import overview_figure
from hubspoke.report.score_table import ScoreTable, leads_table, paper_table
from hubspoke.report.short_paths import ShortPaths
from hubspoke.report.summary import QUESTIONS, Summary
from hubspoke.runs.examples_file import read_examples
from hubspoke.runs.explanations import read_explanations
from hubspoke.runs.replacing import replacing
from hubspoke.runs.results import Summaries
from hubspoke.runs.snapshot import Snapshot, read_run

# In letters, of a table's width on the page. It then fits a sheet of paper too.
_MOST_LETTERS, _LABEL_LETTERS, _WORD_LETTERS = 132, 24, 14


def read_summary(run: Snapshot, settings: Mapping[str, Any]) -> Summary:
    record = RunResults(Summaries(run.results, known_labels()), run.cards, run.manifest, settings)
    return Summary(ScoreTable(record), {verdict.name: verdict for verdict in run.verdicts})


def write_report(folder: Path) -> Path:
    """Draws the run in a folder. The caller keeps other writers out of it."""
    run, examples = read_run(folder), read_examples(folder)
    settings = run.settings()
    short = ShortPaths(run, settings, examples.thumbnails)
    glance = read_summary(short.run(run), short.data(settings))
    record, maps = glance.record, list(map(short.model, read_explanations(folder)))
    names = [own.name for own in record.cards.models] + [own.name for own in record.cards.sets]
    with house_style([*names, *itertools.chain(*map(texts_of, maps))]):
        overview, sections = overview_figure(glance.standings), _sections(record)
        if maps:
            numbered = enumerate(maps, 1)
            sections["Maps"] = [explanation_drawing(own, f"explanation_{n}") for n, own in numbered]
    outline = outline_of(record)
    leads, main = leads_table(glance.standings), paper_table(glance.standings)
    first_screen: list[Table | Drawing] = [overview, main, *([leads] if leads.rows else [])]
    page = _template().render(
        manifest=record.manifest,
        outline=outline,
        glance=glance,
        questions=QUESTIONS.values(),
        glossary=glossary(record),
        overview=overview,
        leads=leads,
        main=main,
        sections=sections,
        styles=record.styles,
        verdicts=glance.verdicts,
        examples=short.data(examples.model_dump()),
    )
    with replacing(folder, is_whole=False) as new:
        for part in itertools.chain(first_screen, *sections.values()):
            _write_files(new, part, outline.paper_note)
        write_text(new / "methods.md", table_files.markdown_text(outline.methods) + "\n")
        write_text(new / "report.html", page)
    return folder / "report.html"


def _sections(record: RunResults) -> dict[str, list[Table | Drawing]]:
    """What each analysis shows, by section, without what is empty."""
    sections = {}
    for title, analyses in SECTIONS[record.manifest["job"]].items():
        parts = [part for analysis in analyses for part in analysis.show(record) if part]
        if shown := [part for part in parts if isinstance(part, Drawing) or part.rows]:
            sections[title] = shown
    return sections


def _blocks(table: Table) -> list[Table]:
    """On the page, an interval may go under its value, and a text may wrap."""

    def letters(cell: Cell) -> int:
        if isinstance(cell, str):
            return min(len(cell), _LABEL_LETTERS)
        return max(len(cell.value), len(cell.interval), len(cell.paper) + 8 if cell.paper else 0)

    columns = zip(*table.rows, strict=True)
    return table.blocks([max(9, *map(letters, cells)) + 2 for cells in columns], _MOST_LETTERS)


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
    environment.filters["blocks"] = _blocks
    environment.filters["parts"] = partial(unbroken_parts, width=_WORD_LETTERS)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")
