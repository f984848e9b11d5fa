from hubspoke.data.mirrored_items import mirrored_links
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.data.splits import cluster


def twins_of(*items):
    """Each item is a photo, its true caption and its foil. Either caption may be None."""
    captions = (
        [
            Caption(photo, text, foiled)
            for foiled, text in zip((False, True), texts, strict=True)
            if text
        ]
        for photo, *texts in items
    )
    digests = {photo: photo for photo, *_ in items}
    twins, warnings = mirrored_links([foil_set(paired(captions))], digests)
    return {"".join(sorted(twin)) for twin in twins}, warnings, cluster(digests, mirrored=twins)


def test_pairs_with_their_captions_the_other_way_round_are_twins():
    twins, _, clusters = twins_of(("a", "cat", "dog"), ("b", "hen", "owl"), ("c", "dog", "cat"))
    assert twins == {"ac"}
    assert clusters["a"] == clusters["c"] != clusters["b"]


def test_a_mirror_that_repeats_is_matched_in_order_and_makes_no_chain():
    left, right = ("left", "right"), ("right", "left")
    assert twins_of(("a", *left), ("b", *right), ("c", *left), ("d", *right))[0] == {"ab", "cd"}


def test_a_lone_caption_that_is_true_once_and_false_once_has_a_twin():
    items = ("a", "cat", None), ("b", None, "cat"), ("c", "dog", None), ("d", None, "owl")
    assert twins_of(*items)[0] == {"ab"}


def test_captions_from_a_template_that_mirror_by_chance_are_no_twins():
    assert not twins_of(("a", "cat", "dog"), ("b", "dog", "cat"), ("c", "cat", "owl"))[0]


def test_twins_that_chain_most_photos_together_are_given_up_with_a_warning():
    chain = [(f"{n}", f"x{n}", f"y{n}") for n in range(40)]
    chain += [(f"{n + 1}", f"y{n}", f"x{n}") for n in range(40)]
    twins, (warning,), _ = twins_of(*chain)
    assert not twins
    assert "link 41 photos" in warning
