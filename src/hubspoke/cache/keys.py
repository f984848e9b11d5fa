"""What a model's cached outputs depend on. The key of every such entry is made here."""

import functools
import importlib.metadata
import re
import sys
from collections.abc import Mapping

from hubspoke import devices
from hubspoke.files import digest

# Raise it when the same bytes of a photo are decoded to other pixels.
_DECODING = 2
# Each module that decodes, prepares or encodes an input, with the name that it is installed by.
_LIBRARIES = {
    "PIL": "pillow",
    "numpy": "numpy",
    "onnxruntime": "onnxruntime",
    "onnxscript": "onnxscript",
    "open_clip": "open-clip-torch",
    "peft": "peft",
    "sentence_transformers": "sentence-transformers",
    "sentencepiece": "sentencepiece",
    "tensorflow": "tensorflow",
    "timm": "timm",
    "tokenizers": "tokenizers",
    "torch": "torch",
    "torchvision": "torchvision",
    "transformers": "transformers",
}
_OF_ALL_FILES = re.compile("[0-9a-f]{32}|[0-9a-f]{40}")
"""A digest of a model's files, or a commit of the hub. It covers the architecture too."""
_NAMES = "model", "base"


def output_key(identity: Mapping[str, object], *more: object) -> str:
    """Identifies a model's outputs, as this device and these libraries compute them.

    A model that is known by its files keeps its key under any folder's name.
    """
    if _OF_ALL_FILES.fullmatch(str(identity.get("weights"))):
        identity = {field: value for field, value in identity.items() if field not in _NAMES}
    versions = {name: _version(module, name) for module, name in _LIBRARIES.items()}
    return digest(identity, more, _DECODING, devices.arithmetic(), versions)


def served_key(identity: Mapping[str, object]) -> str:
    """Identifies a server's answers, which owe nothing to this device or to its libraries."""
    return digest(identity, _DECODING)


def _version(module: str, name: str) -> str | None:
    """A library's version: the imported one, since an upgrade on disk does not change what runs."""
    version = getattr(sys.modules.get(module), "__version__", None) or _installed(name)
    return version and str(version).partition("+")[0]


@functools.cache
def _installed(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None
