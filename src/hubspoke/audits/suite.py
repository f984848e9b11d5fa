"""Scores a model that is being trained, on sets that are prepared once."""

import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from hubspoke import devices, pipeline
from hubspoke.analyses.shared.scores import average, plain_score
from hubspoke.audits.models import model_card, require_use_of
from hubspoke.audits.sets import load_sets_of
from hubspoke.audits.settings import AuditSettings, Place
from hubspoke.audits.skipping import fitted_to
from hubspoke.data.benchmark import Items
from hubspoke.environment import call_environment
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import read_prompt_settings
from hubspoke.models.source import ModelSource
from hubspoke.models.tower_memory import TowerMemory
from hubspoke.progress import note, silence
from hubspoke.runs.cards import ModelCard
from hubspoke.scoring.needs import Prediction, plain_prediction
from hubspoke.scoring.plan import ModelToScore, make_plan

_NAME = "the model"


class Suite:
    """Sets to score a model on, again and again. Its keywords are those of `hubspoke.audit`.

    Raises:
        InputError: a set or a photo cannot be used.
    """

    @call_environment()
    def __init__(
        self,
        foils: Place | Iterable[Any] | Mapping[str, Any] | None = None,
        *,
        images: Place | Iterable[Place] | None = None,
        retrieval: Place | Iterable[Place] | Mapping[str, Place] | None = None,
        classes: Place | Iterable[Any] | Mapping[str, Any] | None = None,
        templates: str | Iterable[str] | None = None,
        columns: Mapping[str, str] | None = None,
        limit: int | None = None,
        skip_missing: bool = False,
        scoring: str | None = None,
        prompt: str | Iterable[str] | None = None,
        processor: Mapping[str, object] | None = None,
    ) -> None:
        self._prompts = read_prompt_settings(scoring, prompt, processor)
        sets = load_sets_of(
            AuditSettings(
                foils=foils,
                images=images,
                retrieval=retrieval,
                classes=classes,
                templates=templates,
                columns=columns,
                limit=limit,
                skip_missing=skip_missing,
            )
        )
        self._items, self._memory = sets.items, TowerMemory(is_for_training=True)
        for warning in sets.warnings:
            note(f"Warning: {warning}")

    @call_environment()
    def score(self, model: Any, /, *helpers: Any) -> dict[str, float]:
        """Each set's metrics, as fractions under "SET/METRIC", with no controls or intervals.

        It takes any one model that `audit` does, and `score(model, processor)` stands for that
        pair. It writes no run, and leaves the model's mode, device and gradients and the random
        state as they were.
        """
        given = (model, *helpers) if helpers else model
        with silence(), _as_it_was(given), devices.using("auto"):
            source = ModelSource(
                _NAME, given, False, self._prompts, devices.current(), memory=self._memory
            )
            require_use_of(self._prompts, [(opened := open_model(source)).info])
            items, _ = fitted_to({_NAME: opened.info}, self._items)
            entry = ModelToScore(card := model_card(_NAME, opened.info, items), [opened])
            job = pipeline.Job("audit", items, [entry], 0, [], {}, [])
            outputs = pipeline.score_round(job, make_plan(items, [entry], [_plain]), None)
            opened.close()
        scores = {
            f"{benchmark.name}/{metric}": plain_score(outputs, card, benchmark.name, metric)
            for benchmark in outputs.cards.sets
            for metric in (benchmark.metric, *benchmark.official)
        }
        for mean in outputs.cards.averages:
            scores[f"{mean.name}/{mean.metric}"] = average(outputs, card, mean)
        return {name: score.value for name, score in scores.items() if score}


def _plain(items: Items, card: ModelCard, seed: int) -> Iterator[Prediction]:
    return (plain_prediction(items, name) for name in items.benchmarks)


@contextmanager
def _as_it_was(model: object) -> Iterator[None]:
    """Sets evaluation mode, and then restores each module's own mode and every random state."""
    parts = [*model] if isinstance(model, tuple | list) else [model]
    held = [*parts, *getattr(parts[0], "__dict__", {}).values()]
    roots = [value for value in held if isinstance(value, nn.Module)]
    modes = [(module, module.training) for root in roots for module in root.modules()]
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        stack.callback(random.setstate, random.getstate())
        try:
            # Not by `eval()`, which some models override to merge weights or to skip parts.
            for module, _ in modes:
                module.training = False
            yield
        finally:
            for module, mode in modes:
                module.training = mode
