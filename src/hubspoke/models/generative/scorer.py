"""A generative model's scores: the log-odds of yes, or a caption's mean log-probability."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from hubspoke import devices
from hubspoke.cache.stages import cached_arrays
from hubspoke.cache.store import Store
from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.models.generative.dialogue import OWN_OBJECT, Tokens, Turn
from hubspoke.models.generative.passes import Passes, Sharing
from hubspoke.models.generative.processing import known_settings, tiling_advice, tried_dialogue
from hubspoke.models.generative.trial import Trial, try_model
from hubspoke.models.pair_scorer import Pair
from hubspoke.models.prompt_settings import (
    CAPTION,
    LIKELIHOOD,
    YES_NO,
    YES_NO_PROMPT,
    PromptSettings,
    request_before_caption,
)
from hubspoke.progress import note
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade

_VERSION = 2


class GenerativeScorer:
    """Gives each pair its score under each prompt, then the probability of yes or no under each.

    A question is asked as it is written, and answered with yes or no, whatever the scoring.
    """

    def __init__(self, source: ReadyMade, asking: PromptSettings) -> None:
        self.source, processor = source, source.processor
        configs = source.config, getattr(source.config, "text_config", None)
        has_encoder = any(getattr(config, "is_encoder_decoder", False) for config in configs)
        if has_encoder or not hasattr(processor, "image_processor"):
            raise InputError(
                f"{source.name} is an encoder-decoder, or has no processor for photos. To audit "
                f"it, {OWN_OBJECT}"
            )
        if "diffusion" in source.kind:
            raise InputError(
                f"{source.name} writes by diffusion, so it has no next token to read. To audit it, "
                f"{OWN_OBJECT}"
            )
        self.known_settings = known_settings(processor)
        settings = {k: v for k, v in asking.processor.items() if k in self.known_settings}
        self._dialogue, inputs = tried_dialogue(source, settings)
        self.scoring = asking.scoring or (YES_NO if self._dialogue.has_template else LIKELIHOOD)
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
        self.advice = tiling_advice(processor, settings, inputs)
        self.identity: dict[str, Any] = source.identity | {
            "scoring": self.scoring,
            "prompts": list(self.prompts),
            "processor": settings,
            "template": digest(self._dialogue.wording),
            "method": _VERSION,
        }
        self._trial: Trial | None = None

    def check(self, pairs: Sequence[Pair]) -> None:
        """Tries the model on these pairs of one photo, and says if it cannot run fast."""
        has_questions = any(pair.is_question for pair in pairs)
        if has_questions or self.scoring == YES_NO:
            _ = self._answers
        asks_one_thing = self.scoring == LIKELIHOOD and not has_questions
        self._trial = None
        if self.trial(pairs).sharing < (Sharing.SAME_REQUEST if asks_one_thing else Sharing.ALL):
            note(
                f"{self.source.name} takes the plain path, with a whole pass for each pairing, "
                "since its outputs on a cached prefix are not those of a plain pass."
            )

    def trial(self, pairs: Sequence[Pair]) -> Trial:
        """What the model can do. The first pairs that it gets, all of one photo, show that."""
        if self._trial is None:
            photo, by_length = pairs[0].photo, sorted(pairs, key=lambda pair: len(pair.text))
            turns = [self.turns(pair)[0] for pair in (by_length[0], by_length[-1])]
            if self.scoring == LIKELIHOOD and not any(turn.answer for turn in turns):
                turns.append(self.turns(Pair(photo, "a dog on a bench"))[0])
            sharing, reads_text_alone = self.remembered(
                ["trial", photo and photo.digest, turns],
                lambda: try_model(self.passes, _opened(photo), turns),
            )
            trial = Trial(Sharing(sharing), bool(reads_text_alone))
            if photo is None:  # It shows nothing of passes with a photo.
                return trial
            self._trial = trial
        return self._trial

    @property
    def reads_text_alone(self) -> bool:
        """Whether it runs with no photo, which is assumed until it has been tried."""
        return self._trial is None or self._trial.reads_text_alone

    def remembered(self, key: object, find: Callable[[], Sequence[int]]) -> list[int]:
        """`find()`, which is cached unless the model is the caller's."""
        if isinstance(self.source, LoadedModel):
            return list(find())
        entry = Store(self).key, devices.current(), key
        found: list[int] = cached_arrays("trials", entry, lambda: {"": np.array(find())})[
            ""
        ].tolist()
        return found

    def encode(self, inputs: Sequence[Pair]) -> NDArray[np.float32]:
        rows = []
        for _, pairs in itertools.groupby(inputs, key=lambda pair: pair.photo):
            rows += self._about(list(pairs))
        return np.array(rows, np.float32).transpose(0, 2, 1).reshape(len(inputs), -1)

    def release(self) -> None:
        """Frees the weights until they are next used."""
        vars(self).pop("passes", None)
        self.source.release()

    def _about(self, pairs: list[Pair]) -> list[list[list[float]]]:
        """(pairs, prompts, 2) for pairs of one photo."""
        turns, sharing = [self.turns(pair) for pair in pairs], self.trial(pairs).sharing
        image = _opened(pairs[0].photo)
        read = self.passes.read(image, list(itertools.chain(*turns)), sharing)
        scores = {turn: self.scored(turn, tokens, log_p) for turn, tokens, log_p in read}
        return [[scores[turn] for turn in of_pair] for of_pair in turns]

    def turns(self, pair: Pair) -> list[Turn]:
        if pair.is_question:
            return [Turn(pair.text)] * len(self.prompts)
        if self.scoring == YES_NO:
            return [Turn(prompt.replace(CAPTION, pair.text)) for prompt in self.prompts]
        # A space at either end would be a token of its own, and a cue to which caption is which.
        return [Turn(request_before_caption(prompt), pair.text.strip()) for prompt in self.prompts]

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
        if not isinstance(self.source, LoadedModel):
            model.to(devices.current())
        return Passes(self.source.name, model, self._dialogue)


def _opened(photo: Photo | None) -> Image | None:
    return None if photo is None else photo.open()


def _likelihood(tokens: Tokens, log_p: Tensor) -> list[float]:
    """The answer's mean log-probability. It is no choice between yes and no, so all is counted."""
    answer = tokens.ids[tokens.start : tokens.stop]
    return [float(log_p[range(len(answer)), answer].mean()), 1.0]
