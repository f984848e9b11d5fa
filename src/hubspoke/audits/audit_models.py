"""Opens the models of an audit, and finds what is wrong with one before long work starts."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from hubspoke.data.captions import normalise
from hubspoke.data.reading import read_toml, reading
from hubspoke.errors import InputError
from hubspoke.files import digest, file_digest
from hubspoke.hubs.hub import load_hub
from hubspoke.models.audited import Audited, PairScorer, Towers, TrainedHub
from hubspoke.models.blind_rules import RULES
from hubspoke.models.own_model import own_model
from hubspoke.runs.folder import MANIFEST, hub_path, probes_path, read_manifest
from hubspoke.runs.names import CHANCE
from hubspoke.runs.stages import Arrays, cached_arrays
from hubspoke.spokes.store import FeatureStore
from hubspoke.studies.extraction import open_spokes
from hubspoke.studies.settings import SpokeSettings


def named_models(models: object) -> dict[str, object]:
    """One model, a list of them, or a mapping from names. `NAME=FOLDER` names one too."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = (
            models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
        )
        pairs = [_named(model) for model in listed]
    if not pairs:
        raise InputError("There is no model to audit. Name one or more.")
    names = [CHANCE, *RULES]
    for name, _ in pairs:
        if name in names or not name.strip():
            raise InputError(f'The name "{name}" is taken or empty. Give each model its own.')
        names.append(name)
    return dict(pairs)


def open_model(name: str, model: object, *, trust_code: bool) -> Audited:
    if not isinstance(model, str | os.PathLike):
        return own_model(name, model)
    place = os.fspath(model)
    path = Path(place).expanduser().resolve()
    if not path.exists():
        if not isinstance(model, str) or place.startswith((".", "/", "~")) or place.count("/") > 1:
            raise InputError(f"{place} does not exist. Correct the path to the model.")
        return _ready_made(place, trust_code)
    for folder in (path, *path.parents[:4]):
        if probes_path(folder).is_file() and (
            path == folder or folder / "hubs" in (path, *path.parents)
        ):
            return _from_run(folder, path, trust_code)
    is_other_run = (path / MANIFEST).exists() and not (path / "config.json").exists()
    if not path.is_dir() or is_other_run:
        raise InputError(f"{place} is not a model's folder. Name the folder that has config.json.")
    return _ready_made(str(path), trust_code)


def _named(model: object) -> tuple[str, object]:
    if isinstance(model, str) and "=" in model and not Path(model).exists():
        name, _, place = model.partition("=")
        return name, place
    if isinstance(model, str | os.PathLike):
        return os.fspath(model), model
    return type(model).__name__, model


def _ready_made(name: str, trust_code: bool) -> Audited:
    from hubspoke.models.matching_heads import MatchingHead
    from hubspoke.spokes.ready_made import MATCHING_CLASSES, ReadyMade
    from hubspoke.spokes.towers import ImageTower, TextTower

    source = ReadyMade(name, trust_remote_code=trust_code)

    def inspect() -> Arrays:
        """Loading shows that no weight is missing. SigLIP's sigmoid is one half at this cosine."""
        source.tokens(["a"])
        model, threshold = source.model, []
        if getattr(model, "logit_bias", None) is not None:
            threshold.append(-model.logit_bias.item() / math.exp(model.logit_scale.item()))
        source.release()
        return {"threshold": np.array(threshold, np.float64)}

    threshold = cached_arrays("inspection", (1, source.identity), inspect)["threshold"].tolist()
    if source.kind in MATCHING_CLASSES:
        head = MatchingHead(source)
        return PairScorer(FeatureStore(head), head.threshold)
    towers = FeatureStore(ImageTower(source)), FeatureStore(TextTower(source))
    return Towers(*towers, next(iter(threshold), None))


def _from_run(folder: Path, path: Path, trust_code: bool) -> Audited:
    """`path` is a hub's folder, for its first seed, or one seed's file."""
    manifest = read_manifest(folder)
    files = {
        hub_path(folder, model, seed): f"{model}/seed{seed}"
        for model in manifest["hubs"]
        if not model.endswith("random2")
        for seed in manifest["seeds"]
    }
    file = next((file for file in files if path in (file, file.parent)), None)
    if file is None:
        example = list(files)[-1].parent
        raise InputError(f"{path} is not one hub of the run. Name one, such as {example}.")
    study = read_toml(folder / "study.toml")
    spokes = open_spokes(SpokeSettings(**study["spokes"]))
    if _without_precision(spokes.identities) != _without_precision(manifest["spokes"]):
        raise InputError(
            f"The spokes of {folder} have changed since it was trained. Restore them as they "
            f"were ({json.dumps(manifest['spokes'])}), or run its study again."
        )
    with reading(file, "a hub's weights"):
        hub = load_hub(file, trust_code=trust_code)
        probe = load_file(probes_path(folder))[files[file]]
    prepare = normalise if study["data"]["foil"]["normalise_captions"] else str
    identity = {"model": files[file], "weights": digest(file_digest(file), probe.tolist())}
    return TrainedHub(spokes.vision, spokes.language, hub, probe, prepare, identity)


def _without_precision(spokes: Mapping[str, dict[str, str]]) -> list[dict[str, str]]:
    return [spokes[side] | {"precision": ""} for side in ("vision", "language")]
