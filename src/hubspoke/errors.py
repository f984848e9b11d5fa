"""The one error that means a mistake in the user's input, and help in wording it."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the mend."""


def suggest(name: str, valid: Iterable[str], *, prefix: str = "") -> str:
    """A sentence that offers the near miss of `name`, or else lists the valid names."""
    names = list(valid)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {prefix}{close[0]}?"
    return f"Choose from: {', '.join(names)}."
