"""A model as the user named it or handed it over."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hubspoke.addresses import DEFAULT_CONCURRENCY
from hubspoke.models.prompt_settings import PromptSettings

if TYPE_CHECKING:
    from hubspoke.models.tower_memory import TowerMemory


@dataclass(frozen=True)
class ModelSource:
    name: str
    """Its name in the results."""
    model: object
    """A name on the Hugging Face hub, a path, or an object."""
    trust_code: bool
    prompt_settings: PromptSettings = field(default_factory=PromptSettings)
    device: str = "cpu"
    """Where it will run, which under Ray is a worker's device."""
    is_local: bool = True
    """Whether it will run in this process."""
    concurrency: int = DEFAULT_CONCURRENCY
    most_requests: int | None = None
    """These two are for a served model."""
    base: object = None
    """The model that `--twin` names."""
    is_in_series: bool = False
    memory: "TowerMemory | None" = None
    """What loaded dual encoders share. With none, nothing is shared."""

    @property
    def place(self) -> str | None:
        """The name or path as it was written, or None for an object."""
        return os.fspath(self.model) if isinstance(self.model, str | os.PathLike) else None

    @property
    def path(self) -> Path | None:
        """The file or folder that it names, if that exists."""
        if self.place is None:
            return None
        path = Path(self.place).expanduser().resolve()
        return path if path.exists() else None
