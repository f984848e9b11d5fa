"""Puts a photo, a request and an answer into a generative model's own format."""

import abc
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import torch
from PIL.Image import Image

from hubspoke.errors import InputError
from hubspoke.models.asking import CAPTION, LIKELIHOOD

_ZERO_WIDTH_SPACE = "\u200b"


class Turn(NamedTuple):
    asked: str
    answer: str = ""
    """With none, what is read is the first token that the model would answer with."""


class Tokens(NamedTuple):
    """A turn as the tokenizer gives it, before the processor expands the photo's placeholder."""

    ids: list[int]
    start: int
    stop: int
    """The answer is `ids[start:stop]`."""

    @property
    def read(self) -> range:
        """The positions whose next token is wanted."""
        return range(self.start - 1, max(self.stop - 1, self.start))


class Dialogue(abc.ABC):
    likelihood_prompt = CAPTION
    space = ""
    """What stands between the end of the prompt and an answer."""

    def __init__(self, processor: Any, settings: Mapping[str, object]) -> None:
        self._processor, self._tokenizer = processor, processor.tokenizer
        self._settings = settings

    @abc.abstractmethod
    def _tokens(self, asked: str, answer: str, *, has_photo: bool) -> Tokens: ...

    @abc.abstractmethod
    def _processed(self, asked: str, answer: str, image: Image) -> Mapping[str, Any]: ...

    def tokens(self, turn: Turn, *, has_photo: bool) -> Tokens:
        return self._tokens(*self._as_text(turn), has_photo=has_photo)

    def inputs(self, turn: Turn, image: Image | None) -> dict[str, Any]:
        """The keywords of one plain pass."""
        if image is None:
            return self._without_photo(self.tokens(turn, has_photo=False))
        processed = self._processed(*self._as_text(turn), image)
        return {name: value for name, value in processed.items() if name != "labels"}

    def end_of_photo(self, tokens: Tokens) -> int | None:
        """How many tokens there are up to the photo's end, if that comes before what is read."""
        mark = self._tokenizer.convert_tokens_to_ids(
            str(getattr(self._processor, "image_token", ""))
        )
        before = tokens.ids[: tokens.read.start]
        return before.index(mark) + 1 if before.count(mark) == 1 else None

    def answer_ids(self, word: str, *, model: str) -> list[int]:
        """Each token that says the word at the start of an answer, in any case and spacing."""
        asked, found = "Is it red?", set()
        place = self._tokens(asked, "", has_photo=True).start
        for spelling in (word, word.title(), word.upper()):
            for answer in (spelling, f" {spelling}"):
                ids, start, stop = self._tokens(asked, answer, has_photo=True)
                if (start, stop) == (place, place + 1):
                    found.add(ids[start])
        found.discard(self._tokenizer.unk_token_id)
        if not found:
            raise InputError(
                f'{model} has no single token for "{word}". Audit it on captions, with --scoring '
                f"{LIKELIHOOD}."
            )
        return sorted(found)

    @cached_property
    def control_tokens(self) -> re.Pattern[str]:
        """Matches what the model would take for a mark of its format, such as `<image>`."""
        added = self._tokenizer.added_tokens_decoder.values()
        marks = {token.content for token in added if token.special}
        marks.add(str(getattr(self._processor, "image_token", None) or "<image>"))
        return re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True))))

    def _as_text(self, turn: Turn) -> tuple[str, str]:
        """A control token in a caption is broken by a character of no width, and so stays text."""
        asked, answer = (
            self.control_tokens.sub(lambda mark: mark[0][0] + _ZERO_WIDTH_SPACE + mark[0][1:], text)
            for text in turn
        )
        return asked, answer and self.space + answer

    def _without_photo(self, tokens: Tokens) -> dict[str, Any]:
        return {"input_ids": torch.tensor([tokens.ids])}

    def _process(self, images: object, text: str, **options: object) -> Any:
        return self._processor(
            images=images, text=[text], return_tensors="pt", **options, **self._settings
        )


class _Continuation(Dialogue):
    """A model with no chat template goes on from the photo and the request."""

    space = " "

    def _prompt(self, asked: str, *, has_photo: bool) -> str:
        """It ends in no space, since a space belongs to the token after it."""
        if has_photo:
            return f"{getattr(self._processor, 'image_token', None) or ''}{asked}"
        return asked or self._tokenizer.bos_token or "\n"

    def _tokens(self, asked: str, answer: str, *, has_photo: bool) -> Tokens:
        prompt = self._prompt(asked, has_photo=has_photo)
        options = self._special_tokens(prompt)
        alone, ids = self._tokenizer([prompt, prompt + answer], **options)["input_ids"]
        closing = self._closing_tokens if options["add_special_tokens"] else 0
        shared = shared_length([alone, ids])
        return Tokens(ids, min(shared, len(alone) - closing), len(ids) - closing)

    def _processed(self, asked: str, answer: str, image: Image) -> Any:
        prompt = self._prompt(asked, has_photo=True)
        return self._process([[image]], prompt + answer, **self._special_tokens(prompt))

    def _special_tokens(self, prompt: str) -> dict[str, bool]:
        """As in `apply_chat_template`, a text that has its first token gets no second."""
        first = self._tokenizer.bos_token
        return {"add_special_tokens": not (first and prompt.startswith(first))}

    @cached_property
    def _closing_tokens(self) -> int:
        """How many tokens the tokenizer puts after any text, as BERT's does."""
        mask = self._tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
        return int(mask[::-1].index(0))


class _Chat(_Continuation):
    likelihood_prompt = f"Describe this photo in one sentence. {CAPTION}"

    def __init__(self, processor: Any, settings: Mapping[str, object]) -> None:
        super().__init__(processor, settings)
        # What the template puts before an answer may be more than its generation prompt has.
        answer = {"role": "assistant", "content": [{"type": "text", "text": CAPTION}]}
        user = _user("Is it red?", has_photo=True)
        prompt = self._rendered([user], add_generation_prompt=True)
        before, found, _ = self._rendered([user, answer]).partition(CAPTION)
        if found and before.startswith(prompt):
            self._opening = before[len(prompt) :]
        else:
            self._opening = "" if prompt[-1:].isspace() else " "
        self.space = " " if (prompt + self._opening).endswith(" ") else ""

    def _prompt(self, asked: str, *, has_photo: bool) -> str:
        prompt = self._rendered([_user(asked, has_photo=has_photo)], add_generation_prompt=True)
        return (prompt + self._opening).rstrip(" ")

    def _rendered(self, messages: list[Any], **options: bool) -> str:
        return str(self._processor.apply_chat_template(messages, tokenize=False, **options))


class _PaliGemma(Dialogue):
    """Its photo and request attend to each other both ways, and only the answer is causal."""

    likelihood_prompt = f"caption en {CAPTION}"

    def _tokens(self, asked: str, answer: str, *, has_photo: bool) -> Tokens:
        texts = [f"{self._tokenizer.bos_token}{asked}\n", answer]
        prompt, own = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        end = [self._tokenizer.eos_token_id] if answer else []
        return Tokens(prompt + own + end, len(prompt), len(prompt) + len(own))

    def _processed(self, asked: str, answer: str, image: Image) -> Any:
        suffix = {"suffix": [answer]} if answer else {}
        return self._process([[image]], self._processor.image_token + asked, **suffix)

    def _without_photo(self, tokens: Tokens) -> dict[str, Any]:
        is_answer = torch.arange(len(tokens.ids))[None] >= tokens.start
        return super()._without_photo(tokens) | {"token_type_ids": is_answer.long()}


def dialogue_of(kind: str, processor: Any, settings: Mapping[str, object]) -> Dialogue:
    if kind == "paligemma":
        return _PaliGemma(processor, settings)
    return (_Chat if processor.chat_template else _Continuation)(processor, settings)


def shared_length(sequences: list[list[int]]) -> int:
    """How many tokens they all start with."""
    differing = (n for n, own in enumerate(zip(*sequences, strict=False)) if len(set(own)) > 1)
    return next(differing, min(map(len, sequences)))


def _user(asked: str, *, has_photo: bool) -> dict[str, Any]:
    photo = [{"type": "image"}] if has_photo else []
    return {"role": "user", "content": [*photo, {"type": "text", "text": asked}]}
