"""The user's own object as an audited model. It is cached only if it offers a revision."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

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
    return model


def _opened(name: str, model: object) -> Model:
    require_evaluation_mode(name, model)
    threshold = getattr(model, "threshold", None)
    identity = {"model": name} | _revision(model)
    key = digest(identity, repr(threshold)) if "revision" in identity else None

    def store(method: str, call: Callable[[list[Input]], Any], split: Split[Input]) -> Store[Input]:
        kind = FeatureStore if key else Store
        return kind(_Method(identity, method, call), split=split)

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
    if isinstance(model, torch.nn.Module) and model.training:
        raise InputError(f"{name} is in training mode, so its scores may be random. Call .eval().")


def _layers_of(name: str, model: Any, pairs: Sequence[Pair]) -> Inside:
    parts = []
    for batch in in_batches(pairs, _BATCH):
        with torch.no_grad():
            given = model.layer_vectors(_copies(p.seen for p in batch), [p.text for p in batch])
        parts.append(states := _as_array(given).astype(np.float32))
        if states.ndim != 3 or len(states) != len(batch) or states.shape[1:] != parts[0].shape[1:]:
            raise InputError(
                f"{name}.layer_vectors gave the shape {states.shape} for {len(batch)} pairs. It "
                "must be (pairs, layers, dims), with the same layers and dims each time."
            )
    return Inside(np.concatenate(parts))


def _as_array(output: Any) -> NDArray[Any]:
    """In float64, since in float32 two probabilities near 1 would tie."""
    if isinstance(output, torch.Tensor):
        output = output.cpu().double().numpy()
    return np.asarray(output, np.float64)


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
        self, identity: dict[str, str], method: str, call: Callable[[list[Input]], Any]
    ) -> None:
        # Two towers with one revision need a store each.
        self.identity = identity | ({"method": method} if "revision" in identity else {})
        self._method, self._call = method, call

    def encode(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        parts = []
        for batch in in_batches(inputs, _BATCH):
            with torch.no_grad():
                parts.append(self._checked(self._call(batch), len(batch)))
        return np.concatenate(parts)

    def _checked(self, output: Any, count: int) -> NDArray[np.float32]:
        array = _as_array(output)
        scores = self._method == "score"
        fits = array.shape in ((count,), (count, 1)) if scores else array.ndim == 2
        if not fits or len(array) != count:
            raise InputError(
                f"{self.identity['model']}.{self._method} gave the shape {array.shape} for {count} "
                f"inputs. It must give one {'number' if scores else 'vector'} for each."
            )
        return array.reshape(count, -1) if scores else array.astype(np.float32)
