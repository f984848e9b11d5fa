"""The first screen's sentences and table of scores, from planted rows and verdicts."""

import pytest

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.report.score_table import ScoreTable, paper_table
from hubspoke.report.summary import Summary
from hubspoke.runs.cards import Cards, ModelCard, SetCard
from hubspoke.runs.results import Row, as_frame
from hubspoke.runs.verdicts import Finding, Verdict

import planted

METRIC = "pairwise_accuracy"


def score_table(scores, gains=()):
    models = [ModelCard(name=name, role="ready_made") for name in "abc"]
    models.append(ModelCard(name="blind_words", role="blind_rule", is_rival=True))
    sets = [SetCard(name=n, role="judged", metric=METRIC, chance=0.5, photos=99) for n in "xy"]
    label = Row("foil", dataset="x", metric=METRIC)
    rows = [label._replace(model=model, value=value) for model, value in scores.items()]
    rows += [
        label._replace(analysis="difference", model=a, versus=b, value=v, low=v - 0.1, high=v + 0.1)
        for a, b, v in gains
    ]
    cards, manifest = Cards(models=models, sets=sets), {"job": "audit", "margin": 0.02}
    return ScoreTable(RunResults(planted.summaries(as_frame(rows)), cards, manifest, {}))


@pytest.mark.parametrize(
    ("over_a", "answer", "cells"),
    [(0.2, "yes", ["60.0", "80.0", "50.0"]), (0.05, "cannot tell", None)],
)
def test_a_lead_is_real_only_if_it_holds_over_every_other_model(over_a, answer, cells):
    scores = {"a": 0.6, "b": 0.8, "c": 0.5, "blind_words": 0.1}
    found = score_table(scores, [("a", "b", -over_a), ("b", "c", 0.3), ("a", "c", 0.1)])
    (lead,) = found.leads
    assert (lead.best.model, lead.answer, lead.gains[0].value) == ("b", answer, over_a)
    column = [row[1] for row in paper_table(found).rows[:3]]
    assert [cell.value for cell in column] == (cells or ["60.0†", "80.0", "50.0"])
    assert [cell.is_best for cell in column] == [False, True, False]
    assert found.best_blind(lead.column).value == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("answers", "sentence"),
    [
        ("yes,yes yes,yes yes,yes", "All 3 models merge photo and text on every set."),
        (
            "yes,no yes,yes open,open",
            "a merges photo and text on x, and so does b on every set. "
            "The evidence is too weak to tell for c.",
        ),
        ("open,open open,open open,open", "The evidence is too weak to tell."),
        (
            "no,open no,open yes,yes",
            "c merges photo and text on every set. a and b do no better than a score for "
            "the photo plus one for the text on x.",
        ),
    ],
)
def test_a_sentence_says_for_whom_and_where_an_answer_holds(answers, sentence):
    findings = [
        Finding(model=model, dataset=name, answer=said.replace("open", "cannot tell"), evidence="")
        for model, of_model in zip("abc", answers.split(), strict=True)
        for name, said in zip("xy", of_model.split(","), strict=True)
    ]
    verdict = Verdict(name="", question="", summary=[], rule="", findings=findings)
    summary = Summary(score_table({}), dict.fromkeys(("merges", "transfers", "modality"), verdict))
    assert summary.sentences["Does it merge photo and text?"] == sentence
