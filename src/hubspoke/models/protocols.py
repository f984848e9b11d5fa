"""What a user's own model must offer to be audited."""

from typing import Any, Protocol, runtime_checkable

from PIL.Image import Image


@runtime_checkable
class Scorer(Protocol):
    """A model that scores a photo and a text together.

    It may also have a `threshold`, above which a score means that the two match, and a
    `revision`, a string that changes whenever its scores do, under which they are cached. With
    `layer_vectors(images, texts)`, which gives (pairs, layers, dims), an audit looks inside it.
    It must give the same score for the same pair, and gets large photos a few at a time.
    """

    def score(self, images: list[Image], texts: list[str], /) -> Any:
        """One number for each image with the text at the same place. Higher is a better match."""


@runtime_checkable
class DualEncoder(Protocol):
    """A model that encodes photos and texts apart. Their cosine is its score.

    It may also have a `threshold` on that cosine, and a `revision`, as a `Scorer` may.
    """

    def encode_images(self, images: list[Image], /) -> Any:
        """(images, dims), as an array or a tensor."""

    def encode_texts(self, texts: list[str], /) -> Any:
        """(texts, dims), as an array or a tensor."""
