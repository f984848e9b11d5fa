"""Tries a generative model on the user's first items, before any long work."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from hubspoke.errors import InputError
from hubspoke.models.generative.backend import Turn
from hubspoke.models.generative.dialogue import PASS_AN_OBJECT, Images, reason_of
from hubspoke.models.generative.passes import Passes, Sharing
from hubspoke.models.widening import in_float32

_TOLERANCE = 1e-4
"""The largest error that counts as agreement, as a share of the outputs' spread."""


class Trial(NamedTuple):
    sharing: Sharing
    """The most that can be shared with the same outputs as plain passes."""
    reads_text_alone: bool
    """Whether it runs with no photo."""


def try_model(passes: Passes, image: Images | None, turns: Sequence[Turn]) -> Trial:
    """Raises `InputError` if the model cannot score these turns.

    Outputs are compared in float32. The rounding of half precision is as large as the effect of a
    wrong cache, and would hide it.
    """
    turns = list(dict.fromkeys(turns))
    with _failure_explained(passes.name):
        plain = [passes.plain(image, turn) for turn in turns]
    images = [image]
    with contextlib.suppress(Exception):  # A model that needs a photo may fail in any way.
        passes.plain(None, turns[0])
        images = [image, None] if image else [None]
    reads_text_alone = None in images
    with in_float32(passes.model) as widened:
        try:
            if widened:
                plain = [passes.plain(image, turn) for turn in turns]
        except Exception:  # Its kernels take only half precision, so nothing can be compared.
            return Trial(Sharing.NONE, reads_text_alone)
        expected = dict(zip(turns, plain, strict=True))
        sharing = _most_shared(passes, image, expected)
        if sharing == Sharing.NONE:
            _require_causal(passes, image, expected)
        elif len(images) > 1:
            shared = [turn for turn in turns if turn.answer] or turns
            blind = {turn: passes.plain(None, turn) for turn in shared}
            # With no photo, two requests may have no first token to share.
            if _most_shared(passes, None, blind) == Sharing.NONE:
                sharing = Sharing.NONE
    return Trial(sharing, reads_text_alone)


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether two (rows, values) outputs differ only as sums in another order do in float32."""
    if found.shape != expected.shape:
        return False
    # Chameleon gives the tokens that it must not say the lowest logit that there is.
    is_possible = (expected > -1e4).all(dim=0)
    found, expected = found[:, is_possible], expected[:, is_possible]
    errors = (found - expected).square().mean(dim=1).sqrt()
    return bool((errors <= _TOLERANCE * expected.std(dim=1)).all())


def _most_shared(passes: Passes, image: Images | None, expected: dict[Turn, Tensor]) -> Sharing:
    # With these, the shared prefix ends as early as it ever can.
    other_answers = [_answered_otherwise(turn) for turn in expected if turn.answer]
    other_request = [_asked_otherwise(next(iter(expected)))]
    for sharing, others in ((Sharing.ALL, other_request), (Sharing.SAME_REQUEST, other_answers)):
        with contextlib.suppress(Exception):  # A cache of another kind may fail in any way.
            unshared = passes.unshared
            read = passes.read(image, [*others, *expected], sharing)
            found = {turn: log_p for turn, _, log_p in read}
            # Plain passes agree with plain passes, and show nothing of the cache.
            is_tried = others and passes.unshared == unshared
            if is_tried and all(agree(found[turn], log_p) for turn, log_p in expected.items()):
                return sharing
    return Sharing.NONE


def _require_causal(passes: Passes, image: Images | None, expected: dict[Turn, Tensor]) -> None:
    """Raises `InputError` if the model sees a caption's later words as it predicts the first."""
    for turn in [turn for turn in expected if turn.answer and not expected[turn].isnan().any()][:1]:
        if not agree(passes.plain(image, _answered_otherwise(turn))[:1], expected[turn][:1]):
            raise InputError(
                f"{passes.name} reads all of a caption as it predicts each word, so it gives no "
                "likelihood. Pass --scoring yes_no."
            )


def _asked_otherwise(turn: Turn) -> Turn:
    return turn._replace(asked="Look." if turn.asked.startswith("Is") else "Is it red?")


def _answered_otherwise(turn: Turn) -> Turn:
    return turn._replace(answer="a dog" if turn.answer.startswith("no") else "no dog")


@contextlib.contextmanager
def _failure_explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each family checks its inputs in its own way.
        raise InputError(
            f"{name} fails on what its processor makes of a photo and a text: {reason_of(error)} "
            "Check that the processor and its chat template are those of this checkpoint, and that "
            f"the longest text fits the model. Or {PASS_AN_OBJECT}"
        ) from error
