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
from hubspoke.spokes.fingerprints import SIDES
from hubspoke.spokes.pair import Spokes

if TYPE_CHECKING:
    from hubspoke.spokes.ready_made import ReadyMade


def open_model(source: ModelSource) -> Model:
    # Importing transformers takes seconds, which an audit of other models does not need.
    from hubspoke.models.generative.local import LocalGenerative
    from hubspoke.models.matching_heads import open_matching_head
    from hubspoke.spokes.adapted import open_checkpoint
    from hubspoke.spokes.ready_made import MATCHING_CLASSES
    from hubspoke.spokes.towers import ImageTower, TextTower
    from hubspoke.spokes.untrained import untrained_towers

    checkpoint = open_checkpoint(_name_or_folder(source), trust_remote_code=source.trust_code)
    if checkpoint.is_generative:
        checkpoint.choose_precision(source.device)
        model = LocalGenerative(checkpoint, source.prompt_settings)
        if source.is_local:
            checkpoint.require_room()
        return model
    inspected = cached_arrays("inspection", (3, checkpoint.identity), lambda: _inspect(checkpoint))
    if checkpoint.kind in MATCHING_CLASSES:
        return open_matching_head(checkpoint)
    # Ten checkpoints would leave ten exports, each as large as the tower.
    checkpoint.may_be_exported = not source.is_in_series
    of_photos, of_texts = (bytes(inspected[side]).decode() for side in SIDES)
    vision = FeatureStore(ImageTower(checkpoint, of_photos))
    language = FeatureStore(TextTower(checkpoint, of_texts))
    threshold = next(iter(inspected["threshold"].tolist()), None)
    untrained = untrained_towers(checkpoint, FeatureStore)
    key = digest(vision.key, language.key, threshold, untrained.vision.key)
    info = ModelInfo(identity=checkpoint.identity, threshold=threshold, key=key)
    return Towers(Spokes(vision, language), info, untrained)


def _name_or_folder(source: ModelSource) -> str:
    place, path = str(source.place), source.path
    if path is None:
        is_path = isinstance(source.model, Path) or place.startswith((".", "/", "~"))
        if is_path or place.partition("@")[0].count("/") > 1:
            raise InputError(f"{place} does not exist. Correct the path to the model.")
        return place
    is_a_run = (path / MANIFEST).exists() and not (path / "config.json").exists()
    if not path.is_dir() or is_a_run:
        raise InputError(f"{place} is not a model's folder. Name the folder that has config.json.")
    return str(path)


def _inspect(checkpoint: "ReadyMade") -> Arrays:
    """The model's threshold, if it has one, and the fingerprints of any towers.

    Loading it also shows that no weight is missing.
    """
    from hubspoke.models.loaded_towers import TransformersTowers
    from hubspoke.spokes.ready_made import MATCHING_CLASSES

    checkpoint.tokens(["a"])
    threshold = sigmoid_threshold(checkpoint.model)
    found: Arrays = {"threshold": np.array([] if threshold is None else [threshold], np.float64)}
    for side in () if checkpoint.kind in MATCHING_CLASSES else SIDES:
        fingerprint = TransformersTowers(checkpoint).fingerprint(side)
        found[side] = np.frombuffer(fingerprint.encode(), np.uint8)
    checkpoint.release()
    return found
