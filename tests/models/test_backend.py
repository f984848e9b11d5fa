"""A generative model runs on any back end, which need have neither weights nor layers."""

import re

import numpy as np
import pytest
from pairings import IMAGES, items_of

from hubspoke.cache.store import FeatureStore
from hubspoke.models.generative.backend import PromptFormat, Reading, Turn
from hubspoke.models.generative.model import Generative
from hubspoke.models.generative.prompts import PromptBuilder
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.queries.query import Query

CHAT = PromptFormat(True, "Describe it. {caption}", re.compile("<image>"))


class CountsLetters:
    """Its score is the length of the request, and its probability the photo's width in percent."""

    def __init__(self):
        self.identity, self.format, self.calls = {"model": "letters"}, CHAT, []

    def probe(self, sample):
        self.calls.append("probe")

    def read(self, photo, turns):
        self.calls.append(len(turns))
        return [Reading(len(turn.asked), photo.open().width / 100) for turn in turns]


@pytest.mark.parametrize(
    ("has_template", "scoring", "expected"),
    [
        (True, None, Turn('Does this photo show " a cat"? Answer yes or no.')),
        (True, "likelihood", Turn("Describe it.", "a cat")),
        (False, None, Turn("Describe it.", "a cat")),
    ],
)
def test_a_caption_is_put_into_the_prompt_and_a_question_is_not(has_template, scoring, expected):
    builder = PromptBuilder(PromptSettings(scoring), CHAT._replace(has_template=has_template))
    assert builder.turns(Pair(None, " a cat")) == [expected]
    assert builder.turns(Pair(None, "A cat?", is_question=True)) == [
        Turn("A cat? Answer yes or no.")
    ]


@pytest.mark.usefixtures("cold_cache")
def test_a_back_end_with_no_layers_is_asked_once_for_each_photo():
    backend, rows = CountsLetters(), np.arange(3)
    settings = PromptSettings(prompts=("{caption}?", "Is it {caption}?"))
    model = Generative(GenerativeScorer(backend, settings), FeatureStore)
    items = items_of([(IMAGES[0], "cat"), (IMAGES[1], "a dog"), (IMAGES[0], "a horse")])

    def answer(output):
        return model.compute(items, Query("", output, rows, rows))

    assert answer("score")["score"].tolist() == [[4, 6, 8], [10, 12, 14]]
    np.testing.assert_allclose(answer("yes_or_no")["yes_or_no"], [[0.4, 0.56, 0.4]] * 2, rtol=1e-6)
    assert (model.info.offers, answer("layers")) == ("scores", {})
    assert backend.calls in (["probe", 4, "probe", 2], ["probe", 2, "probe", 4])
