"""A checkpoint of transformers: a dual encoder, one with a matching head, or a generative one."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hubspoke.cache.stages import Arrays, cached_arrays
from hubspoke.cache.store import FeatureStore
from hubspoke.errors import InputError
from hubspoke.files import digest
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.source import ModelSource
from hubspoke.models.towers import Towers, sigmoid_threshold
from hubspoke.runs.replacing import MANIFEST
from hubspoke.spokes.pair import Spokes

if TYPE_CHECKING:
    from hubspoke.spokes.ready_made import ReadyMade


def open_model(request: ModelSource) -> Model:
    # Importing transformers takes seconds, which an audit of other models does not need.
    from hubspoke.models.generative.model import LocalGenerative
    from hubspoke.models.matching_heads import open_matching_head
    from hubspoke.spokes.adapted import open_checkpoint
    from hubspoke.spokes.ready_made import MATCHING_CLASSES
    from hubspoke.spokes.towers import ImageTower, TextTower

    source = open_checkpoint(_name_or_folder(request), trust_remote_code=request.trust_code)
    if source.is_generative:
        source.choose_precision(request.device)
        model = LocalGenerative(source, request.prompt_settings)
        if request.is_local:
            source.require_room()
        return model
    inspected = cached_arrays("inspection", (2, source.identity), lambda: _inspect(source))
    if source.kind in MATCHING_CLASSES:
        return open_matching_head(source)
    vision, language = FeatureStore(ImageTower(source)), FeatureStore(TextTower(source))
    threshold = next(iter(inspected["threshold"].tolist()), None)
    key = digest(vision.key, language.key, threshold)
    return Towers(Spokes(vision, language), ModelInfo(threshold=threshold, key=key))


def _name_or_folder(request: ModelSource) -> str:
    place, path = str(request.place), request.path
    if path is None:
        is_path = isinstance(request.model, Path) or place.startswith((".", "/", "~"))
        if is_path or place.partition("@")[0].count("/") > 1:
            raise InputError(f"{place} does not exist. Correct the path to the model.")
        return place
    is_a_run = (path / MANIFEST).exists() and not (path / "config.json").exists()
    if not path.is_dir() or is_a_run:
        raise InputError(f"{place} is not a model's folder. Name the folder that has config.json.")
    return str(path)


def _inspect(source: "ReadyMade") -> Arrays:
    """Loads it, which shows that no weight is missing, and gives its threshold if it has one."""
    source.tokens(["a"])
    threshold = sigmoid_threshold(source.model)
    source.release()
    return {"threshold": np.array([] if threshold is None else [threshold], np.float64)}
