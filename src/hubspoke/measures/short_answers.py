"""When two short answers are the same, by the rules of VQA's evaluation (Antol et al. 2015)."""

import re
from collections.abc import Iterable

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_DIGITS = {"none": "0"} | {word: str(number) for number, word in enumerate(_NUMBER_WORDS)}
_ARTICLES = "a", "an", "the"
# By their ending. VQA leaves out those, such as "we'll", that are a word without the apostrophe.
_CONTRACTED = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were "
    "wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it somebody someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
    "": "ma'am o'clock 'ow's'at 'twas y'all",
}
_CONTRACTIONS = {
    word[: mark.start()] + word[mark.end() :]: word
    for ending, stems in _CONTRACTED.items()
    for word in (stem + ending for stem in stems.split())
    for mark in re.finditer("'", word)
}


def normalised(answer: str) -> str:
    """In lower case, with numbers as digits, and with no article and little punctuation.

    An answer of which that would leave nothing, such as the letter A, is only lower-cased.
    """
    text = answer = " ".join(answer.split())
    has_thousands = re.search(r"\d,\d", answer)
    for mark in _MARKS:
        is_dropped = has_thousands or f"{mark} " in answer or f" {mark}" in answer
        text = text.replace(mark, "" if is_dropped else " ")
    words = re.sub(r"\.(?!\d)", "", text).lower().split()
    kept = [word for word in words if word not in _ARTICLES] or words or answer.split()
    return " ".join(_CONTRACTIONS.get(word, _DIGITS.get(word, word)) for word in kept)


def matches(answer: str, references: Iterable[str]) -> int:
    """How many of the references the answer equals."""
    return list(map(normalised, references)).count(normalised(answer))
