import numpy as np

from hubspoke.measures.shapes.grid import CELLS, Grid


def match_score(scores):
    """Of (groups, photo, caption) scores."""
    rows = np.arange(4 * len(scores))
    shape = Grid(rows % 2 == 1, rows // 4, rows // 2, item=rows // 4, part=rows * 0 - 1)
    logits = -np.stack([scores[:, photo, caption] for photo, caption in CELLS], axis=1)
    return shape.scores(logits.reshape(1, -1).astype(float))["match_score"].value


def test_the_match_score_is_that_of_a_plain_loop_with_a_tie_as_half():
    scores = np.random.default_rng(0).integers(-2, 3, (200, 2, 2))
    leads = [s[0, 0] + s[1, 1] - s[0, 1] - s[1, 0] for s in scores]
    assert match_score(scores) == np.mean([(np.sign(lead) + 1) / 2 for lead in leads])


def test_a_liking_for_one_photo_or_caption_cancels_and_rounding_is_a_tie():
    rng = np.random.default_rng(0)
    likings = np.float32(rng.normal(size=(201, 2, 1)) + rng.normal(size=(201, 1, 2)))
    assert match_score(likings) == 0.5
    assert match_score(likings + 0.001 * np.eye(2)) == 1
    assert match_score(1e9 + likings.astype(float) - 0.1 * np.eye(2)) == 0
