import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubspoke.data.coco import Scene
from hubspoke.data.derived.foils import captions_from_boxes, possible_swaps
from hubspoke.data.derived.questions import derive_questions
from hubspoke.data.derived.references import derive_dialogues, derive_expressions
from hubspoke.data.records import Box
from hubspoke.data.tasks.matching import matching_items

FAMILIES = {
    **dict.fromkeys(["dog", "elephant", "sheep", "bear"], "animal"),
    **dict.fromkeys(["hot dog", "apple", "broccoli", "sandwich"], "food"),
    **dict.fromkeys(["teddy bear", "scissors", "knife"], "indoor"),
}


def scene(names, *captions):
    return Scene([Box("p", 0, 0, 1, 1, name) for name in names], captions=list(captions))


def foils(shown, families=FAMILIES):
    swaps = possible_swaps({"p": shown, "rest": scene(families)}, families, seed=0)
    return set(swaps["foil"])


@pytest.mark.parametrize(
    ("names", "caption", "expected"),
    [
        (["dog"], "A dog runs.", {"An elephant runs.", "A sheep runs.", "A bear runs."}),
        (["elephant", "bear"], "I see an elephant", {"I see a dog", "I see a sheep"}),
        (["dog", "bear"], "Dogs run", {"Elephants run", "Sheep run"}),
        (["sheep", "bear"], "two sheep", {"two dogs", "two elephants"}),
        (["sheep"], "the sheep", set()),
        (["hot dog", "dog"], "a hot dog", {"an apple", "a sandwich"}),
        (["teddy bear"], "two teddy bears", {"two knives", "two scissors"}),
        (["knife"], "a knife", {"a teddy bear"}),
        (["apple"], "a dog", set()),
        (["dog"], "a dogma", set()),
    ],
)
def test_a_foil_keeps_the_article_and_the_number_right(names, caption, expected):
    assert foils(scene(names, caption)) == expected


def test_the_foil_word_is_in_neither_the_photo_nor_its_captions():
    shown = scene(["dog"], "a dog", "Near a lamb and two bears")
    assert foils(shown) == {"an elephant"}
    shown.uncounted.add("elephant")
    assert foils(shown) == set()


def test_foils_need_neither_supercategories_nor_captions():
    shown = scene(["dog"])
    shown.captions = captions_from_boxes("p", shown, seed=0)
    (foil,) = foils(shown, {"dog": "", "apple": ""})
    assert foil == shown.captions[0].replace("a dog", "an apple")


@st.composite
def boxes(draw):
    rng = random.Random(draw(st.integers(0, 10**6)))
    corners = [(rng.random() / 2, rng.random() / 2) for _ in range(rng.randint(2, 8))]
    return tuple(
        Box(
            "p",
            x,
            y,
            x + rng.random() / 2,
            y + rng.random() / 2,
            rng.choice(["dog", "bear", "apple"]),
        )
        for x, y in corners
    )


@given(boxes())
def test_an_expression_is_true_of_its_target_alone(boxes):
    extremes = {
        "left": lambda box: -box.x,
        "right": lambda box: box.x,
        "top": lambda box: -box.y,
        "bottom": lambda box: box.y,
        "largest": lambda box: box.area,
        "smallest": lambda box: -box.area,
    }
    items = derive_expressions(boxes, random.Random(0))
    assert items
    for item in items:
        named = [box for box in boxes if box.category in item.text.split()]
        for word in set(item.text.split()) & set(extremes):
            named = [max(named, key=extremes[word])]
        assert named == [item.target]


@given(boxes())
def test_a_dialogue_leaves_its_target_alone(boxes):
    def truth(question, box):
        return {
            "in the left half": box.x < 0.5,
            "in the top half": box.y < 0.5,
            "near the left edge": box.x < 0.25,
            "near the right edge": box.x > 0.75,
            "near the top": box.y < 0.25,
            "near the bottom": box.y > 0.75,
            "large": box.area > 0.1,
            "tiny": box.area < 0.01,
        }.get(question, bool({box.category, FAMILIES[box.category]} & set(question.split())))

    items = derive_dialogues(boxes, FAMILIES, random.Random(0))
    assert items or len({box.category for box in boxes}) == 1
    for item in items:
        turns = re.findall(r"Is it (.*?)\? (Yes|No)", item.text)
        left = [box for box in boxes if all(truth(q, box) == (a == "Yes") for q, a in turns)]
        assert left == [item.target]


def test_derived_questions_have_true_answers_and_never_count_a_crowd():
    shown = Scene([Box("p", 0, 0, 0.2, 0.2, "dog"), Box("p", 0.1, 0, 0.2, 0.3, "dog")], {"sheep"})
    shown.boxes.append(Box("p", 0.5, 0, 1, 1, "sheep"))
    categories = ["apple", "dog", "sheep"]
    asked = [
        q for n in range(30) for q in derive_questions("p", shown, categories, random.Random(n))
    ]
    assert {(question.text, question.answer) for question in asked} == {
        ("Is there a dog?", "yes"),
        ("Is there a sheep?", "yes"),
        ("Is there an apple?", "no"),
        ("How many dogs are there?", "2"),
        ("What is the largest object?", "sheep"),
        ("What is furthest to the left?", "dog"),
        ("What is furthest to the right?", "sheep"),
    }


def test_no_wrong_caption_in_matching_is_one_of_the_photos_own():
    captions = [(str(i // 3), f"caption {i % 25}") for i in range(60)]
    items = matching_items(captions, seed=0)
    assert sorted((item.photo, item.text) for item in items) == sorted(captions)
    for item in items:
        true = {text for photo, text in captions if photo == item.photo}
        assert [text for text in item.candidates if text in true] == [item.text] == [item.target]
        assert len(item.candidates) == 18
