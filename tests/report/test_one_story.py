"""A study's page says which set and probe each score is of, and which trainings failed."""

import io
import re

import numpy as np
import polars as pl
import pypdf
import pytest
from matplotlib.collections import FillBetweenPolyCollection

import hubspoke
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.study import captions, learning, similarity
from hubspoke.display.table import Number, Table
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.intervals import interval
from hubspoke.report import page as report
from hubspoke.report.score_table import paper_table
from hubspoke.report.sources import sources
from hubspoke.report.table_files import markdown_text
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import IDENTITY, Row
from hubspoke.runs.snapshot import read_run

import official
import planted

pytestmark = pytest.mark.slow
COUNTS = {"n", "p", "possible swaps", "%", "items read", "items scored"}
"""The columns whose numbers are no row's value."""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The coco preset's three hubs, none of which has the time to train."""
    folder = tmp_path_factory.mktemp("study")
    official.write_paper_data(folder, val=range(101, 131))
    settings = {"seeds": [4, 1], "training.max_epochs": 2, "hubs.paper.width": 8}
    for hub, tasks in (("concat", ["vqa", "referit", "guesswhat"]), ("product", [])):
        settings[f"hubs.{hub}"] = {"fusion": hub, "width": 8, "tasks": [*tasks, "matching"]}
    with planted.plain_spokes(), planted.real_figures(pdf=False):
        return hubspoke.run(official.write_study(folder), out=folder / "run", settings=settings)


@pytest.fixture(scope="module")
def summary(study):
    stored = read_run(study.folder)
    return report.read_summary(stored, stored.settings())


@pytest.fixture(scope="module")
def tables(summary):
    parts = [part for section in report._sections(summary.run).values() for part in section]
    main = report._explained(summary.run, paper_table(summary.scores))
    return {part.name: part for part in (*parts, main) if isinstance(part, Table)}


def labels_of(table, noted, line, title):
    """What a reader finds from the table's note, the line's labels and the column's title."""
    found = dict.fromkeys(IDENTITY)
    for source in noted:
        names = tuple(line[table.header.index(column)] for column in source.where)
        if title in (source.under or [title]) and names in (source.lines or [names]):
            named = line[table.header.index(source.beside)] if source.beside else title
            found[source.label] = source.value or named or None
    return tuple(found.values())


def test_each_number_leads_to_its_row_of_the_results_by_its_labels(study, tables, opened):
    stored = pl.read_csv(study.folder / "results.csv", infer_schema=False)
    values, traced = {row[:8]: float(row[8] or "nan") for row in stored.rows()}, 0
    shown = " ".join(opened(study).text_content("body").split())
    for name, table in tables.items():
        noted = list(sources(table))
        assert all(str(source) in table.source for source in noted)
        assert table.source in shown
        assert markdown_text(table.source) in (study.folder / f"tables/{name}.md").read_text()
        assert table.source in (study.folder / f"tables/{name}.tex").read_text().replace("\n%", "")
        for line in (line for line in table.rows if line[0] != "chance" or name != "main"):
            for title, cell in zip(table.header, line, strict=True):
                if isinstance(cell, Number) and title not in COUNTS:
                    value, text = (
                        values[labels_of(table, noted, line, title)],
                        cell.value.strip("‡"),
                    )
                    text, traced = text.replace(",", ""), traced + 1
                    step = 0.51 * 10 ** -len(text.partition(".")[2])
                    assert min(abs(scale * value - float(text)) for scale in (1, 100)) < step
    assert traced > 1000


def test_a_score_names_its_set_and_its_probe(study, tables, opened):
    page = opened(study)
    figure = page.locator("figure", has_text="Figure 3").first.inner_text()
    examples = page.locator("#examples ~ p.note").first.inner_text()
    for text in (tables["table2"].reading, tables["by_word"].reading, figure, examples):
        assert "test split of the foils. Frozen hubs are read by the paper's probe." in text
    for text in (tables["main"].reading, page.inner_text(".overview")):
        assert "test split of the foils. Frozen hubs are read by the converged probe." in text


def test_probes_that_disagree_are_explained():
    def said(converged):
        label = Row("foil", "random", dataset="foil", metric="pairwise_accuracy")
        rows = [
            label._replace(condition=condition, value=value, low=value - 0.03, high=value + 0.03)
            for condition, value in ((None, 0.477), ("converged", converged))
        ]
        cards = [ModelCard(name="random", role="random", hub="paper")]
        return captions.disagreement(planted.run_results(rows, cards))

    assert "random (47.7% under the paper's, 80.1% converged)" in said(0.801)
    assert said(0.52) == ""


def test_a_failed_training_is_marked_in_each_table_figure_and_example(study, tables, opened):
    means = study.results.filter(pl.col("seed").is_null(), analysis="training")
    stalled = means.filter(metric="stalled", model="fully_foil")
    assert stalled["value"].item() == 1
    for name in ("table2", "main", "ranking", "controls", "table3_raw", "confidence"):
        marks = {
            model: {cell.value.endswith("‡") for cell in cells if cell}
            for model, *cells in tables[name].rows
        }
        assert (marks["fully_foil"], marks["random"]) == ({True}, {False})
        assert "‡ marks a model that did not" in (study.folder / f"tables/{name}.md").read_text()
        assert re.search(r"\d\\ddag", (study.folder / f"tables/{name}.tex").read_text())
    assert not any(line[1].is_best and "‡" in line[1].value for line in tables["main"].rows)
    for name in ("foil_scores", "figure3_paper", "figure4_paper"):
        assert "fully_foil (did not train)" in (study.folder / f"figures/{name}.svg").read_text()
    page = opened(study)
    page.select_option("#foil-model", "fully_foil")
    assert "fully_foil (did not train)" in page.locator("#foil-cards .outcome").first.inner_text()


def test_a_mean_ranks_interval_does_not_go_below_one():
    ranks = mean_of(np.array([[1.0] * 19 + [9.0]]), np.arange(20))
    (row,) = score_rows(Row("retrieval", metric="mean_rank"), ranks)
    assert interval(ranks).low < row.low == 1 < row.value < row.high


def figure_of(module, draw, monkeypatch):
    figures, drawn = [], module.drawn
    monkeypatch.setattr(module, "drawn", lambda f, *a, **k: figures.append(f) or drawn(f, *a, **k))
    draw()
    figures[0].set_layout_engine("constrained")
    figures[0].draw_without_rendering()
    return figures[0]


def test_figure_3_holds_its_bands_and_the_papers_accuracies(summary, monkeypatch):
    figure = figure_of(
        learning, lambda: learning._learning_figure(summary.run, "paper"), monkeypatch
    )
    for axes in figure.axes:
        bands = axes.findobj(FillBetweenPolyCollection)
        heights = [y for band in bands for path in band.get_paths() for _, y in path.vertices]
        assert axes.get_ylim()[0] <= min(heights) < max(heights) <= axes.get_ylim()[1]
    marks = [line.get_ydata() for line in figure.axes[2].lines if line.get_marker() == "x"]
    assert {53.79, 67.59} <= {round(y, 2) for mark in marks for y in mark}


def test_figure_4s_numbers_can_be_read_on_a_sheet_and_do_not_touch(summary, monkeypatch):
    figure = figure_of(
        similarity, lambda: similarity._similarity_figure(summary.run, "concat"), monkeypatch
    )
    texts = [text for axes in figure.axes for text in axes.texts]
    assert min(text.get_size() for text in texts) * 7.3 / figure.get_figwidth() >= 8
    boxes = [text.get_window_extent() for text in texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


def test_on_a_phone_the_menu_the_legends_and_the_evidence_are_in_reach(study, opened):
    page = opened(study)
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for selector, least_height in (("nav a", 40), (".legend span", 10), (".evidence td", 10)):
        boxes = page.locator(selector).evaluate_all(
            "all => all.map(n => n.getBoundingClientRect())"
        )
        assert max(box["right"] for box in boxes) <= 360
        assert min(box["height"] for box in boxes) >= least_height
    page.click("nav >> text=Examples")
    page.click(".to-menu")
    assert 0 <= page.locator("nav").bounding_box()["y"] < 100


def test_the_answer_and_the_papers_parts_print_on_ten_sheets_and_the_rest_on_request(study, opened):
    def printed():
        for sheet in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages:
            yield re.sub(r"\s+", " ", sheet.extract_text()).replace("ﬀ", "ff")

    page = opened(study)
    text = " ".join(sheets := list(printed()))
    assert len(sheets) <= 10
    for title in ("Does it merge", "Table 1.", "Table 2.", "Table 3.", "Figure 3.", "Figure 4."):
        assert title in text
    page.check("#print-all")
    assert any("Every paired difference" in sheet for sheet in printed())
    assert "Every paired" not in text
