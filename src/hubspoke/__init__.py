"""Does a vision-language encoder merge image and text, does it transfer, which modality leads?

The names in `__all__` are the public API. Every other name is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from hubspoke.environment import call_environment

if TYPE_CHECKING:
    from hubspoke import callbacks
    from hubspoke.audits.audit import audit
    from hubspoke.audits.comparison import compare_audits
    from hubspoke.audits.explain import explain
    from hubspoke.audits.suite import Suite
    from hubspoke.errors import InputError
    from hubspoke.measures.cka import cka
    from hubspoke.measures.neighbours import neighbour_overlap
    from hubspoke.measures.rsa import rsa, rsa_matrix
    from hubspoke.measures.spaces import density
    from hubspoke.models.protocols import DualEncoder, Scorer
    from hubspoke.runs.stored import Run, load
    from hubspoke.studies.study import run

__version__ = "0.1.0"
__all__ = [
    "DualEncoder",
    "InputError",
    "Run",
    "Scorer",
    "Suite",
    "audit",
    "callbacks",
    "cka",
    "compare_audits",
    "density",
    "explain",
    "load",
    "neighbour_overlap",
    "rsa",
    "rsa_matrix",
    "run",
]

# Imported on first use, so that `import hubspoke` does not wait for torch.
_HOMES = {
    "DualEncoder": "models.protocols",
    "InputError": "errors",
    "Run": "runs.stored",
    "Scorer": "models.protocols",
    "Suite": "audits.suite",
    "audit": "audits.audit",
    "compare_audits": "audits.comparison",
    "cka": "measures.cka",
    "density": "measures.spaces",
    "explain": "audits.explain",
    "load": "runs.stored",
    "neighbour_overlap": "measures.neighbours",
    "rsa": "measures.rsa",
    "rsa_matrix": "measures.rsa",
    "run": "studies.study",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "callbacks":
            return importlib.import_module("hubspoke.callbacks")
        if name not in _HOMES:
            raise AttributeError(f"module 'hubspoke' has no attribute {name!r}")
        with call_environment():
            return getattr(importlib.import_module(f"hubspoke.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
