"""A server's address as the user wrote it, and its form with no password or key in it."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from hubspoke.errors import InputError

DEFAULT_CONCURRENCY = 16
"""How many requests a server gets at once."""
_SCHEME = r"(?P<scheme>(?i:https?))://"
_HOST = r"(?P<host>(?:\[[\w:.%]+\]|[\w.-]+)(?::\d{1,5})?)"
_END = r"(?:\?(?P<query>[^#]*))?(?:#(?P<model>.*))?"
# A password may hold any character, and a model's name an @. The first form that fits is taken.
_FORMS = [
    re.compile(f"{_SCHEME}{middle}{_END}")
    for middle in (
        rf"{_HOST}(?P<path>/(?:[^?#@]*/)?v\d[^?#@]*)",
        rf"(?P<login>.*?)@{_HOST}(?P<path>/[^?#@]*)",
        rf"{_HOST}(?P<path>/[^?#@]*)",
        rf"(?:(?P<login>.*)@)?{_HOST}(?P<path>)",
    )
]
_ANY_ADDRESS = re.compile(r"\s*(?:\w+:/+[^/]*:[^/]*@|\w+://|[^/\s]+:[^/]*@[^/]+/)")


@dataclass(frozen=True)
class Address:
    base: str
    """Such as http://HOST/v1."""
    model: str | None
    login: str = field(default="", repr=False)
    """USER:PASSWORD."""
    query: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.base}#{self.model}" if self.model else self.base


def is_address(text: object) -> bool:
    """Whether it is meant for an address, even a mistyped one. No path or name on a hub is."""
    return isinstance(text, str) and bool(_ANY_ADDRESS.match(text))


def read_address(text: str) -> Address:
    """Raises `InputError`, which does not repeat the text, since a password may be in it."""
    if not (found := next(filter(None, (form.fullmatch(text.strip()) for form in _FORMS)), None)):
        raise InputError(
            "A model's address cannot be read. Write http://HOST/v1 or https://HOST/v1, with "
            "#MODEL after it if the server has several."
        )
    parts = found.groupdict()
    path = parts["path"].rstrip("/").removesuffix("/chat/completions") or "/v1"
    base = f"{parts['scheme'].lower()}://{parts['host']}{path}"
    login = unquote(parts.get("login") or "")
    return Address(base, parts["model"] or None, login, parts["query"] or "")


def without_secrets(text: str) -> str:
    """An address with no login and no query, or any other text as it is."""
    return str(read_address(text)) if is_address(text) else text
