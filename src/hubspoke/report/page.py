"""Assembles `report.html`, and writes each of its figures and tables as files too."""

import base64
import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from hubspoke.analyses.audit.photo_gain import gain_table
from hubspoke.analyses.audit.series import series_figure
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.stalls import has_failed
from hubspoke.analyses.lists import SECTIONS, known_labels
from hubspoke.analyses.study.captions import captioned, set_and_probe
from hubspoke.display.drawing import Drawing, house_style
from hubspoke.display.lettering import unbroken_parts
from hubspoke.display.occlusion import explanation_drawing, texts_of
from hubspoke.display.table import Cell, Table, number
from hubspoke.files import write_bytes, write_text
from hubspoke.report import table_files
from hubspoke.report.descriptions import glossary
from hubspoke.report.outline import outline_of
from hubspoke.report.overview import overview_figure
from hubspoke.report.profile_figure import Scale, other_scores, profile_figure, profile_table
from hubspoke.report.score_table import ScoreTable, leads_table, paper_table
from hubspoke.report.short_paths import ShortPaths
from hubspoke.report.sources import source_note
from hubspoke.report.summary import QUESTIONS, Summary
from hubspoke.runs.examples_file import read_examples
from hubspoke.runs.explanations import read_explanations
from hubspoke.runs.profile import read_profile
from hubspoke.runs.profile_sentences import profile_sentences
from hubspoke.runs.replacing import replacing
from hubspoke.runs.results import Row, Summaries
from hubspoke.runs.snapshot import Snapshot, read_run

# The widths of a table, a label and a word, in letters. Such a table fits a sheet of paper too.
_MOST_LETTERS, _LABEL_LETTERS, _WORD_LETTERS = 132, 24, 14


def read_summary(stored: Snapshot, settings: Mapping[str, Any]) -> Summary:
    run = RunResults(
        Summaries(stored.results, known_labels()), stored.cards, stored.manifest, settings
    )
    verdicts = {verdict.name: verdict for verdict in stored.verdicts}
    return Summary(ScoreTable(run), verdicts, read_profile(stored))


def write_report(folder: Path) -> Path:
    """Draws the run in a folder. The caller keeps other writers out of it."""
    stored, examples = read_run(folder), read_examples(folder)
    settings = stored.settings()
    short = ShortPaths(stored, settings, examples.thumbnails)
    summary = read_summary(short.run(stored), short.data(settings))
    run, maps = summary.run, list(map(short.model, read_explanations(folder)))
    names = [card.name for card in run.cards.models] + [card.name for card in run.cards.sets]
    with house_style([*names, *itertools.chain(*map(texts_of, maps))]):
        overview, sections = overview_figure(summary.scores), _sections(run)
        profile, series = _profile_parts(summary), series_figure(run)
        if maps:
            numbered = enumerate(maps, 1)
            sections["Maps"] = [
                explanation_drawing(explanation, f"explanation_{n}") for n, explanation in numbered
            ]
    outline = outline_of(run)
    leads, main = leads_table(summary.scores), _explained(run, paper_table(summary.scores))
    leading = [table for table in (gain_table(run), leads) if table.rows]
    first_screen: list[Table | Drawing] = [overview, main, *leading]
    changes = summary.changes.table
    first_screen += filter(None, [changes if changes.rows else None, series])
    if profile:
        first_screen += [profile["profile_figure"], profile["profile_table"]]
    page = _template().render(
        **profile,
        manifest=run.manifest,
        outline=outline,
        summary=summary,
        questions=QUESTIONS,
        glossary=glossary(run),
        overview=overview,
        leading=leading,
        changes=changes,
        series=series,
        bases={card.name: card.base for card in run.cards.judged if card.base},
        main=main,
        failed=[card.name for card in run.cards.judged if has_failed(run, Row("foil", card.name))],
        of_examples=set_and_probe(run, run.main_scores()) if run.is_study else "",
        validation_items={r.dataset: r.n for r in run.results.all("retrieval", metric="p@1")},
        sections=sections,
        styles=run.styles,
        verdicts=summary.verdicts,
        examples=short.data(examples.model_dump()),
    )
    with replacing(folder, is_whole=False) as new:
        for part in itertools.chain(first_screen, *sections.values()):
            _write_files(new, part, outline.paper_note)
        write_text(new / "methods.md", table_files.markdown_text(outline.methods) + "\n")
        write_text(new / "report.html", page)
    return folder / "report.html"


def _profile_parts(summary: Summary) -> dict[str, Any]:
    """What the page needs to lead with the profile. A run with no grades has nothing."""
    if not (profile := summary.profile):
        return {}
    return {
        "profile": profile,
        "profile_figure": profile_figure(profile, summary.run.styles),
        "profile_table": profile_table(profile),
        "scale": Scale.of(profile),
        "stories": {card.name: profile_sentences(profile, card.name) for card in profile.models},
        "descriptions": {line.name: line.description for line in summary.lines},
        "other_scores": other_scores,
    }


def _sections(run: RunResults) -> dict[str, list[Table | Drawing]]:
    """What each analysis shows, by section, without what is empty."""
    sections = {}
    for title, analyses in SECTIONS[run.manifest["job"]].items():
        found = (part for analysis in analyses for part in analysis.show(run) if part)
        parts = [_explained(run, part) if isinstance(part, Table) else part for part in found]
        if shown := [part for part in parts if isinstance(part, Drawing) or part.rows]:
            sections[title] = shown
    return sections


def _explained(run: RunResults, table: Table) -> Table:
    """A study has two probes and may have two sets, so its tables say which each number is."""
    return replace(captioned(run, table), source=source_note(table)) if run.is_study else table


def _blocks(table: Table) -> list[Table]:
    """Cuts a table into blocks that fit the page, where intervals and texts may wrap."""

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


@cache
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
    environment.filters["whole_percent"] = partial(number, digits=0)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")
