"""Opens a spoke by its name in a study file. Only the library that it needs is imported."""

import re
from collections.abc import Mapping
from pathlib import Path

from hubspoke.cache.spoke import Spoke
from hubspoke.cache.store import FeatureStore, Store
from hubspoke.data.images.photo import Photo
from hubspoke.errors import InputError
from hubspoke.files import folder_digest
from hubspoke.spokes.checkpoints import is_of_transformers, split_revision
from hubspoke.spokes.precomputed import PrecomputedImages, PrecomputedTexts
from hubspoke.spokes.use_spoke import UseSpoke, saved_model_folder

_USE, _TOWER, _VECTORS = "use:", "tower:", "vectors:"
_COMMIT = re.compile("[0-9a-f]{40}")


def with_resolved_path(name: str, base: Path) -> str:
    """The name, with a file or folder in it made absolute, which tells it from a model's name."""
    rest = re.sub(f"^({_USE}|{_TOWER}|{_VECTORS})", "", name)
    path = (base / Path(rest).expanduser()).resolve()
    is_file = name.startswith(_VECTORS)
    if rest and (path.is_file() if is_file else path.is_dir()):
        return name.removesuffix(rest) + str(path)
    if is_file or not rest or rest.startswith((".", "/", "~")):
        raise InputError(f'"{name}" is neither a model nor a path that exists. Correct it')
    return name


def at_revision(name: str, identity: Mapping[str, str]) -> str:
    """The name, pinned to the commit of the hub that `identity` records, if it records one."""
    if _COMMIT.fullmatch(commit := identity.get("weights", "")):
        return f"{name.partition('@')[0]}@{commit}"
    return name


def is_as_recorded(name: str, identity: Mapping[str, str], recorded: Mapping[str, str]) -> bool:
    """Whether a spoke is the one that a run's manifest records, in any precision.

    An older run records fewer fields, and the digest of every file in a model's folder.
    """
    changed = {field for field in recorded if identity.get(field) != recorded[field]}
    changed -= {"precision"}
    if changed != {"weights"}:
        return not changed
    place = re.sub(f"^({_USE}|{_TOWER})", "", name)
    folder = saved_model_folder(place) if name.startswith(_USE) else Path(place)
    return folder.is_absolute() and folder.is_dir() and folder_digest(folder) == recorded["weights"]


def vision_store(name: str) -> Store[Photo]:
    if name.startswith(_VECTORS):
        return Store(PrecomputedImages(Path(name.removeprefix(_VECTORS))))
    return FeatureStore(_vision_spoke(name))


def language_store(name: str) -> Store[str]:
    if name.startswith(_VECTORS):
        return Store(PrecomputedTexts(Path(name.removeprefix(_VECTORS))))
    return FeatureStore(_language_spoke(name))


def _vision_spoke(name: str) -> Spoke[Photo]:
    if name.startswith(_TOWER):
        from hubspoke.spokes.towers import ImageTower, dual_encoder

        return ImageTower(dual_encoder(name.removeprefix(_TOWER)))
    if "/" in split_revision(name)[0].removeprefix("timm/") and is_of_transformers(name):
        from hubspoke.spokes.backbone import BackboneSpoke

        return BackboneSpoke(name)
    from hubspoke.spokes.timm_spoke import TimmSpoke

    return TimmSpoke(name)


def _language_spoke(name: str) -> Spoke[str]:
    if name.startswith(_TOWER):
        from hubspoke.spokes.towers import TextTower, dual_encoder

        return TextTower(dual_encoder(name.removeprefix(_TOWER)))
    if name.startswith(_USE):
        return UseSpoke(name.removeprefix(_USE))
    from hubspoke.spokes.sentence_spoke import SentenceSpoke

    return SentenceSpoke(name)
