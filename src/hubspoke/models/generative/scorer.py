"""A generative model's scores: the log-odds of yes, or a caption's mean log-probability."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.models.asking import (
    CAPTION,
    LIKELIHOOD,
    YES_NO,
    YES_NO_PROMPT,
    Asking,
    request_before_caption,
)
from hubspoke.models.generative.dialogue import Tokens, Turn, dialogue_of
from hubspoke.models.generative.passes import Passes, Sharing
from hubspoke.models.generative.processing import known_settings, tiling_advice, try_settings
from hubspoke.models.pair_scorer import Pair
from hubspoke.progress import note
from hubspoke.runs.stages import cached_arrays
from hubspoke.spokes.ready_made import InMemory, ReadyMade

_VERSION = 1


class GenerativeScorer:
    """Gives each pair its score under each prompt, then the probability of yes or no under each.

    A question is asked as it is written, and answered with yes or no, whatever the scoring.
    """

    def __init__(self, source: ReadyMade, asking: Asking) -> None:
        self.source, processor = source, source.processor
        if source.config.is_encoder_decoder or not hasattr(processor, "image_processor"):
            raise InputError(
                f"{source.name} is an encoder-decoder, or has no processor for photos. Pass "
                "hubspoke.audit an object with score(images, texts): see docs/audit.md."
            )
        self.known_settings = known_settings(processor)
        settings = {k: v for k, v in asking.processor.items() if k in self.known_settings}
        self._dialogue = dialogue_of(source.kind, processor, settings)
        self.scoring = asking.scoring or (YES_NO if processor.chat_template else LIKELIHOOD)
        usual = YES_NO_PROMPT if self.scoring == YES_NO else self._dialogue.likelihood_prompt
        self.prompts = asking.prompts or (usual,)
        for prompt in self.prompts:
            if mark := self._dialogue.control_tokens.search(prompt):
                raise InputError(
                    f"--prompt {prompt!r} has the token {mark[0]}. Leave it out: the model's own "
                    "template places the photo and the roles."
                )
        # This refuses a prompt that does not suit the scoring.
        self.turns(Pair(None, "a dog"))
        inputs = try_settings(source.name, self._dialogue, settings)
        self.advice = tiling_advice(processor, settings, inputs)
        self.identity: dict[str, Any] = source.identity | {
            "scoring": self.scoring,
            "prompts": list(self.prompts),
            "processor": settings,
            "method": _VERSION,
        }

    def check(self, *, has_questions: bool) -> None:
        """Finds what only the weights can show, and says if the model cannot run fast."""
        if has_questions or self.scoring == YES_NO:
            _ = self._answers
        asks_one_thing = self.scoring == LIKELIHOOD and not has_questions
        if self.sharing < (Sharing.SAME_REQUEST if asks_one_thing else Sharing.ALL):
            note(
                f"{self.source.name} takes the plain path, with a whole pass for each pairing, "
                "since its outputs on a cached prefix are not those of a plain pass."
            )

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        rows = []
        for photo, own in itertools.groupby(inputs, key=lambda pair: pair.photo):
            rows += self._about(None if photo is None else photo.open(), list(own))
        return np.array(rows, np.float32).transpose(0, 2, 1).reshape(len(inputs), -1)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("passes", None)
        self.source.release()

    def _about(self, image: Image.Image | None, pairs: list[Pair]) -> list[list[list[float]]]:
        """(pairs, prompts, 2)"""
        turns = [self.turns(pair) for pair in pairs]
        read = self.passes.read(image, [turn for own in turns for turn in own], self.sharing)
        scores = {own[0]: self.scored(*own) for own in read}
        return [[scores[turn] for turn in own] for own in turns]

    def turns(self, pair: Pair) -> list[Turn]:
        if pair.is_question:
            return [Turn(pair.text)] * len(self.prompts)
        if self.scoring == YES_NO:
            return [Turn(prompt.replace(CAPTION, pair.text)) for prompt in self.prompts]
        # A space at either end would be a token of its own, and a cue to which caption is which.
        return [Turn(request_before_caption(own), pair.text.strip()) for own in self.prompts]

    def scored(self, turn: Turn, tokens: Tokens, log_p: Tensor) -> list[float]:
        """The score, and the probability of yes or no."""
        return _likelihood(tokens, log_p) if turn.answer else self._log_odds(log_p[0])

    def _log_odds(self, log_p: Tensor) -> list[float]:
        yes, no = (log_p[ids].logsumexp(dim=0) for ids in self._answers)
        return [float(yes - no), float(yes.exp() + no.exp())]

    @cached_property
    def _answers(self) -> list[list[int]]:
        return [self._dialogue.answer_ids(word, model=self.source.name) for word in ("yes", "no")]

    @cached_property
    def passes(self) -> Passes:
        model = self.source.model
        if not isinstance(self.source, InMemory):
            model.to(devices.current())
        return Passes(self.source.name, model, self._dialogue)

    @cached_property
    def sharing(self) -> Sharing:
        if isinstance(self.source, InMemory):
            return self.passes.safe_sharing()
        import transformers

        own = self.source.identity, self.identity["processor"]
        key = _VERSION, own, devices.current(), transformers.__version__, torch.__version__
        found = cached_arrays("sharing", key, lambda: {"": np.array([self.passes.safe_sharing()])})
        return Sharing(int(found[""][0]))


def _likelihood(tokens: Tokens, log_p: Tensor) -> list[float]:
    """The answer's mean log-probability. It is no choice between yes and no, so all is counted."""
    answer = tokens.ids[tokens.start : tokens.stop]
    return [float(log_p[range(len(answer)), answer].mean()), 1.0]
