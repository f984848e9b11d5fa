"""One report from finished audits, on the items that they share. No model is run."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hubspoke import pipeline
from hubspoke.analyses.audit.given_answers import written_query
from hubspoke.analyses.core.questions import MODALITY, TRANSFERS
from hubspoke.analyses.core.verdicts import not_measured
from hubspoke.analyses.lists import OF_SCORES_ALONE
from hubspoke.audits.counts import count_rows
from hubspoke.audits.models import blind_rules, in_training_order
from hubspoke.audits.shared_items import StoredAudit, shared_sets
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.environment import call_environment
from hubspoke.errors import InputError, suggest
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.progress import Clock
from hubspoke.queries.query import Answer
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.folder import lock_default_folder, lock_run_folder
from hubspoke.runs.names import NO_PHOTO
from hubspoke.runs.stored import Run
from hubspoke.scoring.needs import PredictionKey
from hubspoke.scoring.plan import ModelToScore

_FEWEST_CLUSTERS = 3
_ELSEWHERE = "it is in each audit's own report"


class _Source(NamedTuple):
    """Where a model's scores are stored."""

    audit: int
    card: ModelCard


@call_environment()
def compare_audits(
    runs: Sequence[str | os.PathLike[str] | Run],
    *,
    out: str | os.PathLike[str] | None = None,
    twin: str | None = None,
) -> Run:
    """Makes one report of finished audits, on the items that they share, and scores nothing again.

    Args:
        runs: the audits, or their folders. Sets are matched by name, and items by their content.
        out: the report's folder. By default it is runs/comparison, or a numbered one beside it.
        twin: the name of the model that the others are set against. By default it is any base
            that the audits have.

    Raises:
        InputError: the audits cannot be read, or share no item.
    """
    folders = [Path(run.folder if isinstance(run, Run) else run).expanduser() for run in runs]
    resolved = [folder.resolve() for folder in folders]
    if len(set(resolved)) < max(len(folders), 2):
        raise InputError("Name two or more audits to compare, each once.")
    if out is not None and Path(out).expanduser().resolve() in resolved:
        raise InputError(f"--out {out} is one of the audits, and would be replaced. Name another.")
    audits = list(map(StoredAudit, folders))
    if not (shared := list(shared_sets(audits))):
        sets = "; ".join(f"{audit.folder} has {', '.join(audit.sets)}" for audit in audits)
        raise InputError(f"The audits share no item in a set of one name: {sets}.")
    items, sources = Items(benchmark for benchmark, _ in shared), _models(audits)
    rules = list(blind_rules(items))
    job = _job(audits, items, sources, rules, twin)
    with ExitStack() as locks:
        lock = lock_default_folder("comparison", job="audit", fingerprint=None)
        if out is not None:
            lock = lock_run_folder(Path(out).expanduser(), job="audit")
        folder, plan = locks.enter_context(lock), pipeline.plan(replace(job, models=rules))
        of_rules = pipeline.score(plan)
        predictions: dict[PredictionKey, Floats] = {}
        answers: dict[tuple[str, str], list[Callable[[], Answer]]] = {}
        for name, (number, card) in sources.items():
            for benchmark, places in shared:
                stored = audits[number], card, benchmark, places[number]
                predictions |= {
                    PredictionKey(name, benchmark.name, c): logits for c, logits in _logits(*stored)
                }
                answers |= {(name, query): [read] for query, read in _written(*stored)}
        scored = replace(
            of_rules, predictions=predictions | dict(of_rules.predictions), answers=answers
        )
        return pipeline.conclude(job, plan, scored, folder, Clock())


def _models(audits: Sequence[StoredAudit]) -> dict[str, _Source]:
    """Each model once. Different ones of one name get their audit's folder before it."""
    cases = [
        (number, card, audit.stored.manifest["models"].get(card.name, {}))
        for number, audit in enumerate(audits)
        for card in audit.stored.cards.with_role("ready_made", "blind_model")
    ]
    sources: dict[str, _Source] = {}
    for number, card, identity in cases:
        namesakes = [other for _, each, other in cases if each.name == card.name]
        is_known = "weights" in identity or "revision" in identity
        name = card.name
        if len(namesakes) > 1 and not (is_known and all(other == identity for other in namesakes)):
            folders = [audit.folder.resolve().name for audit in audits]
            name = f"{folders[number] if len(set(folders)) == len(folders) else number + 1}/{name}"
        sources.setdefault(name, _Source(number, card))
    return sources


def _job(
    audits: Sequence[StoredAudit],
    items: Items,
    sources: Mapping[str, _Source],
    rules: Sequence[ModelToScore],
    twin: str | None,
) -> pipeline.Job:
    judged = [name for name, source in sources.items() if source.card.is_judged]
    bases = [n for n, (at, card) in sources.items() if card.name == audits[at].stored.cards.base]
    if (base := twin or next(iter(bases), None)) not in (None, *judged):
        raise InputError(f"--twin {twin}: no model has that name. {suggest(str(twin), judged)}")
    cards = [s.card.model_copy(update={"name": n, "looking": None}) for n, s in sources.items()]
    manifests = [audit.stored.manifest for audit in audits]
    lost = sorted({name for audit in audits for name in audit.sets} - set(items.benchmarks))
    warning = f"These sets were left out, as the audits do not share them: {', '.join(lost)}."
    return pipeline.Job(
        name="audit",
        items=items,
        models=[*(ModelToScore(card, []) for card in in_training_order(cards, base)), *rules],
        margin=manifests[0]["margin"],
        counts=list(count_rows(items, {})),
        facts={
            "models": {
                n: manifests[sources[n].audit]["models"][sources[n].card.name] for n in judged
            },
            "compared": [str(audit.stored.folder) for audit in audits],
            **{fact: manifests[0][fact] for fact in ("controls", "instructions")},
        },
        warnings=[warning] if lost else [],
        places=[audit.stored.folder for audit in audits],
        analyses=OF_SCORES_ALONE,
        verdicts=[
            not_measured(question, _ELSEWHERE, rule="") for question in (TRANSFERS, MODALITY)
        ],
    )


def _logits(
    audit: StoredAudit, card: ModelCard, benchmark: Benchmark, places: Integers
) -> Iterator[tuple[str | None, Floats]]:
    """Under each condition, but for a control of whose sample too little is shared."""
    table, shape = (
        audit.predictions.filter(model=card.name, dataset=benchmark.name),
        benchmark.shape,
    )
    for (condition,), part in table.partition_by("condition", as_dict=True).items():
        logits = np.full((len(card.seeds) or 1, len(audit.sets[benchmark.name])), np.nan)
        logits[part["seed"].fill_null(0), part["row"]] = part["logit"]
        rows = ~np.isnan((logits := logits[:, places])[0])
        is_enough = len(set(shape.clusters[rows])) >= _FEWEST_CLUSTERS
        if rows.all() or (is_enough and set(shape.foiled[rows]) == set(shape.foiled)):
            yield condition, logits


def _written(
    audit: StoredAudit, card: ModelCard, benchmark: Benchmark, places: Integers
) -> Iterator[tuple[str, Callable[[], Answer]]]:
    if benchmark.shape.asks == "open" and card.is_judged and card.takes(benchmark.name):
        rows = audit.answers.filter(model=card.name, dataset=benchmark.name)[places]
        for condition, column in ((None, "answer"), (NO_PHOTO, "answer_with_no_photo")):
            yield written_query(benchmark, condition), {"written": rows[column].to_numpy()}.copy
