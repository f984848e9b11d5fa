"""From models and benchmarks to a finished run. A study and an audit both end here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from hubspoke import devices
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs, PredictionKey, StudyOutputs
from hubspoke.analyses.lists import analyses_of, known_labels
from hubspoke.analyses.study.paper import beside_the_paper
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.benchmark import Items
from hubspoke.scoring.outputs import Entrant, as_table, items_key, predict
from hubspoke.analyses.shared.examples import save_shown_items
from hubspoke.files import cache_dir, digest
from hubspoke.measures.spaces import Floats
from hubspoke.progress import Clock, progress
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.cards import Cards, SetCard
from hubspoke.runs.replacing import replacing
from hubspoke.runs.results import Row, Summaries, as_frame, check_results
from hubspoke.cache.stages import array_digest, cached_frame
from hubspoke.runs.stored import Run

# Raise it with a change that moves the rows of many analyses, such as one to the intervals.
_VERSION = 8
_FIRST_VERDICTS = "relies", "benefits", "merges", "layers", "transfers", "modality"


@dataclass(frozen=True)
class Job:
    """What a study or an audit has made."""

    name: Literal["study", "audit"]
    items: Items
    entrants: Iterable[Entrant]
    """Taken one at a time, so that only one ready-made model's weights are in memory."""
    margin: float
    counts: Sequence[Row]
    """Rows on its data, such as sizes."""
    facts: Mapping[str, object]
    """For the manifest."""
    warnings: Sequence[str]
    """About its data. They follow those of the analyses."""
    fingerprint: str | None
    """Tells the same job from another, which must not replace it in a default folder."""
    places: Sequence[Path] = ()
    """What the user named, beyond what `facts` holds. The report leaves out their folders."""
    notes: Sequence[str] = ()
    """They head the warnings."""
    twins: dict[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    study: StudyOutputs | None = None
    save: Callable[[Path], None] = lambda folder: None
    """Writes the job's own files into the run's folder."""


def evaluate(job: Job, folder: Path, clock: Clock) -> Run:
    """The caller holds the folder's lock. Its old results stay until the new ones are written."""
    with clock("scoring"):
        evidence, key = _gather_evidence(job)
    with clock("analyses"):
        results = _measure(analyses_of(job.name), evidence, key)
    facts = {"job": job.name, "margin": job.margin, **job.facts}
    record = RunResults(Summaries(results, known_labels()), evidence.cards, facts, job.settings)
    verdicts = [own for analysis in analyses_of(job.name) for own in analysis.judge(record)]
    verdicts.sort(key=lambda own: (*_FIRST_VERDICTS, own.name).index(own.name))
    warnings = [own for analysis in analyses_of(job.name) for own in analysis.warn(record)]

    with replacing(folder, is_whole=True) as new:
        job.save(new)
        run_folder.save_predictions(new, as_table(evidence.predictions, job.items, evidence.cards))
        save_shown_items(new, evidence)
        run_folder.finish(
            new,
            results,
            verdicts,
            **facts,
            warnings=[*job.notes, *warnings, *job.warnings],
            device=devices.current(),
            seconds=clock.seconds,
            fingerprint=job.fingerprint,
            folders=[str(place.absolute()) for place in (Path(), cache_dir(), *job.places)],
            cards=evidence.cards.model_dump(),
        )
    try:
        write_report(folder)
    except Exception as error:
        error.add_note(f"The results are saved. `hubspoke report {folder}` draws them again.")
        raise
    return Run(folder)


def _gather_evidence(job: Job) -> tuple[ModelOutputs, str | None]:
    """Scores every model. The key identifies all the evidence, if every judged model has one."""
    predictions: dict[PredictionKey, Floats] = {}
    of_items, models, bound, keys = items_key(job.items), [], {}, []
    for entrant in job.entrants:
        logits, on_items = predict(entrant, job.items, of_items)
        predictions.update(logits)
        if not entrant.retrained_on:
            models.append(entrant.card)
            bound[entrant.card.name] = on_items
        if entrant.card.is_judged:
            keys += [model.key for model in entrant.models]
    sets = list(map(SetCard.of, job.items.benchmarks.values()))
    evidence = ModelOutputs(
        cards=Cards(models=models, sets=sets, twins=job.twins),
        items=job.items,
        models=bound,
        predictions=predictions,
        counts=job.counts,
        margin=job.margin,
        study=job.study,
    )
    if not all(keys):
        return evidence, None
    scored = list(predictions), array_digest(*predictions.values())
    known = evidence.cards.model_dump(), job.counts, job.margin, job.study and job.study.key
    return evidence, digest(_VERSION, of_items, keys, scored, known)


def _measure(analyses: Sequence[Analysis], outputs: ModelOutputs, key: str | None) -> pl.DataFrame:
    frames = []
    with progress("Analyses", len(analyses)) as advance:
        for analysis in analyses:
            rows, entry = partial(_rows, analysis, outputs), (analysis.name, analysis.version, key)
            frames.append(cached_frame("analyses", entry, rows) if key else rows())
            advance(1)
    results = pl.concat(frames)
    check_results(results)
    return results


def _rows(analysis: Analysis, outputs: ModelOutputs) -> pl.DataFrame:
    rows, known = list(analysis.measure(outputs)), known_labels()
    for name, metric in {(row.analysis, row.metric) for row in rows}:
        known.check(analysis=name, metric=metric)
    return as_frame(beside_the_paper(rows) if outputs.study else rows)
