"""What the evaluation needs of a model, whatever its kind."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.benchmark import Items
from hubspoke.errors import InputError
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.runs.cards import Offers
from hubspoke.runs.training_photos import TrainingPhotos
from hubspoke.cache.store import Work


class Bound(abc.ABC):
    """A model on some items. It pairs the photo of any row with the text of any other."""

    @abc.abstractmethod
    def logits(self, photos: Integers, texts: Integers) -> Floats:
        """(read-outs, pairings). Higher says "foil", and 0 is the threshold if there is one.

        A frozen hub has two read-outs: the paper's probe, and the converged one. A generative
        model has one for each prompt.
        """

    def unshifted_logits(self, photos: Integers, texts: Integers) -> Floats:
        """Its logits before `Model.threshold` is added, which may round differences away."""
        return self.logits(photos, texts)

    def vectors(self, photos: Integers, texts: Integers) -> dict[str, NDArray[np.float32]]:
        """(pairings, dims) in each space that it has: `joint`, or `vision` and `language`."""
        return {}

    def inside(self, photos: Integers, texts: Integers, others: Integers | None) -> HiddenStates:
        """For a model that offers more than scores. `others` are rows with a photo to swap in."""
        raise NotImplementedError

    def text_vectors(self, texts: Integers) -> NDArray[np.float32] | None:
        """(texts, dims) of unit length, if it has a tower that reads a text alone."""
        return None

    def yes_or_no(self, photos: Integers, texts: Integers) -> Floats | None:
        """(prompts, pairings): the probability that it gives either answer, if it is generative."""
        return None

    def release(self) -> None:  # noqa: B027
        """Frees what can be made again, such as weights. It can still be used after."""


class Model(abc.ABC):
    identity: dict[str, Any]
    """What the manifest records of it."""
    key: str | None = None
    """Identifies all that its outputs depend on. With none, nothing made from them is cached."""
    description: str = ""
    """What kind of model it is, in plain words."""
    has_threshold: bool = True
    threshold: float = 0
    """In its own scores. Its logits are this minus its score."""
    is_costly: bool = False
    """Whether each new pairing of a photo and a text needs a pass of the whole model."""
    answers_questions: bool = False
    """Whether it has a threshold on yes/no questions, even if it has none on captions."""
    offers: Offers = "scores"
    takes_new_inputs: bool = True
    """Whether it can score a photo or a text that is in no set, as stored vectors cannot."""
    gets_maps: bool = True
    """Whether an audit explains a few of its scores unasked."""
    prompts: int = 1
    """Several are its read-outs, and are treated as a study treats seeds."""
    processor_settings: Sequence[str] | None = None
    """The names that `--processor` may set, if it is generative."""
    training_photos: TrainingPhotos | None = None
    warnings: Sequence[str] = ()
    advice: Sequence[str] = ()
    """The flags of its own that would make it quicker."""

    @abc.abstractmethod
    def on(self, items: Items) -> Bound: ...

    def check(self, items: Items) -> None:  # noqa: B027
        """Makes the checks that take a while, once the quick ones of all models have passed."""

    def work(self, items: Items, photos: Integers, texts: Integers) -> Sequence[Work[Any]]:
        """What it would encode to score these pairings of rows, for an estimate or a cluster."""
        return ()

    def inside_work(
        self, items: Items, photos: Integers, texts: Integers, others: Integers | None
    ) -> Sequence[Work[Any]]:
        """The same for `Bound.inside`."""
        return ()

    def require_new_inputs(self, name: str) -> None:
        if not self.takes_new_inputs:
            raise InputError(
                f"{name} reads stored vectors, so no part of a photo can be hidden from it. Train "
                "it on spokes that encode."
            )

    def without_photo(self) -> "Model | None":
        """Itself with no photo, if that is a blind baseline."""
        return None

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        """Which texts it cuts short, if that is known."""
        return None

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        """What it reads of each text, if that is known. Texts with equal values are one input."""
        return None
