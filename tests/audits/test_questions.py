"""Audits on multiple choice and on open questions, with planted models."""

import polars as pl
import pytest

import hubspoke
from benchmarks.loopback import serving
from hubspoke.data.asking import BY_LETTER, IN_BRIEF

import colour_quiz as quiz
import planted
from colour_quiz import answer, value


@pytest.fixture
def audit(tmp_path, cold_cache):
    def run(models, foils, **options):
        with planted.no_report():
            options = {"no_inside": True, "out": tmp_path / "run"} | options
            return hubspoke.audit(models, foils=foils, **options)

    return run


@pytest.mark.parametrize("has_logprobs", [True, False])
def test_always_saying_a_gets_the_share_of_a_and_no_circular_accuracy(audit, has_logprobs):
    with serving(quiz.always_a, has_logprobs=has_logprobs) as served:
        run = audit({"m": served.url}, quiz.choices(32))
    assert value(run, "choice_accuracy") == 0.5
    assert value(run, "circular_accuracy") == 0
    assert value(run, "choice_accuracy", "no_photo", "difference") == 0
    assert (value(run, "picked", "A", "letters"), value(run, "picked", "B", "letters")) == (1, 0)
    assert value(run, "is_right_answer", "A", "letters") == 0.25
    assert any("likes the letter A" in warning for warning in run.warnings)
    assert any("may not look at photos" in warning for warning in run.warnings)
    assert answer(run, "relies")[0] == answer(run, "benefits")[0] == "no"
    assert answer(run, "skill")[0] != "has it"


def test_a_model_that_sees_gains_from_the_photo_and_its_blind_solutions_are_listed(audit):
    rows = [
        row | {"category": "warm" if n % 4 == 0 else "cold"}
        for n, row in enumerate(quiz.choices(40))
    ]
    with serving(quiz.seeing, lead_in=(" Answer", ":", " **")) as served:
        run = audit({"m": served.url}, rows)
    assert value(run, "yes_or_no", analysis="answering") > 0.9
    for metric in ("choice_accuracy", "circular_accuracy"):
        assert (value(run, metric), value(run, metric, "no_photo")) == (1, 0.25)
        assert value(run, metric, "no_photo", "difference") == 0.75
        assert value(run, metric, "warm", "foil_by_group") == 1
    solved = pl.read_csv(run.folder / "solved_blind.csv")
    assert solved["id"].to_list() == list(range(1, 41, 4))
    assert set(solved["right_answer"]) == set(solved["answer_with_no_photo"]) == {"red"}
    assert [answer(run, question)[0] for question in ("skill", "merges", "benefits")] == [
        *("has it", "yes", "yes")
    ]
    assert not any("likes the letter" in w or "may not look" in w for w in run.warnings)
    asked = f"What colour is photo 0?\nA. green\nB. blue\nC. white\nD. red\n{BY_LETTER}"
    assert sorted(len(r.urls) for r in served.requests if r.text == asked) == [0, 1]
    stored = pl.read_parquet(run.folder / "predictions.parquet").filter(model="m", item=0)
    assert stored.filter(pl.col("condition").is_null(), foiled=False)["letter"].to_list() == [
        *"ADCB"
    ]


def test_a_scorer_gets_each_option_once_as_a_text_after_its_question(audit):
    class Counting(quiz.Scorer):
        texts = ()

        def score(self, images, texts):
            self.texts += tuple(texts)
            return super().score(images, texts)

    run = audit({"m": (scorer := Counting())}, quiz.choices(2))
    assert sorted(scorer.texts) == sorted(
        f"What colour is photo {n}? {name}" for n in (0, 1) for name in quiz.NAMES
    )
    assert value(run, "choice_accuracy") == value(run, "circular_accuracy") == 1


def test_written_answers_are_matched_controlled_and_kept(audit):
    rows = quiz.open_questions(40)
    for n, row in enumerate(rows):  # A tenth of the answers are right, or two tenths, and so on.
        row["answer"] = [row["answer"]] * (n % 5) + ["dark"] * (10 - n % 5)
    with serving(quiz.seeing) as served:
        run = audit({"m": served.url}, rows)
    assert value(run, "exact_match") == 0.8
    assert value(run, "vqa_accuracy") == pytest.approx((0 + 0.3 + 0.6 + 0.9 + 1) / 5)
    assert value(run, "exact_match", "no_photo") == 0.2
    assert value(run, "exact_match", "shuffled_image") < 0.5
    assert value(run, "exact_match", model="common_answer") == 1
    assert (answer(run, "relies")[0], answer(run, "benefits")[0]) == ("yes", "no, worse")
    assert answer(run, "merges")[0] == "not measured"
    assert any("the commonest answer" in warning for warning in run.warnings)
    kept = pl.read_csv(run.folder / "answers.csv")
    assert kept["answer"][:4].to_list() == ["Red.", "Green.", "Blue.", "White."]
    assert served.requests[-1].text == f"What colour is it?\n{IN_BRIEF}"
    assert {(r.body["temperature"], r.body["max_tokens"]) for r in served.requests} == {(0, 16)}


def test_two_models_are_compared_on_their_answers(audit):
    sets = [quiz.open_questions(20), quiz.open_questions(24), quiz.choices(20)]
    with serving(quiz.seeing) as first, serving(quiz.always_a) as second:
        run = audit({"m": first.url, "other": second.url}, dict(zip("abc", sets, strict=True)))
    assert value(run, "exact_match", None, "difference", versus="other", dataset="a") == 1
    assert value(run, "choice_accuracy", None, "difference", versus="other") == pytest.approx(0.4)


def with_several_photos():
    """The question is on the last photo."""
    rows = quiz.choices(24)
    return [
        row | {"image": [quiz.photo(99 - n), row["image"]]} for n, row in enumerate(rows[:12])
    ] + rows[12:]


def test_each_model_is_asked_the_sets_that_it_takes(audit):
    sets = {
        "choice": with_several_photos(),
        "open": quiz.open_questions(12),
        "pairs": quiz.pairs(12),
    }
    with serving(quiz.seeing) as served:
        run = audit({"scorer": quiz.Scorer(), "m": served.url}, sets, no_inside=False)
    assert value(run, "circular_accuracy", dataset="choice/several_photos") == 1
    assert value(run, "exact_match") == 1
    for model in ("m", "scorer"):
        assert value(run, "choice_accuracy", model=model, dataset="choice") == 1
        assert value(run, "pairwise_accuracy", model=model, dataset="pairs") == 1
    for dataset, cause in (("open", "writes no answer"), ("choice/several_photos", "one photo")):
        verdict, evidence = answer(run, "benefits", "scorer", dataset=dataset)
        assert verdict == "not measured"
        assert cause in evidence
    hubspoke.report.page.write_report(run.folder)


def test_what_no_model_takes_is_counted_or_refused(audit):
    run = audit(
        {"m": quiz.Scorer()}, {"choice": with_several_photos(), "open": quiz.open_questions(4)}
    )
    assert (
        "12 items of choice were left out, with several photos, which no model here takes."
        in run.warnings
    )
    assert any(warning.startswith("open was left out") for warning in run.warnings)
    with pytest.raises(hubspoke.InputError, match="m cannot be audited on foils: it scores texts"):
        audit({"m": quiz.Scorer()}, quiz.open_questions(4))


def test_rounds_stop_on_multiple_choice_and_leave_open_questions_whole(audit):
    sets = {"choice": quiz.choices(80), "open": quiz.open_questions(40)}
    with serving(quiz.seeing) as served:
        run = audit({"m": served.url, "scorer": quiz.Scorer()}, sets, until_settled=True)
    sizes = run.results.filter(analysis="datasets", metric="items")
    assert sizes["value"].to_list()[0] < 80
    assert sizes["value"].to_list()[1] == 40
