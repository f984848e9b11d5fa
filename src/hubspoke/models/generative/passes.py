"""Runs the turns about one photo, with what they all start with computed once."""

import copy
import enum
import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from hubspoke.environment import variable
from hubspoke.errors import InputError
from hubspoke.hubs.hub import seeded
from hubspoke.models.generative.anatomy import (
    layers_of,
    longest_unscaled,
    output_layer,
    states_in,
    text_reader,
)
from hubspoke.models.generative.backend import Turn
from hubspoke.models.generative.dialogue import (
    PASS_AN_OBJECT,
    Dialogue,
    Images,
    Tokens,
    count_of,
    reason_of,
    shared_length,
)
from hubspoke.models.generative.distinct_tokens import each_token_once
from hubspoke.models.generative.prefixes import Prefix
from hubspoke.models.generative.unread import only_at, without_logits
from hubspoke.models.hooks import recording
from hubspoke.models.widening import is_half, unrounded
from hubspoke.progress import note
from hubspoke.spokes.engine import batch_size, like_weights

_BATCH = 16
_FIXED_ROWS_ON_GPU, _FIXED_STEP = 8, 8
# Older versions of transformers, and models with code of their own, have the second name.
_CACHES = "cache", "past_key_values"

Read = tuple[Turn, Tokens, Tensor]
"""A turn, its tokens, and (positions that are read, vocabulary) log-probabilities."""
Split = Callable[[Tensor], tuple[Tensor, Tensor]]
"""To (positions, vocabulary) log-probabilities and (positions, layers, dims) states."""


class Sharing(enum.IntEnum):
    """Which turns of one photo may run on one cached prefix."""

    NONE = 0
    SAME_REQUEST = 1
    ALL = 2


class Passes:
    """Runs a model's forward passes: plain ones, or batches on a cached prefix.

    In half precision, a sum's rounding depends on the shape of its pass. So there the prefix's end,
    the batch's rows and the padding are set by each turn alone, and not by the turns beside it.
    """

    def __init__(self, name: str, model: Any, dialogue: Dialogue, *, is_callers: bool) -> None:
        # Inference mode is quicker, but a buffer that is made in it cannot take part in training.
        self._no_gradients = torch.no_grad if is_callers else torch.inference_mode
        self.name, self.model, self.dialogue = name, model, dialogue
        self._is_fixed, self._batch, self._step = is_half(model), batch_size(_BATCH), 1
        if self._is_fixed and model.device.type == "cpu":
            self._batch = 1
        elif self._is_fixed:
            self._batch, self._step = _FIXED_ROWS_ON_GPU, _FIXED_STEP
        self.skips_repeats: bool = model.device.type == "cpu" and not self._is_fixed
        """Whether rows share the cost of their common start. A GPU would gain little by that."""
        self._with_offsets = [part for part in model.modules() if hasattr(part, "rope_deltas")]
        self.unshared = 0
        """How often turns that were to share a prefix had none, and took plain passes."""
        self.head = output_layer(model)
        self._tapped: Sequence[nn.Module] = ()
        self.for_text, self._longest_shared = text_reader(model), longest_unscaled(model)

    def read(self, image: Images | None, turns: Sequence[Turn], sharing: Sharing) -> Iterator[Read]:
        """Each distinct turn, in any order. A turn that shares nothing is one plain pass."""
        photos = count_of(image)
        opening = self.dialogue.before_request(photos=photos)
        groups: dict[tuple[object, int | None], dict[Turn, Tokens]] = {}
        for turn in dict.fromkeys(turns):
            tokens = self.dialogue.tokens(turn, photos=photos)
            if sharing == Sharing.ALL:
                group, end = None, shared_length([opening, tokens.ids])
            elif sharing == Sharing.SAME_REQUEST and turn.answer:
                group, end = turn.asked, tokens.start
            else:
                yield turn, tokens, self.plain(image, turn)
                continue
            groups.setdefault((group, end if self._is_fixed else None), {})[turn] = tokens
        with self.out_of_memory_explained():
            for (_, fixed_end), members in groups.items():
                yield from self._on_one_prefix(image, members, fixed_end)

    def read_after(self, prefix: Prefix, texts: Mapping[Turn, Tokens]) -> Iterator[Read]:
        """As `read`, for turns that a prefix serves."""
        self.offsets = prefix.offsets
        waiting = [(turn, tokens, torch.empty(0)) for turn, tokens in texts.items()]
        with self.out_of_memory_explained():
            yield from self._in_batches(waiting, len(prefix.ids), prefix.cache)

    def plain(self, image: Images | None, turn: Turn) -> Tensor:
        """What one whole pass reads, as the model's manual runs it."""
        tokens = self.dialogue.tokens(turn, photos=count_of(image))
        inputs, end = self.inputs(turn, image), len(tokens.ids)
        if not ends_with(inputs, tokens.ids[tokens.start :]):
            raise InputError(
                f"The processor of {self.name} does not end with the answer's own tokens. Pass "
                f"--scoring yes_no, or {PASS_AN_OBJECT}"
            )
        places = range(tokens.read.start - end, tokens.read.stop - end)
        with self.out_of_memory_explained():
            return self.start(inputs, places)[0]

    @contextmanager
    def also_reading(self, layers: Sequence[nn.Module]) -> Iterator[Split]:
        """Until the block ends, these layers' states follow each position's log-probabilities.

        Yields what parts the two again.
        """
        widths: list[int] = []

        def split(values: Tensor) -> tuple[Tensor, Tensor]:
            states = values[:, -widths[-1] * len(layers) :].unflatten(1, (len(layers), -1))
            return values[:, : -states[0].numel()], states

        self._tapped = layers
        try:
            with recording(
                layers[:1], lambda _, out: states_in(out, self.model).shape[2]
            ) as widths:
                yield split
        finally:
            self._tapped = ()

    @property
    def offsets(self) -> list[Any]:
        """What Qwen-VL keeps of a prefix outside its cache: where its rotary positions go on."""
        return [each.rope_deltas for each in self._with_offsets]

    @offsets.setter
    def offsets(self, values: Sequence[Any]) -> None:
        for module, value in zip(self._with_offsets, values, strict=True):
            module.rope_deltas = value

    def prefix(
        self, image: Images | None, turn: Turn, shared: int, batch: Sequence[Tokens]
    ) -> dict[str, Any] | None:
        """The inputs for a turn's first `shared` tokens, or None if `batch` cannot go on from them.

        It cannot if the photo comes later, since its placeholder is expanded only by the processor.
        """
        ids = self.dialogue.tokens(turn, photos=count_of(image)).ids
        inputs = self.inputs(turn, image)
        added = inputs["input_ids"].shape[1] - len(ids)
        is_short = added + max(len(tokens.ids) for tokens in batch) <= self._longest_shared
        if not (shared + added > 0 and is_short and ends_with(inputs, ids[shared:])):
            return None
        return _first_tokens(inputs, added + shared) | {"use_cache": True}

    def start(self, inputs: Mapping[str, Any], places: range) -> tuple[Tensor, dict[str, Any]]:
        """A pass from the first token: log-probabilities at places from its end, and the cache."""
        # The last photo's offset would be added to a text with none.
        self.offsets = [None] * len(self._with_offsets)
        return self._forward(inputs, [places])

    def run_prefix(self, inputs: Mapping[str, Any], ids: list[int]) -> Prefix:
        """Runs the inputs that `prefix` gave for these tokens."""
        with without_logits(self.head), self._shortened(inputs["input_ids"], [range(-1, 0)]):
            _, cache = self.start(inputs, range(-1, 0))
        added = inputs["input_ids"].shape[1] - len(ids)
        return Prefix(ids, self._longest_shared - added, cache, self.offsets, {})

    def go_on(
        self,
        batch: list[Tokens],
        shared: int,
        cache: Mapping[str, Any],
        pasts: Mapping[nn.Module, Sequence[Hashable]] | None = None,
    ) -> Sequence[Tensor]:
        """What each row reads after its `shared` tokens, which are its row of the cache.

        If the cache's rows differ, `pasts` has a label for each row in each layer. Rows with one
        label have read the same cache up to that layer, and in it.
        """
        rests = [each.ids[shared : each.stop] for each in batch]
        longest = self._padded(max(map(len, rests)))
        # Padding follows all that is read, so under causal attention it needs no mask.
        ids = torch.tensor([rest + rest[-1:] * (longest - len(rest)) for rest in rests])
        end = shared + longest
        places = [range(max(each.read.start, shared) - end, each.read.stop - end) for each in batch]
        with ExitStack() as stack:
            if self.skips_repeats:
                for part, labels in (pasts or {self.for_text: [0] * len(batch)}).items():
                    stack.enter_context(each_token_once(part, rests, labels))
            stack.enter_context(self._shortened(ids, places))
            read, _ = self._forward({"input_ids": ids, "use_cache": True, **cache}, places)
        return torch.split(read, [len(each) for each in places])

    @contextmanager
    def out_of_memory_explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            raise InputError(
                f"{self.name} ran out of memory on one photo and one text. Give it fewer pixels "
                "with --processor, or use a device with more memory. What is done is kept."
            ) from None

    def inputs(self, turn: Turn, image: Images | None) -> dict[str, Any]:
        try:
            return self.dialogue.inputs(turn, image)
        except ValueError as error:
            first = image[0] if isinstance(image, list) else image
            photo = f" and a photo of {first.width} by {first.height}" if first else ""
            raise InputError(
                f"The processor of {self.name} fails on {turn.answer or turn.asked!r}{photo}: "
                f"{reason_of(error)} Change that item, or leave it out. What is done is kept."
            ) from error

    @contextmanager
    def _shortened(self, ids: Tensor, places: Sequence[range]) -> Iterator[None]:
        """The savings of a pass on a CPU. A plain pass has none, so the trial checks them."""
        with ExitStack() as stack:
            if self.skips_repeats:
                stack.enter_context(only_at(self._last_layer, ids.shape, places))
                # Else transformers copies each key head for its queries, which only a GPU needs.
                stack.enter_context(variable("TRANSFORMERS_SDPA_FORCE_GQA", "1"))
            yield

    @cached_property
    def _last_layer(self) -> nn.Module:
        return layers_of(self.model)[-1]

    def _padded(self, length: int) -> int:
        return math.ceil(length / self._step) * self._step

    def _on_one_prefix(
        self, image: Images | None, members: dict[Turn, Tokens], fixed_end: int | None
    ) -> Iterator[Read]:
        turns, tokens = list(members), list(members.values())
        shared = shared_length([each.ids for each in tokens]) if fixed_end is None else fixed_end
        is_alone = len(turns) == 1 and fixed_end is None
        prefix = None if is_alone else self.prefix(image, turns[0], shared, tokens)
        if prefix is None:
            self.unshared += 1
            for turn, each in zip(turns, tokens, strict=True):
                yield turn, each, self.plain(image, turn)
            return

        # A model needs one position to read, even if all that are wanted come later.
        earliest = min(shared - 1, *(each.read.start for each in tokens))
        places = range(earliest - shared, 0)
        with self._shortened(prefix["input_ids"], [places]):
            early, cache = self.start(prefix, places)
        waiting = []
        for turn, each in members.items():
            in_prefix = early[each.read.start - earliest : each.read.stop - earliest]
            if each.read.stop <= shared:
                yield turn, each, in_prefix
            else:
                waiting.append((turn, each, in_prefix))
        yield from self._in_batches(waiting, shared, cache)

    def _in_batches(
        self, waiting: list[Read], shared: int, cache: Mapping[str, Any]
    ) -> Iterator[Read]:
        """Adds what is read after the prefix. A batch that does not fit is halved."""
        waiting = sorted(waiting, key=lambda read: read[1].stop)
        while waiting:
            batch = waiting[: self._batch]
            rows = [tokens for _, tokens, _ in batch]
            if self._is_fixed:
                lengths = [self._padded(tokens.stop - shared) for tokens in rows]
                batch = batch[: lengths.count(lengths[0])]
                rows = rows[: len(batch)] + rows[:1] * (self._batch - len(batch))
            try:
                late = self.go_on(rows, shared, _repeated(cache, len(rows)))[: len(batch)]
            except RuntimeError as error:
                if len(rows) == 1 or not _is_out_of_memory(error):
                    raise
                self._batch = len(rows) // 2
                note(f"{self.name} is short of memory, and goes on in batches of {self._batch}.")
                continue
            for (turn, each, early), rest in zip(batch, late, strict=True):
                yield turn, each, torch.cat([early, rest])
            waiting = waiting[len(batch) :]

    def _forward(
        self, inputs: Mapping[str, Any], places: Sequence[range]
    ) -> tuple[Tensor, dict[str, Any]]:
        """Log-probabilities at each row's places, which count from its end, and the cache."""
        rows = [row for row, each in enumerate(places) for _ in each]
        columns = [column for each in places for column in each]
        moved = {
            name: like_weights(value, self.model) if isinstance(value, Tensor) else value
            for name, value in inputs.items()
        }
        has_only_text = moved.keys() <= {"input_ids", "use_cache", *_CACHES}
        model, head = self.for_text if has_only_text else self.model, self.head
        picked: list[bool] = []

        def pick(_: object, hidden: Sequence[Tensor]) -> Tensor:
            picked.append(True)
            return hidden[0][rows, columns][None]

        # The output layer sees only those places. What the model does to its logits still applies.
        with ExitStack() as stack, seeded("generative"), self._no_gradients():
            states = stack.enter_context(
                recording(self._tapped, lambda _, out: states_in(out, self.model)[rows, columns])
            )
            if head is not None:
                stack.enter_context(head.register_forward_pre_hook(pick))
                stack.enter_context(unrounded(head))
            try:
                output = model(**moved, return_dict=True)
            except IndexError as error:
                raise InputError(
                    f"{self.name} fails on a text: {reason_of(error)} Either the text is too long "
                    "for it, or its processor has a token that its weights lack. Shorten the text, "
                    "or save the weights again, an adapter with save_embedding_layers=True."
                ) from error
        logits = output.logits[0] if picked else output.logits[rows, columns]
        kept = output.get("language_model_outputs", output)
        cache = {name: value for name, value in kept.items() if name in _CACHES}
        log_p = logits.float().log_softmax(dim=1)
        return torch.cat([log_p, *(each.to(log_p) for each in states)], dim=1), cache


def ends_with(inputs: Mapping[str, Any], ids: list[int]) -> bool:
    whole: list[int] = inputs["input_ids"][0].tolist()
    return whole[len(whole) - len(ids) :] == ids


def _first_tokens(inputs: Mapping[str, Any], count: int) -> dict[str, Any]:
    """Cuts each input that has a value for every token."""
    shape = inputs["input_ids"].shape

    def is_by_token(name: str, value: object) -> bool:
        if not isinstance(value, Tensor) or value.shape[:2] != shape:
            return False
        return not (value.is_floating_point() or re.search("pixel|qformer|image_(pos|grid)", name))

    return {
        name: value[:, :count] if is_by_token(name, value) else value
        for name, value in inputs.items()
    }


def _repeated(cache: Mapping[str, Any], rows: int) -> dict[str, Any]:
    """A copy with that many rows, since a pass changes its cache."""
    ((name, copied),) = copy.deepcopy(dict(cache)).items()
    copied.reorder_cache(torch.zeros(rows, dtype=torch.long))
    return {name: copied}


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Whether memory ran out. The message is read, since only CUDA has a class for this."""
    said = "out of memory" in str(error) or "can't allocate memory" in str(error)
    return said or isinstance(error, torch.OutOfMemoryError)
