"""What runs a generative model: it is given turns about a photo, and reads the model's answers."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from hubspoke.data.images.photo import Photo


MOST_WRITTEN = 16
"""The most tokens of an answer that a model writes."""


class Turn(NamedTuple):
    """A request, and the answer whose likelihood is wanted."""

    asked: str
    answer: str = ""
    """If it is empty, the model's first token is read as yes or no."""


class Reading(NamedTuple):
    """What a model makes of one turn."""

    score: float
    """The mean log-probability of the turn's answer. With no answer, the log-odds of yes."""
    yes_or_no: float
    """The probability that the first token is yes or no. It is 1 for a turn with an answer."""


class PromptFormat(NamedTuple):
    """What a model's prompts must suit."""

    has_template: bool
    """Whether it is a chat model, which can be asked a question."""
    likelihood_prompt: str
    """Its default prompt when a caption is scored as its answer."""
    control_tokens: re.Pattern[str]
    """Matches what it would take for a mark of its format, such as `<image>`."""


class Sample(NamedTuple):
    """A few turns about one photo, on which a back end finds out what its model can do."""

    photo: "Photo | None"
    turns: list[Turn]
    key: str
    """Identifies the model with its prompts. What is found may be cached under it."""


class Backend(Protocol):
    identity: Mapping[str, Any]
    """All that its readings depend on, but for the photo and the turn."""
    format: PromptFormat

    def probe(self, sample: Sample) -> None:
        """Tries the model, unless it has been tried. It is called before each `read`."""

    def read(self, photo: "Photo | None", turns: Sequence[Turn]) -> list[Reading]:
        """A reading for each turn, in order. Turns may repeat."""

    def letters(self, photo: "Photo | None", requests: Sequence[str]) -> list[Sequence[float]]:
        """For each request, the log-probability of each option's letter as the answer."""

    def write(self, photo: "Photo | None", requests: Sequence[str]) -> list[str]:
        """The model's own answer to each request, generated greedily."""

    def release(self) -> None:
        """Frees what can be made again, such as weights."""
