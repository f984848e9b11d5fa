"""The user's own object as an audited model. It is cached only if it offers a revision."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from hubspoke.data.photo import Photo, open_all
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.models.inside import Inside
from hubspoke.models.joint_layers import JointLayers
from hubspoke.models.model import Model
from hubspoke.models.pair_scorer import Pair, PairScorer, by_few_photos
from hubspoke.models.protocols import DualEncoder, Scorer
from hubspoke.models.request import Request
from hubspoke.models.towers import Towers
from hubspoke.spokes.pair import Spokes
from hubspoke.spokes.spoke import in_batches
from hubspoke.spokes.store import FeatureStore, Split, Store, in_order

Input = TypeVar("Input")
_BATCH = 16


def open_model(request: Request) -> Model | None:
    if request.place is not None:
        return None
    model = _opened(request.name, request.model)
    # It may look its scores up, and then knows only the sets' own photos and texts.
    model.gets_maps = False
    if isinstance(request.model, Scorer) and isinstance(request.model, DualEncoder):
        model.warnings = [
            f"{request.name} has score() and also two encoders. Its score() was not called: it was "
            "scored by their cosine. To audit score(), pass an object that has only that."
        ]
    return model


def _opened(name: str, model: object) -> Model:
    if isinstance(model, type):
        raise InputError(f"{name} is the class {model.__name__}. Pass an instance of it.")
    require_evaluation_mode(name, model)
    threshold = _threshold(name, model)
    identity = {"model": name} | _revision(model)
    key = digest(identity, repr(threshold)) if "revision" in identity else None

    def store(method: str, call: Callable[[list[Input]], Any], split: Split[Input]) -> Store[Input]:
        kind = FeatureStore if key else Store
        return kind(_Method(identity, model, method, call), split=split)

    if isinstance(model, DualEncoder):

        def see(photos: list[Photo]) -> Any:
            return model.encode_images(_copies(photos))

        vision = store("encode_images", see, in_order)
        language = store("encode_texts", model.encode_texts, in_order)
        return Towers(Spokes(vision, language), threshold=threshold, key=key)
    if isinstance(model, Scorer):

        def score(pairs: list[Pair]) -> Any:
            return model.score(_copies(own.seen for own in pairs), [own.text for own in pairs])

        scores = store("score", score, by_few_photos)
        layers = None
        if hasattr(model, "layer_vectors"):
            spoke = JointLayers(identity, partial(_layers_of, name, model), None)
            layers = (FeatureStore if key else Store)(spoke, split=by_few_photos)
        return PairScorer(scores, threshold=threshold, key=key, has_joint=False, layers=layers)
    raise InputError(
        f"{name} is a {type(model).__name__}, which has neither score(images, texts) nor both "
        "encode_images(images) and encode_texts(texts). Wrap it as in docs/audit.md."
    )


def require_evaluation_mode(name: str, model: object) -> None:
    if isinstance(model, nn.Module) and model.training:
        raise InputError(f"{name} is in training mode, so its scores may be random. Call .eval().")


def _in_training(owner: object) -> str | None:
    """The kind of a module that it holds, if that is in training mode and then acts otherwise."""
    held = (own for own in getattr(owner, "__dict__", {}).values() if isinstance(own, nn.Module))
    kinds = (type(part).__name__ for own in held for part in own.modules() if part.training)
    return next((kind for kind in kinds if "Dropout" in kind or "BatchNorm" in kind), None)


def _threshold(name: str, model: object) -> float | None:
    if (given := getattr(model, "threshold", None)) is None:
        return None
    with suppress(TypeError, ValueError, RuntimeError):
        if math.isfinite(threshold := float(given)):
            return threshold
    raise InputError(f"{name}.threshold is {given!r}. It must be one finite number, or None.")


def _layers_of(name: str, model: Any, pairs: Sequence[Pair]) -> Inside:
    parts = []
    for batch in in_batches(pairs, _BATCH):
        with torch.no_grad():
            given = model.layer_vectors(_copies(p.seen for p in batch), [p.text for p in batch])
        parts.append(states := _as_array(f"{name}.layer_vectors", given).astype(np.float32))
        if states.ndim != 3 or len(states) != len(batch) or states.shape[1:] != parts[0].shape[1:]:
            raise InputError(
                f"{name}.layer_vectors gave the shape {states.shape} for {len(batch)} pairs. It "
                "must be (pairs, layers, dims), with the same layers and dims each time."
            )
    return Inside(np.concatenate(parts))


def _as_array(method: str, output: Any) -> NDArray[Any]:
    """In float64, since in float32 two probabilities near 1 would tie.

    It is a copy, since the object may fill the same buffer again.
    """
    if isinstance(output, torch.Tensor):
        output = output.cpu().double().numpy()
    try:
        return np.array(output, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{method} gave a {type(output).__name__} that is no array of numbers ({error}). "
            "Return the array or the tensor itself."
        ) from None


def _revision(model: object) -> dict[str, str]:
    """Its `revision`, by which it promises the same outputs for the same inputs, and its class."""
    revision = getattr(model, "revision", None)
    if not isinstance(revision, str | int) or revision == "":
        return {}
    return {"class": type(model).__qualname__, "revision": str(revision)}


def _copies(photos: Iterable[Photo]) -> list[Any]:
    """A model that resizes in place must not change the image of the next pair."""
    return [image.copy() for image in open_all(photos)]


class _Method(Generic[Input]):
    """One of the object's methods as a spoke, with the shape of what it gives checked."""

    def __init__(
        self,
        identity: dict[str, str],
        owner: object,
        method: str,
        call: Callable[[list[Input]], Any],
    ) -> None:
        # Two towers with one revision need a store each.
        self.identity = identity | ({"method": method} if "revision" in identity else {})
        self._owner, self._method, self._call = owner, method, call

    def encode(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        parts = []
        for batch in in_batches(inputs, _BATCH):
            with torch.no_grad():
                parts.append(self._checked(self._call(batch), len(batch)))
                if len(parts) == 1:
                    self._require_fixed_outputs(batch, parts[0])
        return np.concatenate(parts)

    def _require_fixed_outputs(self, batch: list[Input], outputs: NDArray[np.float32]) -> None:
        """A module in training mode is no fault if the method itself sets the mode for a while."""
        if kind := _in_training(self._owner):
            some = batch[: max(len(batch) // 2, 2)]
            again = self._checked(self._call(some), len(some))
            if np.abs(again - outputs[: len(some)]).max() > 1e-2 * np.abs(outputs).max():
                raise InputError(
                    f"{self.identity['model']} holds a {kind} in training mode, and gives other "
                    "outputs for the same inputs. Call .eval() on its model."
                )

    def _checked(self, output: Any, count: int) -> NDArray[np.float32]:
        array = _as_array(f"{self.identity['model']}.{self._method}", output)
        scores = self._method == "score"
        fits = array.shape in ((count,), (count, 1)) if scores else array.ndim == 2
        if not fits or len(array) != count:
            raise InputError(
                f"{self.identity['model']}.{self._method} gave the shape {array.shape} for {count} "
                f"inputs. It must give one {'number' if scores else 'vector'} for each."
            )
        return array.reshape(count, -1) if scores else array.astype(np.float32)
