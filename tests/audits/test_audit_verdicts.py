"""What an audit must not conclude, and what it says when it cannot conclude."""

import re
import zlib

import numpy as np
import polars as pl
import pytest

import hubspoke
from hubspoke.cli.main import main
from hubspoke.report.page import write_report

import planted


class Seeing:
    """Right on the pairs of this share of the photos, and wrong on the others."""

    def __init__(self, share=1.0):
        self.share, self.passes = share, 0

    def score(self, images, texts):
        self.passes += len(texts)
        return [self._score(np.asarray(i).ravel(), t) for i, t in zip(images, texts, strict=True)]

    def _score(self, pixels, text):
        sign = 1 if zlib.crc32(pixels.tobytes()) % 1000 < 1000 * self.share else -1
        return sign * (planted.ANIMALS[pixels[:6].argmax()] in text.split())


class Longer:
    def score(self, images, texts):
        return list(map(len, texts))


@pytest.fixture(autouse=True)
def _no_report():
    with planted.no_report():
        yield


def drawn(run, name):
    """Draws a run's report, and returns the text of one of its files."""
    write_report(run.folder)
    return (run.folder / name).read_text()


class Additive(Longer):
    """Its scores move with the photo, but alike for every caption."""

    def score(self, images, texts):
        return np.add(super().score(images, texts), [np.mean(image) for image in images])


def audit(folder, rows, model, **options):
    pl.DataFrame(rows).write_csv(folder / "set.csv")
    places = {"foils": folder / "set.csv", "images": folder, "out": folder / "run"}
    return hubspoke.audit({"m": model}, **places, no_inside=True, **options)


def finding(run, question):
    return run.verdicts.filter(question=question).select("answer", "evidence").row(0)


def score(run, model, metric="pairwise_accuracy", condition=None):
    return planted.summaries(run.results).one(
        "foil", model=model, metric=metric, condition=condition
    )


@pytest.mark.slow
def test_a_rule_that_is_always_wrong_is_a_rival_when_reversed(tmp_path):
    rows = [r | {"caption": r["caption"] + " today"} for r in planted.animal_rows(tmp_path, 120)]
    answer, evidence = finding(audit(tmp_path, rows, Longer()), "benefits")
    assert (answer, evidence[:37]) == ("no", "Its scores do not move with the photo")
    run = audit(tmp_path, rows, Seeing(0.9))
    assert finding(run, "merges")[0] == "yes"
    assert finding(run, "benefits")[0] == "no, worse"
    assert finding(run, "benefits")[1].endswith("over shorter_caption, reversed")


@pytest.mark.slow
def test_a_blind_model_that_beats_every_rule_does_not_benefit_from_the_photo(tmp_path):
    class Wording:
        def score(self, images, texts):
            return [text.startswith("one") for text in texts]

    rows = [
        row | {"caption": "one" + row["caption"][1:], "foil": "the" + row["foil"][1:]}
        for row in planted.animal_rows(tmp_path, 220)
    ]
    run = audit(tmp_path, rows, Wording())
    assert [score(run, name).value for name in ("m", "shorter_caption", "surface_form")] == [
        1,
        0.5,
        0.5,
    ]
    assert finding(run, "benefits")[0] == "no"


@pytest.mark.slow
def test_a_scorer_that_ignores_the_photo_gets_a_plain_no_on_few_lone_captions(tmp_path):
    class Tenths:
        def score(self, images, texts):
            return [len(text) / 10 for text in texts]

    rows = [
        {"image": row["image"], "caption": row[side], "label": side == "caption"}
        for number, row in enumerate(planted.animal_rows(tmp_path, 14))
        for side in [("caption", "foil")[number % 3 % 2]]
    ]
    run = audit(tmp_path, rows, Tenths())
    assert [finding(run, question)[0] for question in ("relies", "benefits", "merges")] == [
        "no"
    ] * 3
    assert score(run, "m", "auroc", "additive").value == score(run, "m", "auroc").value


def test_a_model_that_beats_only_its_projection_is_not_said_to_merge(tmp_path):
    class Spiky:
        """Goes by a cue in the text, but for huge scores on a few pairings at random."""

        def score(self, images, texts):
            pairs = zip(images, texts, strict=True)
            draws = [zlib.crc32(image.tobytes() + text.encode()) % 1000 for image, text in pairs]
            spikes = [(draw < 200) * (-1) ** draw * (9 + draw) for draw in draws]
            return np.add([text.endswith("!") for text in texts], spikes)

    rows = planted.animal_rows(tmp_path, 300)
    rows = [row | {"caption": f"{n} a!", "foil": f"{n} a"} for n, row in enumerate(rows)]
    run = audit(tmp_path, rows, Spiky(), controls=600)
    gain = run.results.filter(analysis="difference", condition="additive")
    assert gain["low"].item() > 0
    for question in ("relies", "merges"):
        answer, evidence = finding(run, question)
        assert (answer, "over shuffled photos" in evidence) == ("cannot tell", True)


def test_a_fitted_rule_with_nothing_to_find_is_at_chance_on_average(tmp_path):
    rows, rng = planted.animal_rows(tmp_path, 50), np.random.default_rng(0)
    (tmp_path / "sets").mkdir()
    for number in range(60):
        labelled = [
            {"image": r["image"], "caption": f"n{i}{rng.choice(['', '.', '!'])}", "label": label}
            for i, (r, label) in enumerate(zip(rows, rng.integers(2, size=100), strict=True))
        ]
        pl.DataFrame(labelled).write_csv(tmp_path / f"sets/{number}.csv")
    places = {"foils": tmp_path / "sets", "images": tmp_path, "out": tmp_path / "run"}
    results = hubspoke.audit(planted.Constant(), **places, controls=10, no_inside=True).results
    aurocs = results.filter(analysis="foil", model="surface_form", metric="auroc")["value"]
    assert aurocs.std() > 0.03
    assert aurocs.mean() == pytest.approx(0.5, abs=0.02)


def mirrored(folder):
    rows = planted.animal_rows(folder, 48)[::2]
    forms = np.random.default_rng(0).choice(["", ".", " !", ", ok"], 48)
    texts = [f"scene {number}{form}" for number, form in enumerate(forms)]
    return [row | {"caption": texts[n], "foil": texts[n ^ 1]} for n, row in enumerate(rows)]


def test_mirrored_items_share_a_fold_and_count_as_one_cluster(tmp_path):
    rows = mirrored(tmp_path)
    assert score(audit(tmp_path, rows, Longer()), "surface_form").value == 0.5
    assert score(audit(tmp_path, rows[:18], Longer()), "m").low is None


def test_augmented_copies_of_a_photo_count_as_one_cluster(tmp_path):
    rows = planted.animal_rows(tmp_path, 18)[::2]
    for number, row in enumerate(rows):
        name = f"p{number // 2}_png.rf.{number:x}.png"
        (tmp_path / "photos" / row["image"]).rename(tmp_path / "photos" / name)
        row["image"] = name
    run = audit(tmp_path, rows, Seeing())
    assert score(run, "m").low is None
    assert "Short of photos: an interval needs at least 10" in finding(run, "merges")[1]


@pytest.mark.slow
def test_a_budget_that_is_too_small_is_named_with_one_that_does(tmp_path):
    rows, model = planted.animal_rows(tmp_path, 400), Seeing(0.72)
    run = audit(tmp_path, rows, model, controls=30)
    assert score(run, "m", condition="additive").n == 30
    assert "at most 30 items of each set" in drawn(run, "methods.md")
    answer, evidence = finding(run, "merges")
    assert answer == "cannot tell"
    assert re.search(r"Short of control items: about --controls \d+ would settle it$", evidence)
    assert finding(audit(tmp_path, rows, model), "merges")[0] == "yes"


def test_a_budget_past_the_sets_size_controls_every_pair(tmp_path):
    run = audit(tmp_path, planted.animal_rows(tmp_path, 30), Additive(), controls=1000)
    assert score(run, "m", condition="additive").n == 60
    answer, evidence = finding(run, "merges")
    assert answer == "cannot tell"
    # With no pair that differs, the interval reaches z^2 / (photos + z^2), which is 0.02 at 189.
    assert 189 <= int(re.search(r"Short of photos: about (\d+) test photos", evidence)[1]) <= 220


def test_a_budget_that_could_give_no_interval_is_refused_at_once(capsys):
    assert main(["audit", "m", "--foils", "a", "--images", "b", "--controls", "3"]) == 2
    assert "--controls is 3" in capsys.readouterr().err


@pytest.mark.slow
def test_a_wider_margin_settles_what_the_default_leaves_open(tmp_path):
    rows = planted.animal_rows(tmp_path, 60)
    assert finding(audit(tmp_path, rows, Additive()), "merges")[0] == "cannot tell"
    run = audit(tmp_path, rows, Additive(), margin=0.1)
    assert finding(run, "merges")[0] == "no"
    assert "within 10 points of zero" in drawn(run, "methods.md")


@pytest.mark.parametrize("margin", ["2", "0", "nan"])
def test_a_margin_that_is_no_fraction_is_refused_at_once(capsys, margin):
    assert main(["audit", "m", "--foils", "a", "--images", "b", "--margin", margin]) == 2
    assert "write two points as 0.02" in capsys.readouterr().err


def test_an_audit_gives_the_score_for_each_group_and_each_foiled_word(tmp_path):
    rows = planted.animal_rows(tmp_path, 40)
    for row in rows:
        row["group"] = "long" if "cat" in row["foil"] else "short"
        row["foil" if "cat" in row["foil"] else "caption"] += " "
    run = audit(tmp_path, rows, Longer())
    groups, words = (
        dict(run.results.filter(analysis=name, model="m").select("condition", "value").rows())
        for name in ("foil_by_group", "foil_by_word")
    )
    assert groups == {"long": 0, "short": 1}
    assert words == {word: float(word != "cat") for word in planted.ANIMALS}
    assert "| set | long |" in drawn(run, "tables/by_group.md")


@pytest.mark.slow
@pytest.mark.parametrize("groups", [20, 4])
def test_groups_are_the_unit_of_an_interval_if_there_are_enough(tmp_path, groups):
    rows = planted.animal_rows(tmp_path, 200)[::2]
    for number, row in enumerate(rows):
        row["foil" if number % 2 else "caption"] += f" {number}"
    alone = score(audit(tmp_path, rows, Longer()), "m")
    run = audit(tmp_path, [row | {"group": n % groups} for n, row in enumerate(rows)], Longer())
    widening = (score(run, "m").high - score(run, "m").low) / (alone.high - alone.low)
    assert widening == pytest.approx(10**0.5 if groups == 20 else 1, rel=0.1)
    assert any("fewer than 20" in warning for warning in run.warnings) == (groups == 4)
