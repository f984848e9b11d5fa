"""Runs the turns about one photo, with what they all start with computed once."""

import copy
import enum
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hubspoke.errors import InputError
from hubspoke.models.generative.dialogue import Dialogue, Tokens, Turn, shared_length
from hubspoke.progress import note
from hubspoke.spokes.engine import batch_size, like_weights

_BATCH = 16
# Of the logits' spread. Half precision alone is off by a few hundredths of it.
_TOLERANCE, _HALF_TOLERANCE = 1e-4, 5e-2

Read = tuple[Turn, Tokens, Tensor]
"""A turn, its tokens, and (positions that are read, vocabulary) log-probabilities."""


class Sharing(enum.IntEnum):
    """Which turns of one photo may run on one cached prefix."""

    NONE = 0
    SAME_REQUEST = 1
    ALL = 2


class Passes:
    def __init__(self, name: str, model: Any, dialogue: Dialogue) -> None:
        self._name, self._model, self.dialogue = name, model, dialogue
        self._batch = batch_size(_BATCH)
        self._with_offsets = [own for own in model.modules() if hasattr(own, "rope_deltas")]

    def read(
        self, image: Image.Image | None, turns: Sequence[Turn], sharing: Sharing
    ) -> Iterator[Read]:
        """Each distinct turn, in any order. A turn that shares nothing is one plain pass."""
        groups: dict[object, list[Turn]] = {}
        for turn in dict.fromkeys(turns):
            shared = {Sharing.NONE: turn, Sharing.SAME_REQUEST: turn.asked, Sharing.ALL: None}
            groups.setdefault(shared[sharing], []).append(turn)
        with self.out_of_memory_explained():
            for group in groups.values():
                yield from self._on_one_prefix(image, group)

    @property
    def offsets(self) -> list[Any]:
        """What Qwen-VL keeps of a prefix outside its cache: where its rotary positions go on."""
        return [own.rope_deltas for own in self._with_offsets]

    @offsets.setter
    def offsets(self, values: Sequence[Any]) -> None:
        for module, value in zip(self._with_offsets, values, strict=True):
            module.rope_deltas = value

    def start(self, inputs: Mapping[str, Any], places: range) -> tuple[Tensor, dict[str, Any]]:
        """A pass from the first token: log-probabilities at places from its end, and the cache."""
        # The last photo's offset would be added to a text with none.
        self.offsets = [None] * len(self._with_offsets)
        return self._forward(inputs, [places])

    def go_on(self, batch: list[Tokens], shared: int, cache: Mapping[str, Any]) -> Sequence[Tensor]:
        """What each row reads after its `shared` tokens, which are its row of the cache."""
        rests = [own.ids[shared : own.stop] for own in batch]
        longest = max(map(len, rests))
        # Padding follows all that is read, so under causal attention it needs no mask.
        ids = torch.tensor([rest + rest[-1:] * (longest - len(rest)) for rest in rests])
        end = shared + longest
        places = [range(max(own.read.start, shared) - end, own.read.stop - end) for own in batch]
        read, _ = self._forward({"input_ids": ids, "use_cache": True, **cache}, places)
        return torch.split(read, [len(own) for own in places])

    @contextmanager
    def out_of_memory_explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            raise InputError(
                f"{self._name} ran out of memory on one photo and one text. Give it fewer pixels "
                "with --processor, or use a device with more memory. What is done is kept."
            ) from None

    def safe_sharing(self) -> Sharing:
        """The most that can be shared with the same outputs as plain passes."""
        rng = np.random.default_rng(0)
        # A model that cuts photos into tiles cuts few from a thin one.
        image = Image.fromarray(rng.integers(0, 256, (56, 224, 3), np.uint8))
        turn = Turn("Is there a dog on a bench, or a cat by a wall?", "a dog on a bench")
        others = {
            Sharing.ALL: Turn(f"What is in the photo? {turn.asked}", turn.answer),
            Sharing.SAME_REQUEST: Turn(turn.asked, "two horses in a field at night"),
        }
        ((*_, plain),) = self.read(image, [turn], Sharing.NONE)
        spread = plain.std(dim=1).mean()
        tolerance = _TOLERANCE if self._model.dtype == torch.float32 else _HALF_TOLERANCE
        for sharing, other in others.items():
            try:
                found = {own: read for own, _, read in self.read(image, [other, turn], sharing)}
            except InputError:
                raise
            except Exception:  # A model whose cache is of another kind may fail in any way.
                continue
            if (found[turn] - plain).square().mean().sqrt() <= tolerance * spread:
                return sharing
        return Sharing.NONE

    def _on_one_prefix(self, image: Image.Image | None, turns: list[Turn]) -> Iterator[Read]:
        tokens = [self.dialogue.tokens(turn, has_photo=image is not None) for turn in turns]
        inputs = self.dialogue.inputs(turns[0], image)
        whole, first = inputs["input_ids"][0].tolist(), tokens[0]
        shared = shared_length([own.ids for own in tokens])
        earliest = min(shared, *(own.read.start for own in tokens))
        tail = first.ids[min(shared, first.start) :]
        if not shared or whole[len(whole) - len(tail) :] != tail:
            # The texts differ before the photo, so there is no prefix to share.
            if len(turns) == 1:
                raise InputError(
                    f"The processor of {self._name} does not end with the answer's own tokens. "
                    "Pass hubspoke.audit an object with score(images, texts): see docs/audit.md."
                )
            for turn in turns:
                yield from self._on_one_prefix(image, [turn])
            return

        prefix = first_tokens(inputs, len(whole) - len(first.ids) + shared)
        # A model needs one position to read, even if all that are wanted come later.
        earliest = min(earliest, shared - 1)
        prefix["use_cache"] = len(turns) > 1
        early, cache = self.start(prefix, range(earliest - shared, 0))
        waiting = []
        for turn, own in sorted(
            zip(turns, tokens, strict=True), key=lambda pair: pair[1].read.stop
        ):
            in_prefix = early[own.read.start - earliest : own.read.stop - earliest]
            if own.read.stop <= shared:
                yield turn, own, in_prefix
            else:
                waiting.append((turn, own, in_prefix))
        yield from self._in_batches(waiting, shared, cache)

    def _in_batches(
        self, waiting: list[Read], shared: int, cache: Mapping[str, Any]
    ) -> Iterator[Read]:
        """Adds what is read after the prefix. A batch that does not fit is halved."""
        while waiting:
            batch = waiting[: self._batch]
            try:
                late = self.go_on(
                    [own for _, own, _ in batch], shared, _repeated(cache, len(batch))
                )
            except RuntimeError as error:
                if len(batch) == 1 or not _is_out_of_memory(error):
                    raise
                self._batch = len(batch) // 2
                note(f"{self._name} is short of memory, and goes on in batches of {self._batch}.")
                continue
            for (turn, own, early), rest in zip(batch, late, strict=True):
                yield turn, own, torch.cat([early, rest])
            waiting = waiting[len(batch) :]

    def _forward(
        self, inputs: Mapping[str, Any], places: Sequence[range]
    ) -> tuple[Tensor, dict[str, Any]]:
        """Log-probabilities at each row's places, which count from its end, and the cache."""
        rows = [row for row, own in enumerate(places) for _ in own]
        columns = [column for own in places for column in own]
        moved = {
            name: like_weights(value, self._model) if isinstance(value, Tensor) else value
            for name, value in inputs.items()
        }
        # The output layer sees only those places. What the model does to its logits still applies.
        hook = self._model.get_output_embeddings().register_forward_pre_hook(
            lambda _, hidden: hidden[0][rows, columns][None]
        )
        with hook, torch.no_grad():
            output = self._model(**moved)
        # Older versions of transformers, and models with code of their own, have the second name.
        cache = {name: own for name, own in output.items() if name in ("cache", "past_key_values")}
        return output.logits[0].float().log_softmax(dim=1), cache


def first_tokens(inputs: Mapping[str, Any], count: int) -> dict[str, Any]:
    """Cuts each input that has a value for every token."""
    shape = inputs["input_ids"].shape
    return {
        name: value[:, :count]
        if isinstance(value, Tensor) and value.shape[:2] == shape and "pixel" not in name
        else value
        for name, value in inputs.items()
    }


def _repeated(cache: Mapping[str, Any], rows: int) -> dict[str, Any]:
    """A copy with that many rows, since a pass changes its cache."""
    ((name, copied),) = copy.deepcopy(dict(cache)).items()
    copied.reorder_cache(torch.zeros(rows, dtype=torch.long))
    return {name: copied}


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has a class for it."""
    said = "out of memory" in str(error) or "can't allocate memory" in str(error)
    return said or isinstance(error, torch.OutOfMemoryError)
