"""Reads a chat completion: its text, its tokens' probabilities, and the answer in either."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hubspoke.cache.spoke import RefusedError
from hubspoke.data.asking import LETTERS
from hubspoke.measures.short_answers import normalised

# What a word gets in place of a log-probability, if the text says another, and if it says none.
_OTHER_SAID, _NONE_SAID = math.log(1e-4), math.log(1e-9)
# OpenAI gives -9999 to a token that is too unlikely to have a number.
_LEAST = -100.0
_BEFORE_ANSWER = r"(?i:\b(?:answer|option|choice)\b(?:\W*is)?\W*)"
_LEAD_IN = rf"\W*(?:(?i:the )?(?i:correct |right )?{_BEFORE_ANSWER})?"
_SPACES = str.maketrans("\u2581\u0120", "  ")
"""Some servers give a token as its tokenizer spells it."""
_YES_OR_NO = (r"^\W*(yes|no)\b", rf"{_BEFORE_ANSWER}(yes|no)\b", r"[.,:\n]\W*(yes|no)\W*$")
# The A of "A dog" is no answer, so a letter must stand alone, or before a mark.
_ALONE = r"([A-Z])(?=[ \t]*(?:$|[.):,*\]\n-])|\s+\()"
_LETTER = rf"^\W*{_ALONE}", rf"{_BEFORE_ANSWER}{_ALONE}", r"\(([A-Z])\)", r"^\W*([a-z])\W*$"


Top = Sequence[tuple[str, float]]
"""The likeliest tokens at one place, with their log-probabilities."""


class Reply(NamedTuple):
    text: str
    """Without any thinking."""
    steps: Sequence[tuple[str, Top]]
    """Each token that it said, with the likeliest at its place. Empty if there are no logprobs."""
    has_thought: bool
    is_cut: bool
    """Whether it ended at the limit on tokens."""
    model: str
    tokens_in: int | None
    tokens_out: int | None


def read_reply(body: Mapping[str, Any]) -> Reply:
    """Raises `LookupError` or `TypeError` if it is not a whole completion."""
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    if ending == "content_filter":
        raise RefusedError("the server's filter blocks it", "its finish_reason is content_filter")
    if ending in ("abort", "error"):
        raise LookupError(ending)
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    thought, closing, text = content.rpartition("</think>")
    if not closing and content.lstrip().startswith("<think>"):
        thought, text = content, ""
    thinking = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    thoughts = (
        thought,
        closing,
        thinking,
        message.get("reasoning_content"),
        message.get("reasoning"),
    )
    tokens = (choice.get("logprobs") or {}).get("content") or []
    steps = [
        (token["token"], [(each["token"], _bounded(each["logprob"])) for each in top])
        for token in tokens
        if (top := token.get("top_logprobs"))
    ]
    return Reply(
        text.strip(),
        steps,
        has_thought=any(thoughts),
        is_cut=ending == "length",
        model=str(body.get("model") or ""),
        tokens_in=usage.get("prompt_tokens"),
        tokens_out=usage.get("completion_tokens"),
    )


def _bounded(log_p: float | None) -> float:
    """JSON has no minus infinity, for which llama.cpp writes null."""
    if log_p is not None and math.isnan(log_p):
        raise ValueError("NaN")
    return _LEAST if log_p is None else min(max(float(log_p), _LEAST), 0)


def answer_in(reply: Reply, words: Sequence[str]) -> list[float]:
    """Each word's log-probability as the answer, after any lead-in such as "Answer:" or "**"."""
    said, log_p = "", 0.0
    for token, top in reply.steps:
        if _word_of(token, words) and re.fullmatch(_LEAD_IN, said):
            return [log_p + each for each in log_probabilities(top, words)]
        said, log_p = said + token.translate(_SPACES), log_p + dict(top).get(token, _LEAST)
    return log_probabilities(reply.steps[0][1], words)


def _word_of(token: str, words: Sequence[str]) -> str | None:
    """A word in lower case counts in any case. A letter does not, since "a" is a word too."""
    said = token.translate(_SPACES).strip(" (*")
    return next((word for word in (said, said.lower()) if word in list(words)), None)


def log_probabilities(top: Top, words: Sequence[str]) -> list[float]:
    """Of each word, summed over its spellings.

    A word that is not listed is no likelier than the last that is, and has at most its share of
    what they leave. It gets that bound.
    """
    found = dict.fromkeys(words, 0.0)
    for token, log_p in top:
        if word := _word_of(token, words):
            found[word] += math.exp(log_p)
    listed = [math.exp(log_p) for _, log_p in top]
    # Rounding may leave nothing, or less.
    bound = min(*listed, max(1 - sum(listed), math.exp(_NONE_SAID)))
    return [math.log(found[word] or bound) for word in words]


def as_if_certain(said: int | None, count: int) -> list[float]:
    """Stands for the log-probabilities of some words, of which a text says that one, or none."""
    return [_NONE_SAID if said is None else 0 if n == said else _OTHER_SAID for n in range(count)]


def yes_or_no_in(text: str) -> int | None:
    """0 for yes, 1 for no, and None for neither."""
    found = (re.search(pattern, text, re.IGNORECASE) for pattern in _YES_OR_NO)
    return next((("yes", "no").index(word[1].lower()) for word in found if word), None)


def option_in(text: str, options: Sequence[str]) -> int | None:
    """The option that a text gives by its letter or in full. None is picked if that is unclear."""
    if len(set(re.findall(r"\(([A-Z])\)", text))) > 1 and not re.search(_BEFORE_ANSWER, text):
        return None
    for pattern in _LETTER:
        letters = {letter.upper() for letter in re.findall(pattern, text)}
        if len(letters) == 1 and (place := LETTERS.index(letters.pop())) < len(options):
            return place
    said = normalised(re.sub(rf"^\W*{_BEFORE_ANSWER}", "", text))
    same = [place for place, option in enumerate(options) if normalised(option) == said]
    return same[0] if len(same) == 1 else None
