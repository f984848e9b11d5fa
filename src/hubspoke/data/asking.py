"""The words in which a generative model is asked a set's question."""

import itertools
import re
import string
from collections.abc import Sequence

LETTERS = string.ascii_uppercase
# The last two are those of LLaVA-1.5 (Liu et al. 2023), with which most published scores are made.
YES_OR_NO = "Answer yes or no."
BY_LETTER = "Answer with the option's letter from the given choices directly."
IN_BRIEF = "Answer the question using a single word or phrase."
INSTRUCTIONS = {"question": YES_OR_NO, "choice": BY_LETTER, "open": IN_BRIEF}
_SAYS_YES_OR_NO = re.compile(r"\byes\W*(?:or\W*)?no\b|\bno\W+or\W+yes\b", re.IGNORECASE)
_SAYS_IN_BRIEF = re.compile(
    r"\b(?:answer|respond|reply)\b[^?]{0,40}\b(?:words?|phrase|number|brief\w*|short\w*|concise\w*)"
    r"\b[^?]*$|\b(?:short|brief|one.word) answer\b",
    re.IGNORECASE,
)


def yes_no_request(question: str) -> str:
    """The question, with the instruction to answer yes or no unless it has one."""
    return question if _SAYS_YES_OR_NO.search(question) else f"{question.rstrip()} {YES_OR_NO}"


def open_request(question: str) -> str:
    """The question, with the instruction to answer briefly unless it has one."""
    return question if _SAYS_IN_BRIEF.search(question) else f"{question.rstrip()}\n{IN_BRIEF}"


def choice_request(question: str, options: Sequence[str]) -> str:
    """The question, a line for each option, and the instruction to answer with a letter."""
    lines = (f"{LETTERS[n]}. {' '.join(option.split())}" for n, option in enumerate(options))
    return "\n".join([question, *lines, BY_LETTER])


def options_in(request: str) -> list[str]:
    """The options of what `choice_request` gave, in their order."""
    lines = request.split("\n")[-2::-1]
    later = list(itertools.takewhile(lambda line: not line.startswith("A. "), lines))
    return [line[len("A. ") :] for line in lines[len(later) :: -1]]
