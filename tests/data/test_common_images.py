import pytest

from hubspoke.data.records import Box, RetrievalItem
from hubspoke.data.splits import check_no_leak
from hubspoke.data.tasks.common_images import match, take_candidates
from hubspoke.errors import InputError

BOXES = tuple(
    Box("p", i / 4, 0, (i + 1) / 4, 1, name) for i, name in enumerate(["cat", "dog", "cup"])
)


def about(target, text="", photo="p"):
    return RetrievalItem(photo, text, BOXES, target)


def question(text, answer="yes", photo="p"):
    return RetrievalItem(photo, text, (answer, "no"), 0)


@pytest.mark.parametrize("seed", range(5))
def test_the_four_steps_prefer_items_about_one_object(seed):
    tasks = {
        "vqa": [question("A hotdog?"), question("Who barks?", "dogs"), question("Is it day?")],
        "referit": [about(0, "cat"), about(1, "dog"), about(0, "kitty"), about(0, "lost", "q")],
        "guesswhat": [about(1)],
    }
    matched = match(tasks, seed=seed)
    assert [item.text for item in matched["vqa"] + matched["referit"]] == ["Who barks?", "dog"]


def test_every_task_is_filled_up_to_the_smallest_count():
    tasks = {
        "vqa": [question(str(i)) for i in range(5)],
        "referit": [about(0, "a"), about(0, "a"), about(1, "b")],
        "guesswhat": [about(2, str(i)) for i in range(4)],
    }
    matched = match(tasks, seed=0)
    assert [len(items) for items in matched.values()] == [3, 3, 3]
    assert sorted(item.text for item in matched["referit"]) == ["a", "a", "b"]


def test_no_common_photo_is_an_error_that_names_the_mend():
    with pytest.raises(InputError, match="common_images = false"):
        match({"vqa": [question("?", photo="q")], "referit": [about(0)]}, seed=0)


def test_referit_takes_guesswhats_candidates_and_keeps_its_target():
    nearly_dog, other = Box("p", 0.251, 0, 0.5, 1, "dog"), Box("p", 0, 0, 0.1, 0.1, "fly")
    referit = [RetrievalItem("p", "", (nearly_dog, other), answer) for answer in (0, 1)]
    found, added = take_candidates(referit, [about(0)])
    assert (found.candidates, found.target) == (BOXES, BOXES[1])
    assert (added.candidates, added.target) == ((*BOXES, other), other)


def test_a_test_photo_under_another_name_is_a_leak():
    digests = {"a.jpg": "same", "copy.jpg": "same", "b.jpg": "other"}
    check_no_leak(["a.jpg"], {"vqa": ["b.jpg"]}, digests)
    with pytest.raises(RuntimeError, match=r"copy\.jpg, are in vqa"):
        check_no_leak(["a.jpg"], {"vqa": ["b.jpg", "copy.jpg"]}, digests)
