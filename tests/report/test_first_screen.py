"""An audit's first screen in a real browser, where a reader is most easily misled."""

import re

import polars as pl
import pytest

import hubspoke
from benchmarks.loopback import serving
from hubspoke.cli.run_summary import print_run

import colour_quiz as quiz
import planted
from tiny_generative import save_generative
from tuned import Towers, numbered

pytestmark = pytest.mark.slow
PHONE = {"width": 360, "height": 740}
SECRET = "secret client"


def seen(image, text):
    """Above zero if the photo shows the text's animal."""
    animal = next(name for name in planted.ANIMALS if name in text)
    return image.tobytes()[planted.ANIMALS.index(animal)] - 120


class Seeing:
    def score(self, images, texts):
        return list(map(seen, images, texts))


class Doubting:
    """It ranks every question rightly, and says yes only to a few."""

    threshold = 110.5

    def score(self, images, texts):
        return list(map(seen, images, texts))


def questions(rows):
    return [
        {"image": row["image"], "question": f"Is there a {row[side].split()[1]}?", "label": label}
        for row in rows
        for side, label in (("caption", "yes"), ("foil", "no"))
    ]


def with_longer_foils(rows):
    """Three foils in four are the longer caption."""
    return [
        row | {side: f"{row[side]}, all day long"}
        for n, row in enumerate(rows)
        for side in ["foil" if n % 4 else "caption"]
    ]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world") / SECRET
    return folder, planted.animal_rows(folder, 100)


def audit(world, out, models, rows, **options):
    return hubspoke.audit(models, foils={"pets": rows}, images=world[0], out=out, **options)


def hidden_at_360(page):
    """The texts of the first screen and the evidence that reach past a phone's edge."""
    page.set_viewport_size(PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    return page.locator(":is(.profile, .evidence, .grid) :is(td, th), .story").evaluate_all(
        "all => all.filter(n => n.getBoundingClientRect().right > 360).map(n => n.innerText)"
    )


def test_a_blind_scorer_lacks_the_skill_and_is_shown_to_lose_to_a_rule(world, tmp_path, opened):
    page = opened(
        audit(world, tmp_path, {"blind": planted.Constant()}, with_longer_foils(world[1]))
    )
    assert page.inner_text(".story") == "It cannot spot the foils of pets."
    assert page.inner_text(".profile .grade") == "Lacks it"
    assert re.search(r"sees no photo scores 7[56]\.", page.inner_text(".profile tbody th"))
    assert re.search(
        r"baseline beats the model on pets: \w+ scores 7[56]% with no photo, and the model 50%",
        page.inner_text(".warnings"),
    )
    assert "Holm" in page.inner_text("body")
    assert not re.search(r"\bhubs?\b", page.text_content("body").partition("const examples")[0])


def test_the_picture_puts_each_score_in_its_band_on_a_desk_and_on_a_phone(world, tmp_path, opened):
    models = {"seeing": Seeing(), "a-lab/a-blind-model-with-a-very-long-name": planted.Constant()}
    run = audit(world, tmp_path, models, world[1], no_inside=True)
    assert not any("blind baseline beats" in warning for warning in run.warnings)
    page = opened(run)
    for size in ({"width": 1200, "height": 800}, PHONE):
        page.set_viewport_size(size)
        rows = page.locator(".profile tbody tr").all()
        for row, band, edge in zip(rows, (".has-it", ".chance"), (1, 0), strict=True):
            dot, mark = (row.locator(part).bounding_box() for part in (".dot", band))
            centre = dot["x"] + dot["width"] / 2
            assert centre == pytest.approx(mark["x"] + edge * mark["width"], abs=1)
            assert row.locator(".strip").bounding_box()["width"] > 100
    assert hidden_at_360(page) == []


def test_under_ten_photos_nothing_is_claimed_and_the_page_says_why(world, tmp_path, opened, capsys):
    rows = with_longer_foils(world[1][:12])
    run = audit(world, tmp_path, {"a": planted.Constant(), "b": planted.Constant()}, rows)
    page = opened(run)
    warnings = page.inner_text(".warnings")
    assert "Fewer than 10 unrelated photos give no interval" in warnings
    assert "A blind baseline beats every model on pets" in warnings
    assert set(page.locator(".profile .grade").all_inner_texts()) == {"Cannot tell"}
    first, second = page.locator(".profile .lost").all_inner_texts()
    assert ("at least 10 unrelated" in first, second) == (True, "As for a on pets.")
    assert "at least 10 unrelated" in page.locator(".remedies").first.inner_text()
    assert "at least 10 unrelated" in page.inner_text("#table-leaders")
    files = [run.folder / "report.html", run.folder / "methods.md", *run.folder.glob("tables/*")]
    assert [file.name for file in files if re.search("Holm|95% intervals", file.read_text())] == []
    print_run(run)
    assert "Fewer than 10 unrelated photos" in capsys.readouterr().out


def test_a_model_that_leans_to_no_is_told_so_and_its_mistakes_are_counted(world, tmp_path, opened):
    run = audit(world, tmp_path, {"m": Doubting()}, questions(world[1]), no_inside=True)
    page = opened(run)
    assert "It leans to the answer \u201cno\u201d on pets." in page.inner_text(".story")
    assert "on 100% of the others" in page.inner_text(".warnings")
    stored = pl.read_parquet(run.folder / "predictions.parquet")
    says_no = stored.filter(pl.col("condition").is_null(), pl.col("logit") > 0, model="m").height
    blindly_drawn = page.inner_text("#foil-count")
    page.select_option("#foil-outcome", "wrong")
    shown, total = map(int, re.findall(r"\d+", page.inner_text("#foil-count")))
    assert blindly_drawn.startswith("100 of its 400 items.")
    assert (total, 60 < shown < total) == (says_no - 200, True)
    for card in page.locator("#foil-cards article .alone").all_inner_texts():
        assert re.match(r"Is there a \w+\?\s+The answer is yes. The model says no: ", card)


def test_a_generative_model_is_named_by_its_checkpoint_without_its_folders(world, tmp_path, opened):
    save_generative("idefics3", world[0] / "step-900")
    model = f"tuned={world[0] / 'step-900'}"
    run = audit(world, tmp_path, model, questions(world[1][:24:2]), controls=10)
    page = opened(run)
    assert re.search(r"tuned step-900, weights \w{7}: a generative", page.inner_text(".who"))
    assert "tuned (step-900, weights " in page.inner_text("blockquote")
    assert SECRET not in page.content()
    assert "The model says" in page.locator("#foil-cards article").first.inner_text()
    open_rows = page.locator(".evidence tr", has=page.get_by_text("Cannot tell", exact=True))
    assert open_rows.count() > 1
    for evidence in open_rows.all_text_contents():
        assert re.search("settle|Short of", evidence), evidence
    assert hidden_at_360(page) == []


def test_questions_show_their_gain_each_answer_and_the_exact_prompt(opened, tmp_path):
    marked = "<b>What</b> colour?"
    sets = {
        "choice": [row | {"question": marked} for row in quiz.choices(12)],
        "open": quiz.open_questions(12),
    }
    with serving(quiz.seeing) as served:
        models = {"m": served.url, "scorer": quiz.Scorer()}
        page = opened(hubspoke.audit(models, foils=sets, out=tmp_path, no_inside=True))
    page.set_viewport_size({"width": 360, "height": 800})
    assert "the exact match of m is 100%, and 25% with no photo" in page.inner_text("body")
    card = page.locator("#foil-cards article").first
    card.get_by_text("The exact prompt").click()
    prompt = card.locator("details .asked").text_content()
    assert prompt.startswith(marked)
    assert prompt in [request.text for request in served.requests]
    page.select_option("#foil-set", "open")
    assert re.search(r'It says "\w+\."\. With no photo: "Red\."', card.inner_text())
    page.select_option("#foil-model", "scorer")
    assert not card.count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_series_leads_with_what_changed_and_shows_the_items_that_flipped(world, opened, tmp_path):
    rows = numbered(world[1])
    models = {f"step-{n}": Towers([*range(n, 80), 150, 151]) for n in (10, 60, 30)}
    run = audit(world, tmp_path, models, rows, twin=Towers(range(80)), no_inside=True)
    page = opened(run)
    first = " ".join(page.locator("body").inner_text().split())[:900]
    assert "step-60" in first
    assert "The best of 3 checkpoints, at +29.0" in first
    assert "It is better than twin on pets (+29)" in first
    assert "Each score against the step" in page.content()
    page.select_option("#foil-model", "step-60")
    for way, count, numbers in (("mended", 60, range(60)), ("broken", 2, (150, 151))):
        page.select_option("#foil-outcome", way)
        assert f"{count} {way} items" in page.locator("#foil-count").inner_text()
        shown = re.findall(r"[a-z] (\d+)\b", page.locator("#foil-cards").inner_text())
        assert shown
        assert set(map(int, shown)) <= set(numbers)
    assert not hidden_at_360(page)
