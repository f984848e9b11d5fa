"""The methods of a user's object as spokes, with what they give checked."""

import pickle
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import nn

from hubspoke import devices
from hubspoke.cache.spoke import in_batches
from hubspoke.data.images.photo import Photo, open_all
from hubspoke.errors import InputError
from hubspoke.models.pair_scorer import Pair
from hubspoke.queries.hidden_states import HiddenStates

Input = TypeVar("Input")
Batch = tuple[list[Any], ...]
"""The arguments of one call."""
_BATCH = 16
_MOST_PIXELS = 50_000_000
"""The most pixels in a batch of several photos. Pillow takes 4 bytes for each."""
_INPUTS_TO_REPEAT = 32


def text_batches(texts: Sequence[str], size: int = _BATCH) -> Iterator[Batch]:
    return ((batch,) for batch in in_batches(texts, size))


def photo_batches(photos: Iterable[Photo]) -> Iterator[Batch]:
    """Batches of copies of the images, since a model may resize an image in place."""
    batch: list[Image.Image] = []
    pixels = 0
    for image in open_all(photos):
        size = image.width * image.height
        if len(batch) == _BATCH or (batch and pixels + size > _MOST_PIXELS):
            yield (batch,)
            batch, pixels = [], 0
        batch.append(image.copy())
        pixels += size
    if batch:
        yield (batch,)


def pair_batches(pairs: Sequence[Pair]) -> Iterator[Batch]:
    texts = (pair.text for pair in pairs)
    for (images,) in photo_batches(pair.image for pair in pairs):
        yield images, [next(texts) for _ in images]


class Method(Generic[Input]):
    """A spoke that calls one method of an object: `score`, `encode_images` or `encode_texts`."""

    def __init__(
        self,
        identity: dict[str, str],
        owner: object,
        method: str,
        batches: Callable[[Sequence[Input]], Iterable[Batch]],
    ) -> None:
        # Two towers with one revision need a store each.
        self.identity = identity | ({"method": method} if "revision" in identity else {})
        self._owner, self._method, self._batches = owner, method, batches
        self._dtypes, self._is_tried = devices.callers_dtypes(), False

    def encode(self, inputs: Sequence[Input]) -> NDArray[Any]:
        """The method's outputs, in float32 only if that is exact, since rounding makes ties."""
        parts: list[NDArray[np.float64]] = []
        done = 0
        for batch in self._batches(inputs):
            before = None if self._is_tried else _random_states()
            parts.append(self._call(batch))
            given = inputs[done : (done := done + len(parts[-1]))]
            if len(parts) == 1:
                self._require_evaluation_mode(given, parts[0])
            if before is not None and before != _random_states():
                self._require_no_chance(given, parts[-1])
        if len(widths := sorted({part.shape[1] for part in parts})) > 1:
            raise InputError(
                f"{self._name} gave vectors of {widths[0]:,} and of {widths[-1]:,} numbers. It "
                "must give as many for each input, so pool over the tokens or patches."
            )
        require_same_revision(self.identity, self._owner)
        outputs = np.concatenate(parts)
        with np.errstate(over="ignore"):
            short = outputs.astype(np.float32)
        return short if np.array_equal(short, outputs) else outputs

    @property
    def _name(self) -> str:
        return f"{self.identity['model']}.{self._method}"

    def _call(self, batch: Batch) -> NDArray[np.float64]:
        count, is_score = len(batch[0]), self._method == "score"
        with torch.no_grad(), self._dtypes.applied():
            output = getattr(self._owner, self._method)(*batch)
        array = _as_array(self._name, output)
        fits = array.shape in ((count,), (count, 1)) if is_score else array.ndim == 2
        if not fits or len(array) != count:
            raise InputError(
                f"{self._name} gave the shape {array.shape} for {count} inputs. It must give one "
                f"{'number' if is_score else 'vector'} for each."
            )
        return array.reshape(count, -1)

    def _again(self, inputs: Sequence[Input]) -> NDArray[np.float64]:
        return np.concatenate([self._call(batch) for batch in self._batches(inputs)])

    def _require_evaluation_mode(self, inputs: Sequence[Input], outputs: NDArray[Any]) -> None:
        """Raises `InputError` if a module in training mode changes the outputs.

        That mode alone is no fault, since the method may set evaluation mode while it runs.
        """
        if kind := kind_in_training(self._owner):
            some = inputs[: max(len(inputs) // 2, 2)]
            change = np.abs(self._again(some) - outputs[: len(some)]).max()
            if change > 1e-2 * np.abs(outputs).max():
                raise InputError(
                    f"{self.identity['model']} holds a {kind} in training mode, and gives other "
                    "outputs for the same inputs. Call .eval() on its model."
                )

    def _require_no_chance(self, inputs: Sequence[Input], outputs: NDArray[Any]) -> None:
        """Raises `InputError` if random draws move the outputs.

        They may move the last digits, as they do in ViLT.
        """
        self._is_tried = True
        allowed = max(1e-2 * outputs.std(), 1e-4 * np.abs(outputs).max())
        for _ in range(0, _INPUTS_TO_REPEAT, len(inputs)):
            if np.abs(self._again(inputs) - outputs).max() > allowed:
                raise InputError(
                    f"{self._name} draws random numbers, and gives other outputs for the same "
                    "inputs. Use the transform for evaluation, with no random crop or flip, call "
                    ".eval() on its model, and do not sample."
                )


class LayerVectors:
    """Reads an object's `layer_vectors`."""

    def __init__(self, identity: dict[str, str], owner: Any) -> None:
        self._identity, self._owner, self._dtypes = identity, owner, devices.callers_dtypes()

    def __call__(self, pairs: Sequence[Pair]) -> HiddenStates:
        name, parts = f"{self._identity['model']}.layer_vectors", []
        for images, texts in pair_batches(pairs):
            count = len(texts)
            with torch.no_grad(), self._dtypes.applied():
                given = self._owner.layer_vectors(images, texts)
            parts.append(states := _as_array(name, given).astype(np.float32))
            if states.ndim != 3 or states.shape != (count, *parts[0].shape[1:]):
                raise InputError(
                    f"{name} gave the shape {states.shape} for {count} pairs. It must be (pairs, "
                    "layers, dims), with the same layers and dims each time."
                )
        require_same_revision(self._identity, self._owner)
        return HiddenStates(np.concatenate(parts))


def revision_of(model: object) -> str | None:
    """Its `revision`, by which it promises the same outputs for the same inputs."""
    revision = getattr(model, "revision", None)
    return str(revision) if isinstance(revision, str | int) and revision != "" else None


def require_same_revision(identity: dict[str, str], model: object) -> None:
    if "revision" in identity and (now := revision_of(model)) != identity["revision"]:
        raise InputError(
            f'The revision of {identity["model"]} went from "{identity["revision"]}" to "{now}" '
            "during the run. Audit a copy that is not being trained."
        )


def kind_in_training(owner: object) -> str | None:
    """The kind of a module in it that is in training mode, and then acts otherwise."""
    held = [owner, *getattr(owner, "__dict__", {}).values()]
    parts = (part for value in held if isinstance(value, nn.Module) for part in value.modules())
    kinds = (type(part).__name__ for part in parts if part.training and getattr(part, "p", 1) != 0)
    marks = "Dropout", "DropPath", "BatchNorm"
    return next((kind for kind in kinds if any(mark in kind for mark in marks)), None)


def _random_states() -> bytes:
    """The states of the default random generators of torch, numpy and Python."""
    states = [torch.get_rng_state()]
    if torch.cuda.is_initialized():
        states += torch.cuda.get_rng_state_all()
    of_numpy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps(
        ([state.numpy().tobytes() for state in states], of_numpy, random.getstate())
    )


def _as_array(method: str, output: Any) -> NDArray[np.float64]:
    """An output in float64, since in float32 two probabilities near 1 would tie.

    It is a copy, since the object may fill the same buffer again.
    """
    try:
        return np.array(_without_tensors(output), np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{method} gave a {type(output).__name__} that is no array of numbers ({error}). "
            "Return the array or the tensor itself."
        ) from None


def _without_tensors(output: Any) -> Any:
    """The output with arrays for its tensors, since numpy reads none on a GPU or in bfloat16."""
    if isinstance(output, list | tuple):
        return list(map(_without_tensors, output))
    return output.detach().cpu().double().numpy() if isinstance(output, torch.Tensor) else output
