"""Each metric of multiple choice and of short answers, beside a count by hand."""

import itertools

import numpy as np
import pytest

from hubspoke.measures.shapes import options
from hubspoke.measures.shapes.open_answers import OpenAnswers
from hubspoke.measures.shapes.questions import QuestionPairs
from hubspoke.measures.short_answers import matches


def asked(kind, picks, parts=None):
    """`picks` has each question's letter in each rotation, or = for a tie. A starts right."""
    rows = [
        (q, r, len(said), letter, letter != r, "ABCD="[letter] != pick and pick != "=")
        for q, said in enumerate(picks)
        for r, pick in enumerate(said)
        for letter in range(len(said))
    ]
    item, rotation, rotations, letter, foiled, logits = np.array(rows).T
    part = np.array(parts or [-1] * len(picks))[item]
    further = {"item": item, "part": part, "rotation": rotation, "rotations": rotations}
    shape = kind(foiled == 1, item, np.full(len(rows), -1), letter=letter, **further)
    return shape, {name: score.value for name, score in shape.scores(1.0 * logits[None]).items()}


def test_circular_accuracy_needs_every_rotation_and_a_tie_is_wrong():
    shape, scores = asked(options.MultipleChoice, ["ABCD", "ABCA", "BBC", "=B", "A="])
    assert (scores["choice_accuracy"], scores["circular_accuracy"]) == (3 / 5, 1 / 5)
    assert scores["ties"] == 1 / 5
    assert scores["pairwise_accuracy"] == (3 + 3 + 0.5 + 0.5 + 1) / 10
    chance = {
        "choice_accuracy": (2 / 4 + 1 / 3 + 1) / 5,
        "circular_accuracy": (2 / 256 + 1 / 27 + 0.5) / 5,
    }
    assert shape.official == pytest.approx(chance)
    first = shape.subset(shape.main_rows)
    assert "circular_accuracy" not in first.scores(np.zeros((1, len(first.item))))


def test_each_benchmarks_own_metric():
    right, wrong = "AB", "BB"
    picks = [right, right, right, wrong, right, wrong, wrong, wrong]
    assert asked(options.ChoicesByTask, picks, [0] * 6 + [1] * 2)[1][
        "macro_accuracy"
    ] == pytest.approx((4 / 6 + 0) / 2)
    by_source = asked(options.ChoicesBySource, picks, [0, 2, 2, 2, 5, 5, 5, 5])[1]
    assert by_source["macro_accuracy"] == pytest.approx(((1 + 2 / 3) / 2 + 1 / 4) / 2)
    shape, scores = asked(options.ChoicesInPairs, picks, [0, 0, 1, 1, 2, 2, 3, 3])
    assert (scores["pair_accuracy"], shape.official["pair_accuracy"]) == (
        1 / 4,
        pytest.approx(1 / 4),
    )
    shape, scores = asked(options.ChoiceGrid, [right] * 4 + [right, wrong] * 2, list(range(8)))
    expected = {"group_accuracy": 1 / 2, "question_accuracy": 3 / 4, "image_accuracy": 2 / 4}
    assert {name: scores[name] for name in expected} == expected
    assert shape.official["group_accuracy"] == pytest.approx(1 / 16)


def test_mmes_score_adds_both_accuracies_of_each_category():
    item, part = np.repeat(np.arange(3), 2), np.array([0, 0, 0, 0, 1, 1])
    shape = QuestionPairs(np.tile([False, True], 3), item, np.full(6, -1), item=item, part=part)
    scores = shape.scores(np.array([[-1.0, 1, -1, -1, -1, 0]]))
    assert scores["accuracy_plus"].value == 1 / 3
    assert scores["mme_score"].value == pytest.approx((3 / 4 + 1 / 2) + (1 / 2 + 0))


@pytest.mark.parametrize("count", [4, 10])
def test_vqas_accuracy_is_the_mean_with_each_answer_left_out(count):
    agreeing = np.arange(count + 1)
    shape = OpenAnswers(agreeing < 0, agreeing, agreeing * 0 - 1, references=agreeing * 0 + count)
    expected = [
        np.mean(
            [
                min(1, sum(k < n for k in kept) / 3)
                for kept in itertools.combinations(range(count), count - 1)
            ]
        )
        for n in agreeing
    ]
    assert shape.credit(-1.0 * agreeing[None])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "reference", "is_same"),
    [
        *(("Two.", "2", True), ("none", "0", True), ("The Dog!", "a dog", True)),
        *(("t-shirt", "t shirt", True), ("1,000", "1000", True), ("dont walk", "don't walk", True)),
        *(("red, white", "red white", True), ("2 oclock", "two o'clock", True), ("A", "a", True)),
        *(("1.5", "15", False), ("dogs", "dog", False), ("well", "we'll", False)),
        *(
            ("", "a", False),
            ("the", "a", False),
            ("It is a dog", "dog", False),
            ("3:00", "300", False),
        ),
    ],
)
def test_answers_are_normalised_as_in_vqa(answer, reference, is_same):
    assert matches(answer, [reference, "other", reference]) == 2 * is_same
