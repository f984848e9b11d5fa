"""The back end that runs a generative model's weights in this process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from hubspoke import devices
from hubspoke.cache.stages import cached_arrays
from hubspoke.data.asking import LETTERS, options_in
from hubspoke.data.images.photo import Photo, Pixels, Several, each_of
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.models.generative.anatomy import connectors_of, tower_before
from hubspoke.models.generative.backend import PromptFormat, Reading, Sample, Turn
from hubspoke.models.generative.dialogue import PASS_AN_OBJECT, Images, Tokens
from hubspoke.models.generative.kept_photos import KeptPhotos
from hubspoke.models.generative.passes import Passes, Read, Sharing
from hubspoke.models.generative.prefixes import KeptPrefixes
from hubspoke.models.generative.processing import known_settings, tiling_advice, tried_dialogue
from hubspoke.models.generative.trial import Trial, agree, try_model
from hubspoke.models.generative.writing import written
from hubspoke.models.hooks import RandomWeights
from hubspoke.models.pair_scorer import TowerUse
from hubspoke.models.widening import is_half
from hubspoke.progress import note
from hubspoke.spokes.ready_made import LoadedModel, ReadyMade

_TRIALS_VERSION = 3
_WITH_LEAD_IN = "Answer: A"
"""Some models, such as SmolVLM, always say that word first. The A only holds the place."""


class LocalWeights:
    """A `Backend` for a model of transformers. Its weights are loaded when they are first used.

    Attributes:
        trial: what `probe` has found. Until then, nothing is shared and no photo is needed.
    """

    def __init__(self, source: ReadyMade, processor_settings: Mapping[str, object]) -> None:
        """Settings that its processor does not know are for other models, and are left out."""
        _require_next_tokens(source)
        self.source, self.known_settings = source, known_settings(source.processor)
        settings = {k: v for k, v in processor_settings.items() if k in self.known_settings}
        dialogue, inputs = tried_dialogue(source, settings)
        self.format = PromptFormat(
            dialogue.has_template, dialogue.likelihood_prompt, dialogue.control_tokens
        )
        self.advice = tiling_advice(source.processor, settings, inputs)
        self.identity: Mapping[str, Any] = source.identity | {
            "processor": settings,
            "template": digest(dialogue.wording),
        }
        self._dialogue = dialogue
        self.trial, self._is_tried = Trial(Sharing.NONE, reads_text_alone=True), False
        self._letter_sharing: dict[int, Sharing] = {}
        self._letter_ids: list[list[int]] = []

    def check(self, sample: Sample, *, asks_yes_or_no: bool) -> None:
        """Tries the model anew, and tells the user if it cannot run fast."""
        if asks_yes_or_no:
            _ = self._yes_and_no_ids
        self._is_tried = False
        self.probe(sample)
        if self.trial.sharing < (Sharing.ALL if asks_yes_or_no else Sharing.SAME_REQUEST):
            note(
                f"{self.source.name} takes the plain path, with a whole pass for each pairing, "
                "since its outputs on a cached prefix are not those of a plain pass."
            )

    @property
    def can_say_yes_and_no(self) -> bool:
        """Whether each of the two words is a single token."""
        try:
            return bool(self._yes_and_no_ids)
        except InputError:
            return False

    def probe(self, sample: Sample) -> None:
        """Sets `trial`, unless a sample with a photo has set it."""
        if not self._is_tried:
            self.trial, self._is_tried = self._tried(sample), sample.photo is not None

    def takes_several_photos(self) -> bool:
        """Whether it reads several photos. Some models run on them, and see only one."""
        first, turn = Pixels(Image.new("RGB", (224, 224), "red")), Turn("Is it red?")
        second = Pixels(Image.new("RGB", (224, 224), "blue"))

        def sees_both() -> list[int]:
            with suppress(Exception):  # A model that takes one photo may fail in any way.
                same, *others = (
                    self.passes.plain(_opened(Several(photos)), turn)
                    for photos in ((first, first), (first, second), (second, first))
                )
                return [not any(agree(other, same) for other in others)]
            return [False]

        if not self.format.has_template:
            return False
        return any(self.remembered(str(self.identity), "several photos", sees_both))

    def _tried(self, sample: Sample) -> Trial:
        photo, turns, key = sample
        sharing, reads_text_alone = self.remembered(
            key,
            ["trial", photo and photo.digest, turns],
            lambda: try_model(self.passes, _opened(photo), turns),
        )
        return Trial(Sharing(sharing), bool(reads_text_alone))

    def read(self, photo: Photo | None, turns: Sequence[Turn]) -> list[Reading]:
        readings = dict(prefix.readings) if (prefix := self.kept_prefixes.get(photo)) else {}
        with self.keeping_photos():
            read = self._read(photo, [t for t in turns if t not in readings], self.trial.sharing)
            readings |= {turn: self.reading(turn, tokens, log_p) for turn, tokens, log_p in read}
        return [readings[turn] for turn in turns]

    def letters(self, photo: Photo | None, requests: Sequence[str]) -> list[Sequence[float]]:
        """A letter counts as the first token, and after "Answer:". One pass reads both places."""
        turns, found = [Turn(request, _WITH_LEAD_IN) for request in requests], {}
        sharing = self.try_letters(photo, max(requests, key=len))
        with self.keeping_photos():
            for turn, tokens, log_p in self._read(photo, turns, sharing):
                lead_in = tokens.ids[tokens.start : tokens.stop - 1]
                later = log_p[range(len(lead_in)), lead_in].sum() + log_p[-1]
                either, count = log_p[0].logaddexp(later), len(options_in(turn.asked))
                found[turn] = [float(either[ids].logsumexp(0)) for ids in self.letter_ids(count)]
        return [found[turn] for turn in turns]

    def _read(self, photo: Photo | None, turns: Sequence[Turn], sharing: Sharing) -> Iterator[Read]:
        if sharing == Sharing.ALL and (prefix := self.kept_prefixes.get(photo)):
            texts = {turn: self._dialogue.tokens(turn, photos=1) for turn in turns}
            if prefix.serves(list(texts.values())):
                return self.passes.read_after(prefix, texts)
        return self.passes.read(_opened(photo), turns, sharing)

    def try_letters(self, photo: Photo | None, request: str) -> Sharing:
        """What questions with options can share. It is tried with no photo, one, and several."""
        if (count := min(len(each_of(photo)), 2)) not in self._letter_sharing:
            sample = Sample(photo, [Turn(request, _WITH_LEAD_IN)], str(self.identity))
            self._letter_sharing[count] = self._tried(sample).sharing
        return self._letter_sharing[count]

    def letter_ids(self, count: int) -> list[list[int]]:
        """The tokens of each of the first letters. Raises `InputError` if one has none."""
        for letter in LETTERS[len(self._letter_ids) : count]:
            self._letter_ids.append(self._dialogue.answer_ids(letter, model=self.source.name))
        return self._letter_ids[:count]

    def try_writing(self, photo: Photo | None, request: str) -> None:
        self.remembered(str(self.identity), "writes", lambda: [len(self.write(photo, [request]))])

    def write(self, photo: Photo | None, requests: Sequence[str]) -> list[str]:
        images, tokenizer = _opened(photo), self.source.processor.tokenizer
        with self.keeping_photos():
            return [written(self.passes, tokenizer, images, request) for request in requests]

    def keeping_photos(self) -> AbstractContextManager[None]:
        """Until the block ends, passes reuse the vision tower's outputs."""
        return self._kept_photos.in_use()

    @property
    def tower_use(self) -> TowerUse:
        return self._kept_photos.use if "_kept_photos" in vars(self) else TowerUse()

    def release(self) -> None:
        """Frees the weights until they are next used."""
        for name in ("passes", "_kept_photos", "kept_prefixes", "random_connectors"):
            vars(self).pop(name, None)
        self.source.release()

    def reading(self, turn: Turn, tokens: Tokens, log_p: Tensor) -> Reading:
        """`log_p` is (positions that are read, vocabulary) log-probabilities."""
        if turn.answer:
            answer = tokens.ids[tokens.start : tokens.stop]
            return Reading(float(log_p[range(len(answer)), answer].mean()), 1.0)
        yes, no = (log_p[0][ids].logsumexp(dim=0) for ids in self._yes_and_no_ids)
        return Reading(float(yes - no), float(yes.exp() + no.exp()))

    def remembered(self, key: str, finding: object, find: Callable[[], Sequence[int]]) -> list[int]:
        """`find()`, cached under a sample's key and `finding` unless the model is the caller's."""

        def tried() -> list[int]:
            # A trial widens half precision, and the tower must then run again.
            with nullcontext() if is_half(self.passes.model) else self.keeping_photos():
                return list(find())

        if isinstance(self.source, LoadedModel):
            return tried()
        entry = _TRIALS_VERSION, key, devices.current(), finding
        found = cached_arrays("trials", entry, lambda: {"": np.array(tried())})
        return list(map(int, found[""].tolist()))

    @cached_property
    def passes(self) -> Passes:
        model, is_callers = self.source.model, isinstance(self.source, LoadedModel)
        if not is_callers:
            model.to(devices.current())
        return Passes(self.source.name, model, self._dialogue, is_callers=is_callers)

    @cached_property
    def random_connectors(self) -> RandomWeights:
        return RandomWeights(connectors_of(self.passes.model))

    @cached_property
    def kept_prefixes(self) -> KeptPrefixes:
        return KeptPrefixes()

    @cached_property
    def _kept_photos(self) -> KeptPhotos:
        return KeptPhotos(tower_before(self.passes.model, connectors_of(self.passes.model)))

    @cached_property
    def _yes_and_no_ids(self) -> list[list[int]]:
        return [self._dialogue.answer_ids(word, model=self.source.name) for word in ("yes", "no")]


def _require_next_tokens(source: ReadyMade) -> None:
    """Raises `InputError` unless the model is a decoder that reads a photo and predicts a token."""
    processor = source.processor
    configs = source.config, getattr(source.config, "text_config", None)
    has_encoder = any(getattr(config, "is_encoder_decoder", False) for config in configs)
    if has_encoder or not hasattr(processor, "image_processor"):
        raise InputError(
            f"{source.name} is an encoder-decoder, or has no processor for photos. To audit "
            f"it, {PASS_AN_OBJECT}"
        )
    if "diffusion" in source.kind:
        raise InputError(
            f"{source.name} writes by diffusion, so it has no next token to read. To audit it, "
            f"{PASS_AN_OBJECT}"
        )


def _opened(photo: Photo | None) -> Images | None:
    if isinstance(photo, Several):
        return [each.open() for each in photo.photos]
    return None if photo is None else photo.open()
