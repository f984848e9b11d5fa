"""Takes the author's folders out of a report, which is made to be sent."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

import polars as pl
from pydantic import BaseModel

from hubspoke.runs.snapshot import Snapshot

Stored = TypeVar("Stored", bound=BaseModel)
# These fields hold a user's own text, or a photo, which stay as they are.
_VERBATIM = {"caption", "captions", "foil", "words", "text", "prompts", "thumbnail"}
# A spoke or a fusion is named as KIND:PATH or PATH:CLASS.
_NAMED = re.compile(r"(?:\w\w+:)?(.*?)(?::\w+)?", re.DOTALL)
_ROOT = re.compile(r"(?<![\w./\\~])(?:/|[A-Za-z]:[\\/]|\\\\)")


class ShortPaths:
    """Shortens the absolute paths that a run has stored, and those of other files beside them.

    A run may come from another system, so the paths of Windows and of POSIX are both known.
    """

    def __init__(
        self, stored: Snapshot, settings: Mapping[str, Any], photos: Collection[str]
    ) -> None:
        self._names = _distinct_ends([card.name for card in stored.cards.judged])
        self._names |= _distinct_ends(photos)
        facts = {
            key: fact for key, fact in stored.manifest.items() if key not in ("warnings", "cards")
        }
        texts = {*_texts(facts), *_texts(settings), *self._names}
        texts |= {match[1] for text in texts if (match := _NAMED.fullmatch(text))}
        paths = {text: path for text in texts if (path := _absolute(text))}
        folders = (folder for path in paths.values() for folder in path.parents if folder.name)
        self._known = {*paths, *map(str, folders)}
        self._longest = max(map(len, self._known), default=0)

    def text(self, text: str) -> str:
        parts, done = [], 0
        for root in _ROOT.finditer(text):
            if root.start() >= done and (found := self._known_at(text, root.start())):
                parts += [text[done : root.start()], found[1]]
                done = found[0]
        return "".join([*parts, text[done:]])

    def data(self, value: Any) -> Any:
        """The same JSON-like value, with every path in it shortened."""
        if isinstance(value, Mapping):
            return {self.text(key): self._field(key, part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.data, value))
        return self.text(value) if isinstance(value, str) else value

    def model(self, stored: Stored) -> Stored:
        return stored.model_validate_json(json.dumps(self.data(stored.model_dump())))

    def run(self, stored: Snapshot) -> Snapshot:
        names = {card.name: self.text(card.name) for card in stored.cards.models}
        return replace(
            stored,
            manifest=self.data(stored.manifest),
            results=stored.results.with_columns(pl.col("model", "versus").replace(names)),
            verdicts=list(map(self.model, stored.verdicts)),
        )

    def _field(self, key: str, value: Any) -> Any:
        if key == "thumbnails":
            return {self.text(photo): jpeg for photo, jpeg in value.items()}
        return value if key in _VERBATIM and not isinstance(value, Mapping) else self.data(value)

    def _known_at(self, text: str, start: int) -> tuple[int, str] | None:
        """The end of the longest known path that starts there, and what stands in its place."""
        for end in range(min(start + self._longest, len(text)), start, -1):
            path, following = text[start:end], text[end : end + 1]
            if path not in self._known or re.match(r"[\w-]", following):
                continue
            if path in self._names:
                return end, self._names[path]
            if following in ("/", "\\"):
                return end + 1, ""
            return end, PureWindowsPath(path).name
        return None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part)


def _absolute(text: str) -> PurePath | None:
    paths = (kind(text) for kind in (PurePosixPath, PureWindowsPath))
    return next((path for path in paths if path.is_absolute() and path.name), None)


def _distinct_ends(names: Collection[str]) -> dict[str, str]:
    """For each name that is an absolute path, its fewest last parts that no other name has."""
    ends = {
        name: ["/".join(path.parts[-count:]) for count in range(1, len(path.parts))]
        for name in names
        if (path := _absolute(name))
    }
    uses = Counter([*names, *(end for choices in ends.values() for end in choices)])
    return {
        name: next((end for end in choices if uses[end] == 1), f"{choices[0]} ({number})")
        for number, (name, choices) in enumerate(ends.items(), 1)
    }
