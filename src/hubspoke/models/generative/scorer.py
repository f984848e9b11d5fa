"""What fills a generative model's stores: its scores of texts, its letters, and its own answers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from hubspoke.cache.store import Store
from hubspoke.data.asking import LETTERS
from hubspoke.data.images.photo import Photo
from hubspoke.models.generative.backend import MOST_WRITTEN, Backend, Reading, Sample
from hubspoke.models.generative.prompts import PromptBuilder
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import PromptSettings

_VERSION = 3
AnyBackend = TypeVar("AnyBackend", bound=Backend)
Value = TypeVar("Value")


class GenerativeScorer(Generic[AnyBackend]):
    """Gives each pair its score under each prompt, then the probability of yes or no under each."""

    def __init__(self, backend: AnyBackend, settings: PromptSettings) -> None:
        self.backend, self.builder = backend, PromptBuilder(settings, backend.format)
        self.width = 2 * len(self.builder.prompts)
        self.identity: dict[str, Any] = {
            **backend.identity,
            "scoring": self.builder.scoring,
            "prompts": list(self.builder.prompts),
            "method": _VERSION,
        }

    def sample(self, pairs: Sequence[Pair]) -> Sample:
        """What the back end is tried on, from pairs of one photo."""
        return Sample(pairs[0].photo, self.builder.sample_turns(pairs), Store(self).key)

    def requests(self, pair: Pair) -> set[str]:
        return {turn.asked for turn in self.builder.turns(pair)}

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


class _Asker:
    """Asks each pair's text as it stands, whatever the prompts for captions."""

    def __init__(self, backend: Any, **method: object) -> None:
        self.backend = backend
        self.identity: dict[str, Any] = {**backend.identity, **method}

    def requests(self, pair: Pair) -> set[str]:
        return {pair.text}

    def release(self) -> None:
        self.backend.release()

    def _by_photo(
        self, inputs: Sequence[Pair], ask: Callable[[Photo | None, Sequence[str]], list[Value]]
    ) -> Iterator[Value]:
        for photo, group in itertools.groupby(inputs, key=lambda pair: pair.photo):
            yield from ask(photo, [pair.text for pair in group])


class LetterScorer(_Asker):
    """Gives each letter its log-probability among the options', then their joint probability."""

    width = len(LETTERS) + 1

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, letters=1)

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        rows = np.zeros((len(inputs), self.width), np.float32)
        for row, log_p in zip(rows, self._by_photo(inputs, self.backend.letters), strict=True):
            whole = logsumexp(log_p)
            row[: len(log_p)], row[-1] = np.subtract(log_p, whole), np.exp(whole)
        return rows


class AnswerWriter(_Asker):
    """Gives each pair the first line of the model's answer, as its first bytes in UTF-8."""

    width = 256

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, writes=MOST_WRITTEN)

    def encode(self, inputs: Sequence[Pair]) -> NDArray[Any]:
        answers = self._by_photo(inputs, self.backend.write)
        lines = [answer.strip().partition("\n")[0].encode(errors="replace") for answer in answers]
        return np.array(lines, f"S{self.width}").view(np.uint8).reshape(len(inputs), self.width)

    @staticmethod
    def decoded(rows: NDArray[Any]) -> list[str]:
        return [bytes(row).rstrip(b"\0").decode(errors="ignore") for row in rows.astype(np.uint8)]


AnyScorer: TypeAlias = "GenerativeScorer[Any] | LetterScorer | AnswerWriter"
