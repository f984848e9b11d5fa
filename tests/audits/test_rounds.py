"""Rounds stop on a set once every grade is settled, and ask for nothing twice."""

import itertools
import json
import zlib
from collections import Counter
from functools import partial

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scene_reader import Reader

import hubspoke
from hubspoke.audits import rounds
from hubspoke.models import user_object
from hubspoke.models.model import ModelInfo
from hubspoke.models.pair_scorer import PairScorer
from hubspoke.report.methods import audit_methods
from hubspoke.report.page import read_summary
from hubspoke.runs.snapshot import read_run
from hubspoke.scoring.cost import Forecast

import planted

pytestmark = pytest.mark.slow


def photo(number):
    return Image.new("RGB", (4, 4), (number % 256, number // 256, 0))


def groups(count):
    return [
        {
            "image_0": photo(n),
            "image_1": photo(n + 1),
            "caption_0": f"n{n}",
            "caption_1": f"n{n + 1}",
        }
        for n in range(0, 2 * count, 2)
    ]


def pairs(count, foil="n"):
    return [{"image": photo(n), "caption": f"n{n}", "foil": f"{foil}{n + 1}"} for n in range(count)]


class Sees:
    """Reads the number of this share of the photos, and is wrong on the others."""

    def __init__(self, share, log=None):
        self.share, self.asked, self.log = share, Counter(), [] if log is None else log

    def score(self, images, texts):
        numbers = [int(np.dot(image.getpixel((0, 0)), (1, 256, 0))) for image in images]
        self.asked.update(zip(numbers, texts, strict=True))
        self.log.append(self.share)
        return [self._score(*both) for both in zip(numbers, texts, strict=True)]

    def _score(self, number, text):
        sign = 1 if zlib.crc32(b"%d" % number) % 100 < 100 * self.share else -1
        return sign * (text == f"n{number}")


class LikesN:
    def score(self, images, texts):
        return [text.startswith("n") for text in texts]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with planted.no_report():
        yield


def audit(models, foils, **options):
    return hubspoke.audit(models, foils={"set": foils}, no_inside=True, **options)


def grades(run):
    found = run.verdicts.filter(question="skill")
    return dict(found.select("model", "answer").rows()), " ".join(found["evidence"])


def card(run):
    return read_run(run.folder).cards.sets[0]


def test_the_methods_say_which_sets_had_rounds_and_how_the_controls_were_made():
    methods = [
        audit_methods(read_summary(read_run(run.folder), {}).run)
        for run in (audit({"m": Sees(1)}, groups(40), until_settled=u) for u in (True, False))
    ]
    assert ["We scored set in rounds" in text for text in methods] == [True, False]
    assert all("with 2 other items for each one's projection" in text for text in methods)


def test_a_clear_skill_stops_at_the_first_look_and_the_account_says_why():
    run = audit({"m": (model := Sees(1))}, groups(200), until_settled=True)
    assert grades(run)[0] == {"m": "has it"}
    assert (card(run).items_scored, card(run).looks, card(run).stopped) == (25, 4, "settled")
    assert card(run).items_left_out == {"not needed, as every grade was settled": 175}
    assert model.asked.total() == 25 * 4
    # Wilson's bound for 25 of 25, at a quarter of the 5%.
    assert run.results.filter(analysis="skill")["low"][0] == pytest.approx(
        25 / (25 + 2.4977**2), 1e-4
    )


def test_a_users_set_is_scored_whole_unless_asked():
    whole = card(audit({"m": Sees(1)}, groups(50)))
    assert (whole.items_scored, whole.looks, whole.stopped) == (50, 1, None)


def test_models_share_their_items_in_any_order_and_are_seldom_loaded(monkeypatch):
    log = []
    monkeypatch.setattr(PairScorer, "close", lambda self: log.append("closed"))
    models = {"good": Sees(1, log), "middling": Sees(0.8, log)}
    run = audit(models, groups(200), until_settled=True)
    assert "cannot tell" not in grades(run)[0].values()
    assert 25 < card(run).items_scored < 200
    assert models["good"].asked == models["middling"].asked
    assert set(models["good"].asked.values()) == {1}
    assert [share for share, _ in itertools.groupby(log) if share != "closed"] == [1, 0.8, 1]
    turned = audit({"middling": Sees(0.8), "good": Sees(1)}, groups(200), until_settled=True)
    assert card(turned) == card(run)


def test_no_round_starts_that_would_end_after_the_budget(monkeypatch):
    model = Sees(0.62)
    monkeypatch.setattr(rounds.time, "monotonic", lambda: model.asked.total() * 0.6)
    run = audit({"m": model}, groups(200), budget=3)
    assert (card(run).items_scored, card(run).stopped) == (50, "budget")
    assert grades(run)[0] == {"m": "cannot tell"}
    assert grades(run)[1].endswith("would settle it: raise --budget")
    assert any("--budget ran out on set" in warning for warning in run.warnings)


def test_the_dry_run_gives_the_passes_of_the_shortest_run_and_of_the_longest(monkeypatch):
    options = {"foils": pairs(100), "until_settled": True}
    forecast = audit({"m": Sees(1)}, **options, dry_run=True).models["m"]
    assert "at least" in str(forecast)
    for may_stop, expected in ((True, forecast.least), (False, forecast)):
        monkeypatch.setattr(rounds, "_may_stop", lambda *_, answer=may_stop: answer)
        audit({"m": (model := Sees(1))}, **options)
        assert model.asked.total() == expected.passes["pairings"]
    assert forecast.passes["pairings"] < 100 * 7


def test_a_set_that_its_wording_solves_gives_no_grade_and_says_why():
    answers, evidence = grades(audit({"m": LikesN()}, pairs(60, foil="wrong ")))
    assert answers == {"m": "cannot tell"}
    assert "scores 100%. That leaves too few items that need the photo" in evidence


class Blind:
    def encode_images(self, images):
        return np.ones((len(images), 2))

    def encode_texts(self, texts):
        return np.array([[1, len(text)] for text in texts])


@pytest.mark.parametrize(
    ("options", "scored"),
    [
        ({}, 100),
        ({"no_inside": True, "limit": 40}, 25),
        ({"no_inside": True, "limit": 40, "no_rounds": True}, 40),
    ],
)
def test_a_short_drawn_skill_gets_100_groups_if_it_is_looked_into(options, scored):
    run = hubspoke.audit({"m": Blind()}, foils="drawn/count", **options)
    assert (card(run).name, card(run).items_scored) == ("drawn/count", scored)
    assert grades(run)[0] == {"m": "lacks it"}


class Unsure:
    """Reads 56% of the drawn photos, which leaves its grade open on 100 groups."""

    def __init__(self):
        self.reader, self.pairs = Reader(), 0

    def score(self, images, texts):
        self.pairs += len(texts)
        signs = [1 if zlib.crc32(image.tobytes()) % 100 < 56 else -1 for image in images]
        return np.multiply(self.reader.score(images, texts), signs)


def test_a_generative_model_goes_past_100_drawn_groups_only_if_asked(monkeypatch):
    options = {"foils": "drawn/colour", "no_inside": True}
    assert card(hubspoke.audit({"m": Unsure()}, **options)).items_scored == 200
    monkeypatch.setattr(user_object, "ModelInfo", partial(ModelInfo, answers_questions=True))
    most = hubspoke.audit({"m": Unsure()}, **options, dry_run=True).models["m"].passes["pairings"]
    run = hubspoke.audit({"m": (model := Unsure())}, **options)
    assert (card(run).items_scored, card(run).looks, model.pairs, most) == (100, 4, 400, 400)
    assert card(run).items_left_out == {"not reached without --until-settled": 100}
    assert grades(run)[1].endswith("would settle it: pass --until-settled to go on")
    assert card(hubspoke.audit({"m": Unsure()}, **options, until_settled=True)).items_scored == 200


def test_a_published_set_gets_its_skill_and_is_set_beside_the_drawn_one(tmp_path):
    rows = {}
    for n in range(40):
        photo(n).save(f"{n}.png")
        rows[n] = {"filename": f"{n}.png", "caption": f"n{n}", "negative_caption": f"n{n + 2}"}
    (tmp_path / "swap_att.json").write_text(json.dumps(rows))
    run = hubspoke.audit({"m": Sees(1)}, foils=["drawn/binding", "swap_att.json"], no_inside=True)
    drawn, real = read_run(run.folder).cards.sets
    assert (drawn.items_scored, real.items_scored, real.skill) == (25, 40, "binding")
    assert "swap attributes" in real.tests
    found = run.verdicts.filter(pl.col("question") == "skill")
    assert found["answer"].to_list() == ["lacks it", "has it"]
    assert any("disagree on binding" in warning for warning in run.warnings)


def test_only_flags_that_help_are_named():
    def advice(foils, **options):
        return " ".join(audit({"m": Sees(1)}, foils, dry_run=True, **options).models["m"].advice)

    assert advice(pairs(5)) == ""
    assert "--controls N, for controls on fewer than 60" in advice(pairs(60))
    assert "--until-settled" in advice(groups(60))
    assert "--controls" not in advice(groups(60))
    assert "--until-settled" not in advice(groups(60), until_settled=True)
    assert "shorten" not in Forecast({"photos": 1}, 0, 1000, []).with_advice("m")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "--budget is 0"),
        ({"budget": float("nan")}, "--budget is nan"),
        ({"no_rounds": True, "until_settled": True}, "Leave one out"),
        ({"foils": "drawn/color"}, "colour"),
        ({"foils": {"drawn": pairs(3)}}, "built-in sets are named"),
    ],
)
def test_a_slip_in_the_options_is_refused(options, message):
    with pytest.raises(hubspoke.InputError, match=message):
        hubspoke.audit(Sees(1), **options)
