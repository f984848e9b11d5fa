"""The profile's sentences, terminal and notebook, from planted rows and verdicts."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from hubspoke.cli.run_summary import print_run
from hubspoke.report.page import read_summary
from hubspoke.runs.cards import Cards, LayerSettings, ModelCard, SetCard
from hubspoke.runs.notebook import summary_html
from hubspoke.runs.profile import read_profile
from hubspoke.runs.profile_sentences import profile_sentences
from hubspoke.runs.results import Row, as_frame
from hubspoke.runs.snapshot import Snapshot
from hubspoke.runs.verdicts import Finding, Verdict

ANY_RUN = Path(__file__).parents[1] / "formats/2/audit"
"""Only its manifest file must exist. Nothing is read from it."""
METRIC = "pairwise_accuracy"
SCORES = {"has it": 0.95, "partly": 0.72, "lacks it": 0.5, "cannot tell": 0.6}
ADVICE = "Freeze both towers, and train a new join on pairs that differ in this skill alone."
OPEN = "It is 60.0 [55.0, 65.0]%. About 400 items would settle it: raise --limit"
SIGLIP = {
    "drawn/object": "has it",
    "drawn/binding": "lacks it, join",
    "drawn/position": "lacks it, join",
    "drawn/count": "partly, photo tower",
    "drawn/size": "cannot tell",
}


def stored(models, conflict="text", modality="text", identity=(), warnings=()):
    """A run in which each model has, for each set, "GRADE" or "GRADE, PLACE"."""
    towers = LayerSettings(offers="towers", controls=200, is_costly=False)
    cards = [ModelCard(name=name, role="ready_made", looking=towers) for name in models]
    sets = []
    for name in next(iter(models.values())):
        family, _, skill = name.rpartition("/")
        facts = {"family": family, "skill": skill if family else None, "tests": f"Tests {skill}."}
        sets.append(SetCard(name=name, role="judged", metric=METRIC, chance=0.5, photos=9, **facts))
    rows, findings = [], {name: [] for name in ("skill", "lost_in", "merges", "transfers")}
    for model, answers in models.items():
        for name, answer in answers.items():
            grade, _, place = answer.partition(", ")
            value, labels = SCORES[grade], {"model": model, "dataset": name}
            ends = {"value": value, "low": value - 0.05, "high": value + 0.05}
            rows += [Row(kind, **labels, metric=METRIC, **ends) for kind in ("skill", "foil")]
            findings["skill"].append(Finding(**labels, answer=grade, evidence=OPEN))
            if place:
                lost = Finding(**labels, answer=place, evidence="", advice=ADVICE)
                findings["lost_in"].append(lost)
            findings["merges"].append(Finding(**labels, answer="yes", evidence=""))
            findings["transfers"].append(Finding(**labels, answer="cannot tell", evidence=OPEN))
    for name, answer in (("modality", modality), ("conflict", conflict)):
        findings[name] = [
            Finding(model=m, dataset=None, answer=answer, evidence="") for m in models
        ]
    verdicts = [
        Verdict(name=name, question=name, summary=[], rule="", findings=found)
        for name, found in findings.items()
    ]
    manifest = {"job": "audit", "format": 2, "margin": 0.02, "warnings": list(warnings)}
    manifest["models"] = {name: {"model": name, **dict(identity)} for name in models}
    manifest["cards"] = Cards(models=cards, sets=sets).model_dump()
    return Snapshot(ANY_RUN, manifest, as_frame(rows), verdicts, {})


def story(answers, **options):
    return profile_sentences(read_profile(stored({"m": answers}, **options)), "m")


def printed(run, capsys):
    print_run(SimpleNamespace(_stored=run, folder=Path("run")))
    return capsys.readouterr().out


def test_the_sentences_go_from_what_it_can_do_to_what_it_believes():
    assert story(SIGLIP) == [
        "It can name objects.",
        "It can only partly count: a linear read-out does not find the answer in its photo tower.",
        "It cannot bind a colour to a shape or tell where things are, though both its towers know "
        "the answer: the join loses it.",
        "These items do not settle whether it can compare sizes.",
        "It believes a word written on the photo over the photo.",
    ]


@pytest.mark.parametrize(
    ("answers", "sentence"),
    [
        (
            {"real/count": "has it", "drawn/count": "lacks it, join"},
            "The sets disagree on whether it can count: it can on real/count; it cannot on drawn "
            "scenes.",
        ),
        ({"real/count": "cannot tell", "drawn/count": "has it"}, "It can count (on drawn scenes)."),
        ({"a/count": "lacks it, join", "b/count": "lacks it, text tower"}, "It cannot count."),
        ({"a/count": "lacks it, join", "b/count": "lacks it, cannot tell"}, "It cannot count."),
        ({"mine": "has it", "yours": "has it"}, "It can spot the foils of mine and yours."),
    ],
)
def test_a_sentence_claims_no_more_than_its_sets_show(answers, sentence):
    assert story(answers, conflict="cannot tell") == [sentence]


def test_a_long_piece_of_advice_is_given_once_and_an_open_grade_says_what_would_settle_it():
    profile = read_profile(stored({"m": SIGLIP}))
    assert list(map(profile.advice, profile.grades_of("m"))) == [
        "",
        ADVICE,
        "As for drawn/binding.",
        "As for drawn/binding.",
        "About 400 items would settle it; raise --limit.",
    ]


@pytest.mark.parametrize(
    ("modality", "cell", "said"),
    [
        ("text", "believes the text", "It believes a word written on the photo over the photo."),
        ("neither", "neither", "It has two towers, of which neither shapes the other."),
    ],
)
def test_a_dual_encoders_modality_is_put_as_a_belief_unless_an_old_run_has_none(
    modality, cell, said
):
    summary = read_summary(stored({"m": SIGLIP}, modality=modality), {})
    assert summary.lines[0].cells[2] == [(cell, "")]
    assert summary.sentences["Which modality shapes it?"] == said


def test_the_terminal_and_a_notebook_lead_with_the_profile(capsys):
    run = stored({"<m>": SIGLIP}, identity={"model": "step-900", "weights": "abcdef0123"})
    text, html = " ".join(printed(run, capsys).split()), summary_html(run)
    assert text.startswith("<m> (step-900, weights abcdef0): It can name objects.")
    assert "drawn/binding lacks it 50 [45, 55] join" in text
    assert "Cannot tell whether it transfers on" in text
    assert html.index("&lt;m&gt;</b>: It can name objects.") < html.index("<table>")
    for shown in (text, html):
        assert (shown.count(ADVICE), shown.count("Tests binding.")) == (1, 1)


@pytest.mark.parametrize("models", [1, 3, 12])
def test_the_terminal_keeps_to_40_lines_and_a_warning(capsys, models):
    answers = SIGLIP | {f"set{n}/count": "partly, join" for n in range(12)}
    run = stored({f"model {n}": answers for n in range(models)}, warnings=["Mind this. " * 20] * 9)
    text = printed(run, capsys)
    assert text.count("\n") <= 40
    for part in ("model 0: It can name", "has it", "Does what it learned transfer?", "Warning:"):
        assert part in text


@pytest.mark.parametrize(
    ("evidence", "remedy"),
    [
        (
            "+7.0 [-3.2, +17.2] over chance. Short of photos: about 1,200 test photos would settle "
            "it. A yes must also settle its +1.5",
            "about 1,200 test photos would settle it",
        ),
        (
            "+7.0 over chance. Short of photos: an interval needs at least 10 unrelated ones",
            "short of photos; an interval needs at least 10 unrelated ones",
        ),
        ("+0.1 over chance. But 3 foils are cut. Shorten them", "3 foils are cut. Shorten them"),
        ("+7.0 [-3.2, +17.2] over chance", ""),
    ],
)
def test_a_remedy_is_the_part_of_the_evidence_that_says_what_to_do(evidence, remedy):
    assert Finding(model="m", answer="cannot tell", evidence=evidence).remedy == remedy
    assert Finding(model="m", answer="yes", evidence=evidence).remedy == ""
