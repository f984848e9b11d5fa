"""The measures, for the user's own vectors."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TypedDict

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.measures.cka import cka
from hubspoke.measures.neighbours import neighbour_overlap, useful_ks
from hubspoke.measures.rsa import rsa_matrix
from hubspoke.measures.spaces import Reals, checked, density, directions
from hubspoke.spokes.precomputed import load_vectors

_FEWEST_ITEMS = 4
_FEWEST_FOR_GPU = 10_000


class Comparison(TypedDict):
    items: int
    density: dict[str, float]
    chance: dict[str, float]
    pairs: list[dict[str, str | float]]


def compare(paths: Sequence[Path], *, device: str) -> Comparison:
    """Measures every two files of vectors. Row i of every file must be the same item."""
    if len(paths) < 2 or len(set(paths)) < len(paths):
        raise InputError("Name two or more files to compare, each once.")
    spaces = {}
    for path in paths:
        vectors = load_vectors(path)
        try:
            (spaces[str(path)],) = checked([vectors], fewest=_FEWEST_ITEMS)
            directions(spaces[str(path)])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if len({len(space) for space in spaces.values()}) > 1:
        counts = ", ".join(f"{name} has {len(space):,}" for name, space in spaces.items())
        raise InputError(
            f"The files differ in rows: {counts}. Row i must be the same item in each."
        )
    # A small comparison takes less time than importing torch to look for a GPU.
    is_small = device in ("auto", "cpu") and len(vectors) < _FEWEST_FOR_GPU
    with nullcontext() if is_small else devices.using(device):
        return _measured(spaces, len(vectors))


def _measured(spaces: dict[str, Reals], n: int) -> Comparison:
    correlations = rsa_matrix(list(spaces.values()))
    pairs: list[dict[str, str | float]] = []
    for (i, a), (j, b) in itertools.combinations(enumerate(spaces), 2):
        pair = spaces[a], spaces[b]
        overlaps = {f"overlap@{k}": neighbour_overlap(*pair, k=k) for k in useful_ks(n)}
        pairs.append(
            {"a": a, "b": b, "rsa": float(correlations[i, j]), "cka": cka(*pair), **overlaps}
        )
    return Comparison(
        items=n,
        density={name: density(space) for name, space in spaces.items()},
        chance={"rsa": 0.0, "cka": 0.0} | {f"overlap@{k}": k / (n - 1) for k in useful_ks(n)},
        pairs=pairs,
    )
