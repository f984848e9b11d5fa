"""Puts a photo, a request and an answer into a generative model's own format."""

import abc
import datetime
import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import torch
from PIL import Image

from hubspoke.errors import InputError
from hubspoke.models.generative.backend import Turn
from hubspoke.models.prompt_settings import CAPTION, LIKELIHOOD

PASS_AN_OBJECT = "pass hubspoke.audit an object with score(images, texts): see docs/audit.md."
_SAMPLE = "Is it red?"
_ZERO_WIDTH_SPACE = "\u200b"
Images = Image.Image | list[Image.Image]
"""A photo, or the several of one question."""


def count_of(image: Images | None) -> int:
    return len(image) if isinstance(image, list) else int(image is not None)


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
    has_template = False
    space = ""
    """What stands between the end of the prompt and an answer."""

    def __init__(self, processor: Any, settings: Mapping[str, object]) -> None:
        self._processor, self._tokenizer = processor, processor.tokenizer
        self._settings = settings

    @abc.abstractmethod
    def _tokens(self, asked: str, answer: str, *, photos: int) -> Tokens: ...

    @abc.abstractmethod
    def _processed(self, asked: str, answer: str, image: Images) -> Mapping[str, Any]: ...

    def tokens(self, turn: Turn, *, photos: int) -> Tokens:
        return self._tokens(*self._as_text(turn), photos=photos)

    def inputs(self, turn: Turn, image: Images | None) -> dict[str, Any]:
        """The keywords of one plain pass."""
        if image is None:
            return self._without_photo(self.tokens(turn, photos=0))
        processed = self._processed(*self._as_text(turn), image)
        return {name: value for name, value in processed.items() if name != "labels"}

    def before_request(self, *, photos: int) -> list[int]:
        """The tokens that turns start with, whatever they ask."""
        turns = [self.tokens(Turn(asked), photos=photos).ids for asked in (_SAMPLE, "a dog")]
        return turns[0][: shared_length(turns)]

    @cached_property
    def end_of_photo(self) -> int | None:
        """How many tokens there are up to the photo's end, if no request comes before that."""
        mark = self._tokenizer.convert_tokens_to_ids(self._image_token)
        before = self.before_request(photos=1)
        return before.index(mark) + 1 if self._image_token and before.count(mark) == 1 else None

    @property
    def wording(self) -> list[int]:
        """The tokens of a sample turn, which show all that a template adds to a request."""
        return self.tokens(Turn(_SAMPLE, "yes"), photos=1).ids

    def answer_ids(self, word: str, *, model: str) -> list[int]:
        """Each token that says the word at the start of an answer, in any spacing.

        A word in lower case counts in any case.
        """
        asked, found = _SAMPLE, set()
        place = self._tokens(asked, "", photos=1).start
        for spelling in (word, word.title(), word.upper()):
            for answer in (spelling, f" {spelling}"):
                ids, start, stop = self._tokens(asked, answer, photos=1)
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
        marks.add(self._image_token or "<image>")
        # A processor looks for its own marks in a text, whether or not they are special tokens.
        named = (str(mark) for name, mark in vars(self._processor).items() if name[-6:] == "_token")
        marks.update(mark for mark in named if re.fullmatch(r"<.+>|\[.+\]", mark))
        return re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True))))

    @property
    def _image_token(self) -> str:
        return str(getattr(self._processor, "image_token", None) or "")

    def _as_text(self, turn: Turn) -> tuple[str, str]:
        """The request and the answer. A zero-width space breaks each control token into text."""
        asked, answer = (
            self.control_tokens.sub(lambda mark: mark[0][0] + _ZERO_WIDTH_SPACE + mark[0][1:], text)
            for text in turn
        )
        return asked, answer and self._space_after(asked) + answer

    def _space_after(self, asked: str) -> str:
        return self.space

    def _without_photo(self, tokens: Tokens) -> dict[str, Any]:
        return {"input_ids": torch.tensor([tokens.ids])}

    def _process(self, image: Images, text: str, **options: object) -> Any:
        # `apply_chat_template` nests its photos. Idefics would put a nested one after the text.
        listed = image if isinstance(image, list) else [image]
        images = [listed] if self.has_template else listed
        return self._processor(
            images=images, text=[text], return_tensors="pt", **options, **self._settings
        )


class _Continuation(Dialogue):
    """The format of a model with no chat template: the photo, the request, then the answer."""

    space = " "

    def _prompt(self, asked: str, *, photos: int) -> str:
        """The text before the answer. It ends in no space, which belongs to the next token."""
        if photos:
            return self._placeholder * photos + asked
        return asked or self._tokenizer.bos_token or "\n"

    def _space_after(self, asked: str) -> str:
        """The space before an answer. There is none if the answer opens the text."""
        return self.space if asked or self._placeholder or self.has_template else ""

    @cached_property
    def _placeholder(self) -> str:
        """What stands for the photo in a text. It is empty if the processor places the photo."""
        mark = self._image_token
        try:
            ids = self._process(Image.new("RGB", (224, 224)), _SAMPLE)["input_ids"][0]
        except Exception:  # Most refuse a text with no placeholder, each in its own way.
            ids = []
        if len(ids) > len(self._tokenizer(_SAMPLE)["input_ids"]) + 1:
            return ""
        if mark == "<|image_pad|>":
            return f"<|vision_start|>{mark}<|vision_end|>"
        return mark

    def _tokens(self, asked: str, answer: str, *, photos: int) -> Tokens:
        prompt = self._prompt(asked, photos=photos)
        options = self._special_tokens(prompt)
        alone, ids = self._tokenizer([prompt, prompt + answer], **options)["input_ids"]
        closing = self._closing_tokens if options["add_special_tokens"] else 0
        start, stop = min(shared_length([alone, ids]), len(alone) - closing), len(ids) - closing
        return Tokens(ids if closing and self._keeps_closing else ids[:stop], start, stop)

    def _processed(self, asked: str, answer: str, image: Images) -> Any:
        prompt = self._prompt(asked, photos=count_of(image))
        inputs = self._process(image, prompt + answer, **self._special_tokens(prompt))
        if answer and "qformer_input_ids" in inputs:
            # InstructBLIP's connector reads the request, and must not be shown the answer.
            request = self._process(image, prompt, **self._special_tokens(prompt))
            inputs.update({name: ids for name, ids in request.items() if "qformer" in name})
        return inputs

    def _special_tokens(self, prompt: str) -> dict[str, bool]:
        """The tokenizer's options. As in `apply_chat_template`, no second BOS token is added."""
        first = self._tokenizer.bos_token
        return {"add_special_tokens": not (first and prompt.startswith(first))}

    @cached_property
    def _closing_tokens(self) -> int:
        """How many tokens the tokenizer puts after any text, as BERT's does."""
        mask = self._tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
        return int(mask[::-1].index(0))

    @cached_property
    def _keeps_closing(self) -> bool:
        """Whether the processor puts them there too, which that of Kosmos-2 does not."""
        last = self._tokenizer("a")["input_ids"][-1]
        inputs = self._processed(_SAMPLE, "", Image.new("RGB", (224, 224)))
        return bool(inputs["input_ids"][0, -1] == last)


class _Chat(_Continuation):
    likelihood_prompt = f"Describe this photo in one sentence. {CAPTION}"

    has_template = True

    def __init__(self, processor: Any, settings: Mapping[str, object]) -> None:
        super().__init__(processor, settings)
        self._template = _template_of(processor)
        self._takes_parts = self._reads_parts()
        # What the template puts before an answer may be more than its generation prompt has.
        user = self._user(_SAMPLE, photos=1)
        prompt = self._rendered([user], add_generation_prompt=True)
        before, found, _ = self._rendered([user, self._said("assistant", CAPTION)]).partition(
            CAPTION
        )
        if found and before.startswith(prompt):
            self._opening = before[len(prompt) :]
        else:
            marks = tuple(token.content for token in self._tokenizer.added_tokens_decoder.values())
            self._opening = "" if prompt[-1:].isspace() or prompt.endswith(marks) else " "
        self.space = " " if (prompt + self._opening).endswith(" ") else ""

    def _prompt(self, asked: str, *, photos: int) -> str:
        user = self._user(asked, photos=photos)
        prompt = self._rendered([user], add_generation_prompt=True) + self._opening
        if type(self._processor).__name__ == "Idefics2Processor":
            # It would add this space itself, and the tokenizer alone would then differ from it.
            prompt = re.sub(rf"(?<={re.escape(self._image_token)})(?=[^\s<])", " ", prompt)
        return prompt.rstrip(" ")

    def _reads_parts(self) -> bool:
        """Whether it takes a message as a photo and a text. A language model's takes one string."""
        parts = [{"type": "image"}, {"type": "text", "text": _SAMPLE}]
        try:
            both, text = (self._rendered([{"role": "user", "content": parts[n:]}]) for n in (0, 1))
        except Exception:  # A template may raise anything.
            return False
        return _SAMPLE in both and str(parts[1]) not in both and both != text

    def _user(self, asked: str, *, photos: int) -> dict[str, Any]:
        if photos and self._takes_parts:
            parts = [*({"type": "image"} for _ in range(photos)), {"type": "text", "text": asked}]
            return {"role": "user", "content": parts}
        if photos and self._placeholder:
            asked = f"{self._placeholder}\n" * photos + asked
        return self._said("user", asked)

    def _said(self, role: str, text: str) -> dict[str, Any]:
        parts = [{"type": "text", "text": text}]
        return {"role": role, "content": parts if self._takes_parts else text}

    def _rendered(self, messages: list[Any], **options: Any) -> str:
        # The processor would turn a string into parts.
        is_ours = self._processor.chat_template and isinstance(messages[0]["content"], list)
        renderer = self._processor if is_ours else self._tokenizer
        options |= {"chat_template": self._template, "tokenize": False}
        return str(renderer.apply_chat_template(messages, **options))


class _PaliGemma(Dialogue):
    """PaliGemma's format: photo and request attend to each other, and only the answer is causal."""

    likelihood_prompt = f"caption en {CAPTION}"

    def _tokens(self, asked: str, answer: str, *, photos: int) -> Tokens:
        texts = [f"{self._tokenizer.bos_token}{asked}\n", answer]
        prompt, said = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        end = [self._tokenizer.eos_token_id] if answer else []
        return Tokens(prompt + said + end, len(prompt), len(prompt) + len(said))

    def _processed(self, asked: str, answer: str, image: Images) -> Any:
        suffix = {"suffix": [answer]} if answer else {}
        return self._process(image, self._processor.image_token + asked, **suffix)

    def _without_photo(self, tokens: Tokens) -> dict[str, Any]:
        is_answer = torch.arange(len(tokens.ids))[None] >= tokens.start
        return super()._without_photo(tokens) | {"token_type_ids": is_answer.long()}


def dialogue_of(kind: str, processor: Any, settings: Mapping[str, object]) -> Dialogue:
    if kind == "paligemma":
        return _PaliGemma(processor, settings)
    has_template = processor.chat_template or getattr(processor.tokenizer, "chat_template", None)
    return (_Chat if has_template else _Continuation)(processor, settings)


def _template_of(processor: Any) -> str:
    """The processor's chat template, or else the tokenizer's, with any date fixed at today's."""
    template = processor.chat_template or processor.tokenizer.get_chat_template()
    now = datetime.datetime.now()
    return re.sub(
        r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""",
        lambda call: json.dumps(now.strftime(call[2])),
        template["default"] if isinstance(template, dict) else template,
    )


def shared_length(sequences: list[list[int]]) -> int:
    """How many tokens they all start with."""
    differing = (n for n, ids in enumerate(zip(*sequences, strict=False)) if len(set(ids)) > 1)
    return next(differing, min(map(len, sequences)))


def reason_of(error: Exception) -> str:
    """A library's message, as one short sentence."""
    return (" ".join(str(error).split())[:300] or type(error).__name__).rstrip(".") + "."
