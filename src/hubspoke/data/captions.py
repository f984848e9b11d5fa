"""Makes captions uniform, so that their form cannot give a label away."""

import re


def normalise(caption: str) -> str:
    """Lower case, single spaces, no space before punctuation and none at the end."""
    text = " ".join(caption.lower().split())
    text = re.sub(r" (?=[,.;:!?]|'s\b)", "", text)
    text = re.sub(r"([,;])(?=[^\W\d])", r"\1 ", text)
    return text.rstrip(",.;:!? ") or text


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def foiled_word(caption: str, foil: str) -> str | None:
    """The one word of the foil that the caption lacks, if there is exactly one."""
    new = set(words(foil)) - set(words(caption)) - {"a", "an"}
    return new.pop() if len(new) == 1 else None
