"""Both reports in a real browser, and the files that go with them."""

import io
import json
import re
import shutil
import xml.etree.ElementTree as ET
from collections import Counter

import polars as pl
import pypdf
import pytest

import hubspoke
from hubspoke.cli.run_summary import print_run
from hubspoke.report.page import write_report
from hubspoke.report.summary import QUESTIONS

import lottery
import official
import planted

pytestmark = pytest.mark.slow
ODD = "=<b>$x$ and $y$ 5% [red]</script>"
LONG = (
    "laion/CLIP-ViT-bigG-14-laion2B-39B-b160k",
    "中文图文模型/微调之后的第九百步检查点",
    "laion/CLIP-ViT-H-14-frozen-xlm-roberta-large-laion5B-s13B-b90k",
)


class Faint:
    threshold = 0.2

    def score(self, images, texts):
        return [0.251 + 1e-6 * planted.ANIMALS.index(text.split()[1]) for text in texts]


class Seeing:
    def score(self, images, texts):
        places = (planted.ANIMALS.index(text.split()[1]) for text in texts)
        return [image.tobytes()[place] for image, place in zip(images, places, strict=True)]


@pytest.fixture(scope="module", autouse=True)
def _real_figures():
    with planted.real_figures():
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    official.write_paper_data(folder, val=range(101, 131))
    settings = {"seeds": [4, 1], "training.max_epochs": 2, "hubs.paper.width": 8}
    with planted.plain_spokes():
        return hubspoke.run(official.write_study(folder), out=folder / "run", settings=settings)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    rows = [row | {"caption": ODD} for row in planted.animal_rows(folder, 12)]
    planted.write_study(folder, rows)
    options = {"foils": folder / "foils.csv", "images": folder, "out": folder / "run"}
    return hubspoke.audit({ODD: planted.Constant()}, **options)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Three models with long names. The last sees the animal, and the first all but ties."""
    folder = tmp_path_factory.mktemp("three")
    rows = planted.animal_rows(folder, 30)
    models = dict(zip(LONG, (Faint(), planted.Constant(), Seeing()), strict=True))
    foils = {"one": rows, "two": rows[::2]}
    return hubspoke.audit(models, foils=foils, images=folder, out=folder / "run", no_inside=True)


def test_an_example_shows_each_photo_above_its_own_captions(tmp_path, opened):
    rows = [
        {"image_0": lottery.picture(2 * n), "image_1": lottery.picture(2 * n + 1)}
        | {"caption_0": "one", "caption_1": "two"}
        for n in range(3)
    ]
    run = hubspoke.audit(lottery.Lottery(), foils=rows, out=tmp_path)
    card = opened(run).locator("#foil-cards article").first
    shown = card.locator(".photo, p:has(q)").all_inner_texts()
    assert [re.sub(r", \S+", "", text) for text in shown] == [
        *("", "true one", "foil two"),
        *("", "true two", "foil one"),
    ]
    assert len({image.get_attribute("src") for image in card.locator("img").all()}) == 2


def test_the_examples_are_filtered_by_model_word_and_outcome(study, opened):
    page = opened(study)
    page.select_option("#foil-model", "vqa")
    page.select_option("#foil-outcome", "wrong")
    word = page.locator("#foil-cards article > p q").nth(1).inner_text().split()[1]
    page.select_option("#foil-word", word)
    stored = pl.read_parquet(study.folder / "predictions.parquet")
    stored = stored.filter(pl.col("condition").is_null(), model="vqa", seed=4)
    while page.is_visible("#foil-more"):
        page.click("#foil-more")
    cards = page.locator("#foil-cards article").all()
    assert page.inner_text("#foil-count").startswith(
        f"{len(cards)} in this sample, which is drawn from {len(stored) // 2} items."
    )
    for card in cards:
        true, foil = card.locator("> p q").all_inner_texts()
        logits = stored.filter(photo=card.locator("img").get_attribute("alt"))
        logit = dict(logits.select("caption", "logit").rows())
        assert (foil, logit[foil] < logit[true]) == (f"a {word} here", True)
        shown = card.locator("> p small").first.inner_text().removeprefix("true, ")
        assert float(shown) == pytest.approx(-logit[true], rel=0.01)


def test_retrieval_boxes_and_neighbours_are_shown(study, opened):
    page = opened(study)
    card = page.locator("#retrieval-cards article", has_text="referit").first
    photo, box = (card.locator(part).first.bounding_box() for part in ("img", ".box"))
    scale = 64 / photo["width"]
    drawn = box["x"] - photo["x"], box["y"] - photo["y"], box["width"], box["height"]
    assert [round(scale * side) for side in drawn] in official.BOXES

    page.select_option("#neighbour-model", "vqa")
    shared = 0
    for category in official.CATEGORIES.values():
        page.select_option("#neighbour-category", category)
        shared += page.locator("#neighbours td:first-child.shared").count()
    labels = {"model": "vqa", "metric": "vision@1", "condition": "raw", "seed": 4}
    assert shared / 6 == pytest.approx(study.results.filter(**labels)["value"].item())


@pytest.mark.parametrize(
    ("job", "parts"), [("study", [".grid", ".overview img"]), ("audit", [".profile", ".answers"])]
)
def test_the_verdicts_are_on_the_first_screen_and_a_phone_does_not_scroll_sideways(
    request, opened, job, parts
):
    page = opened(request.getfixturevalue(job))
    assert page.locator(".answers p:not(.note, .remedies) > b").all_inner_texts() == list(
        QUESTIONS.values()
    )
    for part in parts:
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_printed_audit_of_three_models_holds_every_cell(three, opened):
    page = opened(three)
    printed = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4")))
    text = re.sub(r"\s", "", "".join(sheet.extract_text() for sheet in printed.pages))
    assert page.locator(":is(.part, .further) > details:not([open]) table").count() > 2
    cells = Counter(
        re.sub(r"\s", "", cell) for cell in page.locator(".numbers").all_text_contents()
    )
    assert cells.total() > 150
    assert [cell for cell, count in cells.items() if text.count(cell) < count] == []

    # A4 less its margins. What is beyond that would be in the file, but off the sheet.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = page.locator("th, td, img").evaluate_all(
        "all => all.map(node => node.getBoundingClientRect().right)"
    )
    assert 600 < max(edges) <= 703


def test_at_1280_px_no_column_is_hidden_and_on_a_phone_a_rows_label_stays(three, opened):
    page = opened(three)
    hidden = "all => all.filter(node => node.scrollWidth > node.clientWidth).length"
    assert page.locator(".scroll").evaluate_all(hidden) == 0
    page.set_viewport_size({"width": 390, "height": 740})
    table = page.locator("#table-details .scroll").first
    label, last = table.locator("td").first, table.locator("th").last
    before = label.bounding_box()["x"], last.bounding_box()["x"]
    table.evaluate("node => node.scrollLeft = 999")
    assert (label.bounding_box()["x"], last.bounding_box()["x"] < before[1]) == (before[0], True)
    assert label.inner_text().split() == [LONG[0], "one"]


def test_menus_and_cards_keep_their_choices_after_a_link_a_reload_and_back(study, opened, tmp_path):
    page = opened(study)
    for menu, value in (
        ("foil-model", "vqa"),
        ("foil-outcome", "wrong"),
        ("neighbour-model", "vqa"),
    ):
        page.select_option(f"#{menu}", value)
    page.click("nav a >> nth=1")
    page.wait_for_function("location.hash && history.state")
    page.reload()
    (tmp_path / "report.html").write_text("Another page")
    page.goto((tmp_path / "report.html").as_uri())
    page.go_back()
    model, outcome = (page.input_value(f"#foil-{menu}") for menu in ("model", "outcome"))
    shown = [text.split() for text in page.locator("#foil-cards .outcome").all_inner_texts()]
    assert {(badge, name) for badge, name, *_ in shown} == {(outcome, model)} == {("wrong", "vqa")}
    assert page.locator("#neighbours th").nth(1).inner_text().startswith("vqa")


def test_a_card_has_the_models_own_scores_with_enough_digits_and_every_models_outcome(
    three, opened
):
    card = opened(three).locator("#foil-cards article").first
    shown = [float(text.split()[1]) for text in card.locator("> p small").all_inner_texts()]
    assert shown == pytest.approx(Faint().score([], card.locator("q").all_inner_texts()), abs=1e-7)
    card.locator("summary").click()
    edge = card.bounding_box()["x"] + card.bounding_box()["width"]
    boxes = [part.bounding_box() for part in card.locator("li > *").all()]
    assert card.locator("li .badge").all_inner_texts()[1:] == ["tie", "right"]
    assert max(box["x"] + box["width"] for box in boxes) < edge


def test_show_more_moves_the_focus_to_the_first_new_card(three, opened):
    page = opened(three)
    page.press("#foil-more", "Enter")
    assert page.locator("#foil-cards article:focus:nth-child(9)").count() == 1


def test_a_dark_screen_gets_a_dark_page_and_paper_a_white_one(audit, opened):
    page, colour = opened(audit), "getComputedStyle(document.body).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) == "rgb(26, 26, 26)"
    page.emulate_media(media="print", color_scheme="dark")
    assert page.evaluate(colour) == "rgb(255, 255, 255)"


@pytest.mark.parametrize("figure", ["overview", "scores"])
def test_a_legend_holds_long_names_whole(three, browser, figure):
    page = browser.new_page()
    page.goto((three.folder / "figures" / f"{figure}.svg").as_uri())
    texts, whole = page.locator("#legend_1 text"), page.locator("svg").bounding_box()
    assert all(name in "".join(texts.all_text_contents()) for name in LONG)
    for box in (text.bounding_box() for text in texts.all()):
        assert whole["x"] <= box["x"] < box["x"] + box["width"] <= whole["x"] + whole["width"]


def test_an_audit_says_which_model_leads_and_whether_that_is_real(three, capsys):
    leaders = (three.folder / "tables/leaders.md").read_text()
    assert leaders.count(f"| {LONG[2]} | yes | 100.0 ") == 3
    assert f"| {LONG[2]} | **100.0 [" in (three.folder / "tables/main.md").read_text()
    print_run(three)
    printed = capsys.readouterr().out
    assert f"{LONG[2]} is clearly ahead on every set." in " ".join(printed.split())
    assert printed.count("\n") <= 40


def test_text_shows_as_typed_in_the_page(audit, opened):
    page = opened(audit)
    assert page.locator("#table-summary th").nth(1).inner_text() == ODD
    assert page.locator("#foil-cards q").first.inner_text() == ODD
    assert ODD in page.inner_text(".who")


def test_text_shows_as_typed_in_the_figure_the_terminal_and_the_results(audit, capsys):
    assert ODD in ET.parse(audit.folder / "figures/scores.svg").getroot().itertext()
    print_run(audit, verbose=True)
    assert capsys.readouterr().out.count(ODD) > 3
    assert ODD in hubspoke.load(audit.folder).results["model"]
    assert f",{ODD}" not in (audit.folder / "results.csv").read_text()


def test_each_figure_and_table_is_a_file_in_both_forms_and_in_the_papers_order(study):
    page = (study.folder / "report.html").read_text()
    numbered = dict.fromkeys(re.findall(r"<h3>((?:Table|Figure) \d)", page))
    assert list(numbered) == ["Table 1", "Table 2", "Figure 3", "Figure 4", "Table 3"]
    for folder, suffixes, count in (
        ("figures", (".pdf", ".svg"), page.count('class="figure')),
        ("tables", (".md", ".tex"), page.count('id="table-')),
    ):
        for suffix in suffixes:
            assert len(list((study.folder / folder).glob(f"*{suffix}"))) == count
    assert {file.read_bytes()[:4] for file in study.folder.glob("figures/*.pdf")} == {b"%PDF"}
    methods = (study.folder / "methods.md").read_text()
    assert "at most 2 epochs" in methods
    assert "for 2 seeds" in methods


def test_the_papers_values_are_marked_by_what_differs(study, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    assert "its data and spokes differ" in (study.folder / "tables/table2.tex").read_text()
    copy = shutil.copytree(study.folder, tmp_path / "copy")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["spokes"]["vision"]["model"] = "resnet152.tv_in1k"
    manifest["spokes"]["language"]["model"] = "universal-sentence-encoder"
    official.write_json(copy / "manifest.json", manifest)
    assert "not comparable: its data differ" in write_report(copy).read_text()
