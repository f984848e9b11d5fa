"""A generative model's scores: a prompt builder over a back end."""

import itertools
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hubspoke.cache.store import Store
from hubspoke.models.generative.backend import Backend, Reading, Sample
from hubspoke.models.generative.prompts import PromptBuilder
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import PromptSettings

_VERSION = 2
AnyBackend = TypeVar("AnyBackend", bound=Backend)


class GenerativeScorer(Generic[AnyBackend]):
    """Gives each pair its score under each prompt, then the probability of yes or no under each."""

    def __init__(self, backend: AnyBackend, settings: PromptSettings) -> None:
        self.backend, self.builder = backend, PromptBuilder(settings, backend.format)
        self.identity: dict[str, Any] = {
            **backend.identity,
            "scoring": self.builder.scoring,
            "prompts": list(self.builder.prompts),
            "method": _VERSION,
        }

    def sample(self, pairs: Sequence[Pair]) -> Sample:
        """What the back end is tried on, from pairs of one photo."""
        return Sample(pairs[0].photo, self.builder.sample_turns(pairs), Store(self).key)

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        readings = []
        for photo, group in itertools.groupby(inputs, key=lambda pair: pair.photo):
            pairs = list(group)
            self.backend.probe(self.sample(pairs))
            turns = [turn for pair in pairs for turn in self.builder.turns(pair)]
            readings += self.backend.read(photo, turns)
        return score_rows(readings, len(inputs))

    def release(self) -> None:
        """Frees the weights until they are next used."""
        self.backend.release()


def score_rows(readings: Sequence[Reading], pairs: int) -> NDArray[np.float32]:
    """A row for each pair, from its readings under each prompt in turn."""
    by_prompt = np.array(readings, np.float32).reshape(pairs, -1, 2)
    return by_prompt.transpose(0, 2, 1).reshape(pairs, -1)
