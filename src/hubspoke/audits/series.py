"""A folder of checkpoints is a series, in the order of its steps."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_STEP = re.compile(r"(?:(.*)[/\\])?(?:checkpoint|step|epoch)[-_](\d+)(?:\.pt)?[/\\]?")
_OF_ONE_MODEL = "config.json", "adapter_config.json"


def with_checkpoints(name: str, model: object) -> Iterator[tuple[str, object]]:
    """The model itself, or each checkpoint in its folder, unless that holds a model of its own."""
    folder = Path(model).expanduser() if isinstance(model, str | os.PathLike) else None
    is_folder = folder and os.path.isdir(folder)
    if folder and is_folder and not any((folder / file).exists() for file in _OF_ONE_MODEL):
        found = [(int(step[2]), p) for p in folder.iterdir() if (step := _STEP.fullmatch(p.name))]
        if found:
            yield from ((f"{name.rstrip('/')}/{path.stem}", path) for _, path in sorted(found))
            return
    yield name, model


def places_in_series(names: Iterable[str]) -> dict[str, tuple[str, int]]:
    """The series and the step of each model that is named as one of several checkpoints."""
    found = {name: (s[1] or "", int(s[2])) for name in names if (s := _STEP.fullmatch(name))}
    sizes = Counter(series for series, _ in found.values())
    return {name: place for name, place in found.items() if sizes[place[0]] > 1}
