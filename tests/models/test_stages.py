"""What is recorded during a generative model's passes is what a plain pass holds."""

import numpy as np
import pytest
import torch
from pairings import items_of
from PIL import Image

from hubspoke.data.derived.figures import SCENE_SIDE
from hubspoke.models.generative import kept_photos
from hubspoke.models.generative.anatomy import connectors_of, layers_of, tower_before
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import CAPTION, YES_NO_PROMPT, PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.queries.query import Query

from tiny_generative import plain_log_odds, save_generative

pytestmark = pytest.mark.slow
TEXTS = "a cat", "a dog by a wall"


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return save_generative("llava", tmp_path_factory.mktemp("llava"), layers=4)


@pytest.fixture
def pairings():
    pixels = np.random.default_rng(0).integers(0, 256, (3, 4, 4, 3), np.uint8)
    photos = [Image.fromarray(each).resize((SCENE_SIDE,) * 2) for each in pixels]
    return [(photo, text) for photo in photos for text in TEXTS]


def opened(llava, items):
    model = open_model(ModelSource("m", llava, False, PromptSettings()))
    model.check(items)
    return model


def test_the_stages_and_the_scores_that_come_with_them_are_a_plain_passes(llava, pairings):
    items, rows, network = items_of(pairings), np.arange(len(pairings)), llava[0]
    model = opened(llava, items)
    stages = model.compute(items, Query("", "stages", rows, rows))
    scores = model.compute(items, Query("", "score", rows, rows))["score"][0]

    seen = {}
    hooks = [
        layers_of(network)[-1].register_forward_hook(lambda _, __, out: seen.update(last=out)),
        connectors_of(network)[0].register_forward_hook(
            lambda _, given, out: seen.update(photo_tower=given[0], connector=out)
        ),
    ]
    for row, (photo, text) in enumerate(pairings):
        expected = plain_log_odds(*llava, photo, YES_NO_PROMPT.replace(CAPTION, text))
        assert scores[row] == pytest.approx(expected, abs=1e-4)
        np.testing.assert_allclose(
            stages["language_model"][row, -1], seen["last"][0, -1], atol=1e-4
        )
        for part in ("photo_tower", "connector"):
            side = int(seen[part].shape[1] ** 0.5)
            columns = seen[part].reshape(side, side, -1).transpose(0, 1)
            halves = torch.stack([half.mean((0, 1)) for half in columns.chunk(2)])
            np.testing.assert_allclose(stages[part][row], halves, atol=1e-4)
    for hook in hooks:
        hook.remove()


@pytest.mark.parametrize(("room", "runs"), [(2**30, 3), (0, 6)])
def test_a_photo_goes_through_the_tower_once_while_there_is_room(
    llava, pairings, monkeypatch, room, runs
):
    monkeypatch.setattr(kept_photos, "MOST_BYTES", room)
    items, network, passes = items_of(pairings), llava[0], []
    model = opened(llava, items)
    inside = next(tower_before(network, connectors_of(network)).children())
    with inside.register_forward_hook(lambda *_: passes.append(1)):
        model.compute(items, Query("", "score", np.array([0]), np.array([0])))
        trial = len(passes) - 1
        by_text = [np.arange(first, len(pairings), len(TEXTS)) for first in range(len(TEXTS))]
        scores = [model.compute(items, Query("", "score", r, r))["score"][0] for r in by_text]
    assert len(passes) - trial == runs
    for rows, found in zip(by_text, scores, strict=True):
        asked = [(pairings[r][0], YES_NO_PROMPT.replace(CAPTION, pairings[r][1])) for r in rows]
        np.testing.assert_allclose(found, [plain_log_odds(*llava, *a) for a in asked], atol=1e-4)
