"""Scores every model on the test splits, plain and under the controls."""

from functools import partial

import numpy as np

from hubspoke.analyses.controls import controlled_logits
from hubspoke.analyses.foil import Predictions, Scored
from hubspoke.measures.spaces import Floats
from hubspoke.models.blind_rules import RULES
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.progress import progress
from hubspoke.runs.names import RETRAINED, converged
from hubspoke.runs.stages import Arrays, cached_arrays
from hubspoke.studies.models import Inputs, Models
from hubspoke.training.blind import blinded
from hubspoke.training.trainer import Trained

_VERSION = 2
_PLAIN = "plain"
_PROBES = "probe", "converged_probe"


def predict(inputs: Inputs, trained: Models, retrained: Models) -> Predictions:
    predictions: dict[Scored, Floats] = {}
    with progress("Scoring and controls", len(trained)) as advance:
        for name, runs in trained.items():
            for dataset in inputs.foils:
                for condition, logits in _logits(inputs, name, runs, dataset).items():
                    own = None if condition == _PLAIN else condition
                    predictions[Scored(name, dataset, own)] = logits
            advance(1)
    train = inputs.data.foils["foil"].filter(split="train")
    for name, fit in RULES.items():
        rule = fit(train["caption"].to_list(), train["foiled"].to_list())
        for dataset, foil in inputs.data.foils.items():
            captions = foil.filter(split="test")["caption"]
            predictions[Scored(name, dataset)] = np.array([[float(rule(c)) for c in captions]])
    for name, runs in retrained.items():
        logits = _logits(inputs, name, runs, "foil_unfiltered")[_PLAIN]
        predictions[Scored(name, "foil_unfiltered", RETRAINED)] = logits
    return predictions


def _logits(inputs: Inputs, name: str, runs: list[Trained], dataset: str) -> dict[str, Floats]:
    """(seeds, rows) for each condition. Only the study's own test split gets the controls."""
    test = inputs.foils[dataset]["test"]
    seen = blinded(test, name)
    references = inputs.study.analysis.emap_references if dataset == "foil" else None

    def scored(run: Trained, seed: int) -> Arrays:
        def compute() -> Arrays:
            hub = FrozenHub(run.hub, seen.vision, seen.language)
            # Both probes of a frozen hub read the same joint vectors, which are the costly part.
            probes = np.stack([run.outputs[own] for own in _PROBES if own in run.outputs])
            found: dict[str | None, Floats] = {None: hub.own_logits(probes)}
            if references:
                scorer = partial(hub.logits, probes)
                found.update(
                    controlled_logits(scorer, test.truth, references=references, seed=seed).items()
                )
            logits: Arrays = {control or _PLAIN: own[0] for control, own in found.items()}
            if len(probes) > 1:
                logits |= {converged(control): own[1] for control, own in found.items()}
            return logits

        return cached_arrays("logits", (_VERSION, run.key, test.key, references, seed), compute)

    by_seed = [scored(run, seed) for run, seed in zip(runs, inputs.study.seeds, strict=True)]
    conditions = sorted(by_seed[0], key=lambda condition: (condition != _PLAIN, condition))
    return {c: np.stack([own[c] for own in by_seed], dtype=np.float64) for c in conditions}
