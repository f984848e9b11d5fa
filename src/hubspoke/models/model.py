"""A model of any kind: what it is, and how to compute its outputs."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hubspoke.cache.store import Work
from hubspoke.data.benchmark import Items
from hubspoke.queries.query import Answer, Query
from hubspoke.runs.cards import Offers
from hubspoke.runs.training_photos import TrainingPhotos


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    identity: Mapping[str, Any] = field(default_factory=dict)
    """What the manifest records of it."""
    key: str | None = None
    """Identifies all that its outputs depend on. With none, nothing made from them is cached."""
    description: str = ""
    """What kind of model it is, in plain words."""
    threshold: float | None = None
    """The score above which it takes a caption for true."""
    answers_questions: bool = False
    """Whether it is generative: it has a threshold of 0 on yes/no questions, picks an option by
    its letter, and writes answers."""
    answers_without_photo: bool = False
    takes_several_photos: bool = False
    is_served: bool = False
    """Whether a server runs it, so that each pass is a request."""
    prompts: int = 1
    """Several are its read-outs, and are treated as a study treats seeds."""

    offers: Offers = "scores"
    has_blind_self: bool = False
    """Whether its scores with no photo are a blind baseline."""
    takes_new_inputs: bool = True
    """Whether it can score a photo or a text that is in no set, as stored vectors cannot."""
    may_look_up: bool = False
    """Whether it is a user's object, which may know only the photos and texts of their sets."""
    takes_descriptions: bool = False
    """Whether it can be asked a yes/no question that follows a description of the photo."""
    has_untrained_self: bool = False
    """Whether it gives the output `untrained`."""
    gets_maps: bool = True
    """Whether an audit explains a few of its scores unasked."""
    text_reader: object = None
    """What knows which tokens it reads of a text, for the functions of `spokes.tokens`."""
    training_photos: TrainingPhotos | None = None
    processor_settings: Sequence[str] | None = None
    """The names that `--processor` may set, if it is generative."""

    is_costly: bool = False
    """Whether each new pairing of a photo and a text needs a pass of the whole model."""
    advice: Sequence[str] = ()
    """The flags of its own that would make it quicker."""
    warnings: Sequence[str] = ()


class Model(abc.ABC):
    info: ModelInfo

    def check(self, items: Items, *, looks_inside: bool = True) -> None:  # noqa: B027
        """Tries the model on a few items, which may narrow its `info`. It runs before any plan."""

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Any]]:
        """All that its stores must hold for `compute` to answer these queries with no pass."""
        return ()

    @abc.abstractmethod
    def compute(self, items: Items, query: Query) -> Answer: ...

    def close(self) -> None:  # noqa: B027
        """Frees what can be made again, such as weights. It can still be used after."""
