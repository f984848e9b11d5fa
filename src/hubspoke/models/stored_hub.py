"""A hub in a study's folder, with its FOIL layer and its spokes."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from hubspoke.cache.store import FeatureStore, Work
from hubspoke.data.benchmark import Items
from hubspoke.data.captions import normalise
from hubspoke.data.reading import read_toml, reading
from hubspoke.errors import InputError
from hubspoke.files import digest, file_digest
from hubspoke.hubs.hub import load_hub
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.source import ModelSource
from hubspoke.models.trained_hub import TrainedHub
from hubspoke.queries.query import Query
from hubspoke.runs.folder import hub_path, probes_path, read_manifest
from hubspoke.runs.snapshot import read_run
from hubspoke.runs.training_photos import read_training_photos
from hubspoke.spokes.catalogue import at_revision, is_as_recorded, with_resolved_path
from hubspoke.spokes.pair import Spokes, open_spokes
from hubspoke.spokes.tokens import kept_tokens_of, too_long_for

# A spoke applies these only if its identity has them. The hubs of format 1 were trained without.
_TEXT_SETTINGS = {"case", "truncate_dim"}


def open_model(source: ModelSource) -> Model | None:
    """Opens a hub's folder, at its first seed, or one seed's file. None for any other source."""
    if (path := source.path) is None:
        return None
    for folder in (path, *path.parents[:4]):
        is_inside = path == folder or path.is_relative_to(folder / "hubs")
        if is_inside and probes_path(folder).is_file():
            return _StoredHub(folder, path, trust_code=source.trust_code)
    return None


class _StoredHub(TrainedHub):
    def __init__(self, folder: Path, path: Path, *, trust_code: bool) -> None:
        file, name = _weights_file(folder, path)
        study = read_toml(folder / "study.toml")
        self._spokes = _spokes_as_trained(folder, study["spokes"])
        with reading(file, "a hub's weights"):
            hub, probe = load_hub(file, trust_code=trust_code), load_file(probes_path(folder))[name]
        normalised = study["data"]["foil"]["normalise_captions"]
        self._prepare = normalise if normalised else str
        stores = self._spokes.vision, self._spokes.language
        identity = {"model": name, "weights": digest(file_digest(file), probe.tolist())}
        info = ModelInfo(
            identity=identity,
            key=digest(identity, *(store.key for store in stores), normalised),
            takes_new_inputs=all(isinstance(store, FeatureStore) for store in stores),
            text_reader=_Prepared(self._spokes.language.spoke, self._prepare),
            training_photos=read_training_photos(folder),
        )
        super().__init__(
            hub, probe[None], partial(self._spokes.encode, prepare=self._prepare), info
        )

    def inputs(self, items: Items, queries: Iterable[Query]) -> Sequence[Work[Any]]:
        return self._spokes.work(items, self._prepare)

    def close(self) -> None:
        super().close()
        self._spokes.release()


@dataclass(frozen=True)
class _Prepared:
    """Tells which tokens a spoke reads of texts, once `prepare` has changed them."""

    spoke: object
    prepare: Callable[[str], str]

    def too_long(self, texts: Sequence[str]) -> NDArray[np.bool_] | None:
        return too_long_for(self.spoke, list(map(self.prepare, texts)))

    def kept_tokens(self, texts: Sequence[str]) -> list[bytes] | None:
        return kept_tokens_of(self.spoke, list(map(self.prepare, texts)))


def _weights_file(folder: Path, path: Path) -> tuple[Path, str]:
    """The file that `path` means, and the name of its FOIL layer."""
    files = {
        hub_path(folder, card, seed): f"{card.name}/seed{seed}"
        for card in read_run(folder).cards.judged
        for seed in card.seeds
    }
    for file, name in files.items():
        if path in (file, file.parent):
            return file, name
    example = list(files)[-1].parent
    raise InputError(f"{path} is not one hub of the run. Name one, such as {example}.")


def _spokes_as_trained(folder: Path, names: Mapping[str, str]) -> Spokes:
    trained_on = read_manifest(folder)["spokes"]
    vision, language = (
        at_revision(with_resolved_path(names[side], Path()), trained_on[side])
        for side in ("vision", "language")
    )
    spokes = open_spokes(vision, language)
    spoke = spokes.language.spoke
    if unused := (_TEXT_SETTINGS & spoke.identity.keys()) - trained_on["language"].keys():
        for setting in unused:
            del spoke.identity[setting]
        spokes = Spokes(spokes.vision, FeatureStore(spoke))
    for side, identity in spokes.identities.items():
        if not is_as_recorded(with_resolved_path(names[side], Path()), identity, trained_on[side]):
            raise InputError(
                f"The spokes of {folder} have changed since it was trained. Restore them as they "
                f"were ({json.dumps(trained_on)}), or run its study again."
            )
    return spokes
