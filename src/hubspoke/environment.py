"""The environment variables during a call. The caller gets its own back."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# By default an idle OpenMP thread spins for milliseconds. Beside other work it then takes the core
# that its partner needs, at each of a training step's many barriers. torch reads these on import.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "0"}
# threadpoolctl sets this on import, and needs it in every later call.
_SEVERAL_RUNTIMES = {"KMP_DUPLICATE_LIB_OK": "True"}
_lock = threading.Lock()
_open_calls: list[dict[str, str]] = []


@contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    """Sets a variable until the block ends, unless it is set already."""
    is_ours = name not in os.environ
    os.environ.setdefault(name, value)
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(name, None)


@contextmanager
def call_environment() -> Iterator[None]:
    """Sets OpenMP's variables, and at the end undoes every change, those of libraries too.

    Where calls overlap, the last to end restores what the first one found.
    """
    with _lock:
        _open_calls.append(_open_calls[0] if _open_calls else dict(os.environ))
        spins = {} if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS
        for name, value in (spins | _SEVERAL_RUNTIMES).items():
            os.environ.setdefault(name, value)
    try:
        yield
    finally:
        with _lock:
            found = _open_calls.pop()
            if not _open_calls:
                for name in os.environ.keys() - found.keys():
                    del os.environ[name]
                os.environ.update(found.items() - os.environ.items())
