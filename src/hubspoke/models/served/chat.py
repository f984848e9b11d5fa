"""The back end that asks a server, after trying what the server takes and gives."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from PIL import Image

from hubspoke.cache.spoke import RefusedError
from hubspoke.data.asking import LETTERS, open_request, options_in
from hubspoke.data.images.photo import Photo, Pixels, Several, each_of
from hubspoke.errors import InputError
from hubspoke.models.generative.backend import MOST_WRITTEN, PromptFormat, Reading, Sample, Turn
from hubspoke.models.served import replies
from hubspoke.models.served.photos import DataUrls
from hubspoke.models.served.replies import Reply, read_reply
from hubspoke.models.served.server import Server

_PATH, _MOST_THOUGHT = "chat/completions", 4096
_TRIAL = open_request("What is the main colour of this photo?")
_TOP_LOGPROBS, _FEWER_LOGPROBS, _MORE_TRIES_FOR_LOGPROBS = 20, 5, 2
_LETTERS_IN_A_TOKEN = 4


class Chat:
    """A `Backend` for a server of OpenAI's chat protocol. Several threads may use it at once.

    Attributes:
        has_logprobs: if not, answers are read from the text.
        seconds: how long it took over one photo and one question.
    """

    format = PromptFormat(True, "", re.compile("<image>"))

    def __init__(self, server: Server) -> None:
        self.server, self._urls = server, DataUrls(2 * server.concurrency)
        self._model = server.address.model or _only_model(server)
        self._limit_name, self._options = "max_tokens", {"temperature": 0}
        self._top_logprobs, self._thinks, self.has_logprobs = _TOP_LOGPROBS, False, False
        red, blue = (Pixels(Image.new("RGB", (224, 224), colour)) for colour in ("red", "blue"))
        on_red, on_blue = self._first_reply(red), self._first_reply(blue)
        self._usual, self._alone = on_blue, self._tried(None)
        self.has_logprobs = not self._thinks and any(
            r.steps for r in self._few_replies(on_red, red)
        )
        self._sees = on_red.text != on_blue.text or _differ(on_red, on_blue)
        self.identity: Mapping[str, Any] = {
            "model": self._model,
            "answered_as": on_red.model,
            "server": server.address.base,
            "logprobs": self._top_logprobs if self.has_logprobs else 0,
            "thinks": self._thinks,
            "temperature": self._options.get("temperature"),
        }

    @property
    def reads_text_alone(self) -> bool:
        return self._alone is not None

    def warnings(self, name: str) -> Iterator[str]:
        if not self._sees:
            yield (
                f"{name} may not look at photos: it gave one answer on the colour of a red photo "
                "and of a blue one. Check that the server has loaded the model's vision part."
            )
        if self._thinks:
            yield f"{name} thinks first, so a request may take {_MOST_THOUGHT:,} tokens."
        if "temperature" not in self._options:
            yield f"{name} takes no temperature, so its answers are sampled, and may not repeat."
        if not self.has_logprobs:
            yield (
                f"{name} gives no logprobs for its answer, so the text was read. Accuracy needs no "
                "more. But two captions that get the same answer tie, so its pairwise "
                "accuracy, AUROC and grades may be lower than a local model's."
            )

    def try_photo(self, photo: Photo) -> None:
        """Measures a request with a photo of the audit's, whose size may set its cost."""
        self._usual = self._tried(photo) or self._usual

    def takes_several_photos(self) -> bool:
        photos = (Pixels(Image.new("RGB", (224, 224), colour)) for colour in ("red", "blue"))
        return self._tried(Several(tuple(photos))) is not None

    def tokens(self, photo: Photo | None, request: str) -> float:
        """About how many a request takes, in and out. 0 if the server does not count them."""
        if not self._usual.tokens_in:
            return 0
        alone = (self._alone and self._alone.tokens_in) or len(_TRIAL) / _LETTERS_IN_A_TOKEN
        text = alone + (len(request) - len(_TRIAL)) / _LETTERS_IN_A_TOKEN
        photos = len(each_of(photo)) * (self._usual.tokens_in - alone)
        return text + photos + (self._usual.tokens_out or 1)

    def probe(self, sample: Sample) -> None:
        """The server has been tried already."""

    def read(self, photo: Photo | None, turns: Sequence[Turn]) -> list[Reading]:
        readings = {}
        for turn in dict.fromkeys(turns):
            reply = self._asked(photo, turn.asked, with_logprobs=self.has_logprobs)
            if self.has_logprobs:
                yes, no = replies.answer_in(reply, ("yes", "no"))
            else:
                yes, no = replies.as_if_certain(replies.yes_or_no_in(reply.text), 2)
            readings[turn] = Reading(yes - no, math.exp(yes) + math.exp(no))
        return [readings[turn] for turn in turns]

    def letters(self, photo: Photo | None, requests: Sequence[str]) -> list[Sequence[float]]:
        found: list[Sequence[float]] = []
        for request in requests:
            reply = self._asked(photo, request, with_logprobs=self.has_logprobs)
            options = options_in(request)
            if self.has_logprobs:
                found.append(replies.answer_in(reply, LETTERS[: len(options)]))
            else:
                said = replies.option_in(reply.text, options)
                found.append(replies.as_if_certain(said, len(options)))
        return found

    def write(self, photo: Photo | None, requests: Sequence[str]) -> list[str]:
        return [self._asked(photo, request).text for request in requests]

    def release(self) -> None:
        self.server.close()

    def _asked(self, photo: Photo | None, request: str, *, with_logprobs: bool = False) -> Reply:
        """The photos come first, so that a server can keep its work on them."""
        parts = [{"type": "image_url", "image_url": {"url": self._urls(p)}} for p in each_of(photo)]
        message = {"role": "user", "content": [*parts, {"type": "text", "text": request}]}
        body = {"model": self._model, "messages": [message], **self._options}
        body[self._limit_name] = _MOST_THOUGHT if self._thinks else MOST_WRITTEN
        if with_logprobs and self._top_logprobs:
            body |= {"logprobs": True, "top_logprobs": self._top_logprobs}

        def read(content: Any) -> Reply:
            reply = read_reply(content)
            if with_logprobs and self.has_logprobs and not reply.steps:
                raise LookupError("logprobs")
            if self._thinks and reply.is_cut and not reply.text:
                raise RefusedError("it does not finish thinking", f"in {_MOST_THOUGHT:,} tokens")
            return reply

        return self.server.post(_PATH, body, read)

    def _tried(self, photo: Photo | None) -> Reply | None:
        with suppress(RefusedError):
            return self._timed(photo)
        return None

    def _timed(self, photo: Photo | None) -> Reply:
        start = time.perf_counter()
        reply = self._asked(photo, _TRIAL, with_logprobs=not self._thinks)
        if photo:
            self.seconds = time.perf_counter() - start
        return reply

    def _first_reply(self, photo: Photo) -> Reply:
        """Gives up each setting that the server refuses, and leaves a thinking model room."""
        while True:
            try:
                reply = self._timed(photo)
            except RefusedError as refusal:
                self._do_without(refusal.details)
                continue
            if self._thinks or not (reply.has_thought or (reply.is_cut and not reply.text)):
                return reply
            self._thinks = True

    def _do_without(self, complaint: str) -> None:
        if "max_completion_tokens" in complaint and self._limit_name == "max_tokens":
            self._limit_name = "max_completion_tokens"
        elif "temperature" in complaint and self._options:
            self._options = {}
        elif "logprobs" in complaint and self._top_logprobs > _FEWER_LOGPROBS:
            self._top_logprobs = _FEWER_LOGPROBS
        elif self._top_logprobs:
            self._top_logprobs = 0
        else:
            raise InputError(
                f"{self.server.address} refuses a question on a photo: {complaint}. Check that "
                f"{self._model} is a model of that server's, and that it takes photos."
            ) from None

    def _few_replies(self, first: Reply, photo: Photo) -> Iterator[Reply]:
        """A server that has logprobs may leave them out now and then."""
        yield from filter(None, (first, self._usual, self._alone))
        for _ in range(_MORE_TRIES_FOR_LOGPROBS if self._top_logprobs else 0):
            yield self._first_reply(photo)


def _only_model(server: Server) -> str:
    mend = f"Name one, as in {server.address}#MODEL"
    try:
        names = server.get("models", lambda reply: [str(model["id"]) for model in reply["data"]])
    except RefusedError:
        names = []
    if len(names) != 1:
        shown = f": {', '.join(names[:10])}{', ...' * (len(names) > 10)}" if names else ""
        raise InputError(f"{server.address} lists {len(names)} models{shown}. {mend}.")
    return names[0]


def _differ(first: Reply, second: Reply) -> bool:
    """Whether a token's probability differs by more than a server's rounding could make it."""
    return any(
        abs(math.exp(log_p) - math.exp(dict(others).get(token, log_p))) > 0.1
        for (_, top), (_, others) in zip(first.steps, second.steps, strict=False)
        for token, log_p in top
    )
