"""What a generative model is asked about a text, whatever runs the model."""

from collections.abc import Sequence
from typing import Protocol

from hubspoke.data.asking import yes_no_request
from hubspoke.errors import InputError
from hubspoke.models.generative.backend import PromptFormat, Turn
from hubspoke.models.prompt_settings import (
    CAPTION,
    LIKELIHOOD,
    YES_NO,
    YES_NO_PROMPT,
    PromptSettings,
    request_before_caption,
)


class Text(Protocol):
    """A caption or a question."""

    @property
    def text(self) -> str: ...

    @property
    def is_question(self) -> bool: ...


class PromptBuilder:
    """Turns a text into a turn for each prompt. The model's format fills in unset settings."""

    def __init__(self, settings: PromptSettings, model: PromptFormat) -> None:
        self.scoring = settings.scoring or (YES_NO if model.has_template else LIKELIHOOD)
        default = YES_NO_PROMPT if self.scoring == YES_NO else model.likelihood_prompt
        self.prompts = settings.prompts or (default,)
        for prompt in self.prompts:
            if mark := model.control_tokens.search(prompt):
                raise InputError(
                    f"--prompt {prompt!r} has the token {mark[0]}. Leave it out: the model's own "
                    "template places the photo and the roles."
                )
        self._caption_turns("a dog")  # Refuses a prompt that does not suit the scoring.

    def turns(self, text: Text) -> list[Turn]:
        """A question is asked for a yes or a no, whatever the scoring."""
        if text.is_question:
            return [Turn(yes_no_request(text.text))] * len(self.prompts)
        return self._caption_turns(text.text)

    def sample_turns(self, texts: Sequence[Text]) -> list[Turn]:
        """The shortest turn, the longest, and that of the longest answer, to try a model on.

        A turn is measured with its prompt or its instruction, which can take it past a window.
        Under likelihood scoring at least one has an answer, even if all the texts are questions.
        """
        every = (turn for text in texts for turn in self.turns(text))
        by_length = sorted(every, key=lambda turn: len(turn.asked) + len(turn.answer))
        most_said = max(reversed(by_length), key=lambda turn: len(turn.answer))
        turns = list(dict.fromkeys([by_length[0], by_length[-1], most_said]))
        if self.scoring == LIKELIHOOD and not any(turn.answer for turn in turns):
            turns.append(self._caption_turns("a dog on a bench")[0])
        return turns

    def _caption_turns(self, caption: str) -> list[Turn]:
        if self.scoring == YES_NO:
            return [Turn(prompt.replace(CAPTION, caption)) for prompt in self.prompts]
        # A space at either end would be a token by itself, and a cue to which caption is which.
        return [Turn(request_before_caption(prompt), caption.strip()) for prompt in self.prompts]
