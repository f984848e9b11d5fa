"""Plan, score, analyse, save and report. A study and an audit both end here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from hubspoke import devices
from hubspoke.analyses.audit.given_answers import given_answers, save_answers
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.study_outputs import StudyOutputs
from hubspoke.analyses.lists import analyses_of, known_labels
from hubspoke.analyses.shared.examples import save_shown_items
from hubspoke.analyses.study.paper import beside_the_paper
from hubspoke.cache.stages import array_digest, cached_frame
from hubspoke.data.benchmark import Items
from hubspoke.files import cache_dir, digest
from hubspoke.models.model import Model
from hubspoke.progress import Clock, progress
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.cards import Cards, SetCard
from hubspoke.runs.explanations import save_explanations
from hubspoke.runs.replacing import replacing
from hubspoke.runs.results import Row, Summaries, as_frame, check_results
from hubspoke.runs.scored_items import save_items
from hubspoke.runs.stored import Run
from hubspoke.runs.verdicts import Verdict
from hubspoke.scoring.execute import execute
from hubspoke.scoring.outputs import Outputs, read_outputs, read_predictions
from hubspoke.scoring.plan import ModelToScore, ScoringPlan, make_plan
from hubspoke.scoring.predictions_table import table_in_parts

if TYPE_CHECKING:
    from hubspoke.scoring.ray_pool import RayPool

# Raise it with a change that moves the rows of many analyses, such as one to the intervals.
_VERSION = 10
_FIRST_VERDICTS = (
    *("change", "best_checkpoint", "skill", "lost_in", "relies", "benefits", "merges", "layers"),
    *("transfers", "conflict", "modality"),
)


@dataclass(frozen=True)
class Job:
    """What a study or an audit has made."""

    name: Literal["study", "audit"]
    items: Items
    models: Sequence[ModelToScore]
    margin: float
    counts: Sequence[Row]
    """Rows on its data, such as sizes."""
    facts: Mapping[str, object]
    """For the manifest."""
    warnings: Sequence[str]
    """About its data. They follow those of the analyses."""
    places: Sequence[Path] = ()
    """What the user named, beyond what `facts` holds. The report leaves out their folders."""
    notes: Sequence[str] = ()
    """They head the warnings."""
    twins: dict[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    study: StudyOutputs | None = None
    save: Callable[[Path], None] = lambda folder: None
    """Writes the job's own files into the run's folder."""
    analyses: Sequence[Analysis] = ()
    """If it has only some of those of its kind. `verdicts` then stand for the others'."""
    verdicts: Sequence[Verdict] = ()


def plan(job: Job) -> ScoringPlan:
    return make_plan(job.items, job.models, [analysis.needs for analysis in analyses_of(job.name)])


def score(
    scoring: ScoringPlan, ray: "RayPool | None" = None, *, loaded: Model | None = None
) -> Outputs:
    """A model that a round has left `loaded` is scored first."""
    steps = sorted(scoring.steps, key=lambda step: step.model is not loaded)
    execute(ScoringPlan(scoring.items, steps), ray)
    return read_outputs(scoring)


def score_round(job: Job, scoring: ScoringPlan, ray: "RayPool | None") -> ModelOutputs:
    """Scores a plan of predictions alone, and leaves its model loaded for the next round."""
    execute(scoring, ray, closes=False)
    return _model_outputs(job, Outputs(read_predictions(scoring), {}, []))


def conclude(job: Job, scoring: ScoringPlan, scored: Outputs, folder: Path, clock: Clock) -> Run:
    """Analyses, saves and reports. The caller holds the folder's lock.

    The folder's old results stay until the new ones are whole, and those are saved before
    anything is drawn.
    """
    analyses, outputs = job.analyses or analyses_of(job.name), _model_outputs(job, scored)
    with clock("analyses"):
        results = _measure(analyses, outputs, _key(job, scoring, outputs))
    facts = {"job": job.name, "margin": job.margin, **job.facts}
    run = RunResults(Summaries(results, known_labels()), outputs.cards, facts, job.settings)
    verdicts = [verdict for analysis in analyses for verdict in analysis.judge(run)]
    verdicts += job.verdicts
    verdicts.sort(key=lambda verdict: (*_FIRST_VERDICTS, verdict.name).index(verdict.name))
    warnings = [warning for analysis in analyses for warning in analysis.warn(run)]

    with replacing(folder, is_whole=True) as new:
        job.save(new)
        if job.name == "audit":
            save_explanations(new, scored.explanations)
            save_items(new, job.items)
        run_folder.save_predictions(
            new, table_in_parts(scored.predictions, job.items, outputs.cards)
        )
        save_answers(new, answers := given_answers(outputs))
        save_shown_items(new, outputs, answers)
        run_folder.finish(
            new,
            results,
            verdicts,
            **facts,
            warnings=[*job.notes, *warnings, *job.warnings],
            device=devices.current(),
            seconds=clock.seconds,
            folders=[str(place.absolute()) for place in (Path(), cache_dir(), *job.places)],
            cards=outputs.cards.model_dump(),
        )
    try:
        write_report(folder)
    except Exception as error:
        error.add_note(f"The results are saved. `hubspoke report {folder}` draws them again.")
        raise
    return Run(folder)


def _model_outputs(job: Job, scored: Outputs) -> ModelOutputs:
    models = [entry.card for entry in job.models if entry.only is None]
    sets = list(map(SetCard.of, job.items.benchmarks.values()))
    return ModelOutputs(
        cards=Cards(models=models, sets=sets, twins=job.twins),
        items=job.items,
        predictions=scored.predictions,
        answers=scored.answers,
        counts=job.counts,
        margin=job.margin,
        study=job.study,
    )


def _key(job: Job, scoring: ScoringPlan, outputs: ModelOutputs) -> str | None:
    """Identifies all that the analyses read. None unless every judged model has a key."""
    keys = [step.model.info.key for step in scoring.steps if step.entry.card.is_judged]
    if not all(keys):
        return None
    scored = list(outputs.predictions), array_digest(*outputs.predictions.values())
    known = outputs.cards.model_dump(), job.counts, job.margin, job.study and job.study.key
    return digest(_VERSION, scoring.items_key, keys, scored, known)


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
