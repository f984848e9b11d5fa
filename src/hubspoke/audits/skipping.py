"""The sets that a model cannot be asked: open questions, several photos, retrieval and classes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hubspoke.data.account import Account
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Several
from hubspoke.errors import InputError
from hubspoke.measures.shapes.shape import IN_GALLERIES
from hubspoke.models.model import ModelInfo

_CANNOT_WRITE = "it scores texts, and writes no answer to an open question"
_NO_TOWERS = "it is no dual encoder, and would need a pass for each photo with each text"
_ONE_PHOTO = "it takes one photo at a time, and these questions have several"
_NO_TAKER = "with several photos, which no model here takes"


def why_skipped(model: ModelInfo, benchmark: Benchmark) -> str | None:
    if benchmark.shape.asks == "open" and not model.answers_questions:
        return _CANNOT_WRITE
    if benchmark.shape.asks in IN_GALLERIES and model.offers != "towers":
        return _NO_TOWERS
    return None if model.takes_several_photos or not _has_several(benchmark).any() else _ONE_PHOTO


def fitted_to(models: Mapping[str, ModelInfo], items: Items) -> tuple[Items, list[str]]:
    """The sets that some model can be asked, and a warning on each that none can.

    Raises:
        InputError: a model can be asked no set.
    """
    if len(items.inspected) == len(items.judged):
        return items, []
    parts = [part for whole in items.benchmarks.values() for part in _by_photos(whole, models)]
    reasons = {
        name: {part.name: why_skipped(model, part) for part in parts}
        for name, model in models.items()
    }
    for name, of_model in reasons.items():
        if all(of_model.values()):
            dataset, reason = next(iter(of_model.items()))
            raise InputError(
                f"{name} cannot be audited on {dataset}: {reason}. Name a model that "
                "can, or another set."
            )
    unasked = [part.name for part in parts if all(of[part.name] for of in reasons.values())]
    model, of_model = next(iter(reasons.items()))
    warnings = [f"{name} was left out for {model}: {of_model[name]}." for name in unasked]
    for part in parts:
        if count := part.account and part.account.left_out.get(_NO_TAKER):
            warnings.append(f"{count:,} items of {part.name} were left out, {_NO_TAKER}.")
    return Items(parts).without(unasked), warnings


def _by_photos(whole: Benchmark, models: Mapping[str, ModelInfo]) -> Iterator[Benchmark]:
    """If only some models take several photos, such items become a set of their own."""
    marks, takers = _has_several(whole), [model.takes_several_photos for model in models.values()]
    if all(takers) or marks.all() or not marks.any():
        yield whole
    elif not any(takers):
        yield whole.without(marks, _NO_TAKER)
    else:
        name, rows = f"{whole.name}/several_photos", whole.rows.filter(marks)
        yield whole.without(marks, f"with several photos, which are in {name}")
        yield replace(whole, name=name, rows=rows, account=Account.of(rows))


def _has_several(benchmark: Benchmark) -> NDArray[np.bool_]:
    names = [name for name, photo in benchmark.photos.items() if isinstance(photo, Several)]
    return np.asarray(benchmark.rows["photo"].is_in(names).to_numpy())
