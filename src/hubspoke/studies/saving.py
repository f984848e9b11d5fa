"""Writes what a study made into its run's folder."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from safetensors.numpy import save

from hubspoke import devices
from hubspoke.analyses import examples, training
from hubspoke.analyses.cautions import cautions
from hubspoke.analyses.foil import Predictions, as_table
from hubspoke.analyses.verdicts import verdicts
from hubspoke.data.sets.catalogue import foil_files
from hubspoke.files import digest, file_digest, write_bytes, write_text
from hubspoke.hubs.hub import save_hub
from hubspoke.runs import folder as run_folder
from hubspoke.runs.examples_file import RetrievalExample, save_examples
from hubspoke.runs.names import setting_of
from hubspoke.runs.results import Summaries, write_csv
from hubspoke.studies.extraction import Spokes
from hubspoke.studies.models import Inputs, Models
from hubspoke.studies.study_file import as_toml, named_paths


def save_outputs(folder: Path, inputs: Inputs, models: Models, predictions: Predictions) -> None:
    write_text(folder / "study.toml", as_toml(inputs.study))
    for name, runs in models.items():
        if setting_of(name) != "random2":
            for seed, trained in zip(inputs.study.seeds, runs, strict=True):
                save_hub(trained.hub, run_folder.hub_path(folder, name, seed))
    probes = {
        f"{name}/seed{seed}": trained.probe.copy()
        for name, runs in models.items()
        for seed, trained in zip(inputs.study.seeds, runs, strict=True)
    }
    write_bytes(run_folder.probes_path(folder), save(probes))
    tests = {name: foil.filter(split="test") for name, foil in inputs.data.foils.items()}
    run_folder.save_predictions(folder, as_table(predictions, tests, seeds=inputs.study.seeds))
    for name, own in (("foil", "foils.csv"), ("foil_unfiltered", "foils_unfiltered.csv")):
        if name in inputs.data.foils:
            write_csv(_readable(inputs.data.foils[name]), folder / own)
    _save_examples(folder, inputs, models, predictions)


def _save_examples(folder: Path, inputs: Inputs, models: Models, predictions: Predictions) -> None:
    data = inputs.data
    first = {name: runs[0] for name, runs in models.items() if setting_of(name) != "random2"}
    foils = examples.foil_examples(
        predictions,
        {"foil": data.foils["foil"].filter(split="test")},
        {"foil": inputs.foils["foil"]["test"].truth},
        dict.fromkeys([*first, "blind_text"], True),
    )
    retrieval: list[RetrievalExample] = []
    for name, task in data.tasks.items():
        scores = {m: run.outputs["retrieval"] for m, run in first.items() if setting_of(m) == name}
        retrieval += examples.retrieval_examples(task, scores)
    neighbours = None
    if data.categories:
        hubs = {name: run.hub for name, run in first.items()}
        neighbours = examples.neighbours(list(data.categories), hubs, *inputs.category_vectors())
    save_examples(folder, data.photos, list(foils), retrieval, neighbours)


def _readable(foil: pl.DataFrame) -> pl.DataFrame:
    """A line for each pair, as in a user's own table. A caption with no partner has one alone."""
    line = pl.coalesce("pair", -1 - pl.int_range(pl.len()))
    return (
        foil.with_columns(line=line)
        .group_by("line", maintain_order=True)
        .agg(
            image=pl.first("photo"),
            caption=pl.col("caption").filter(~pl.col("foiled")).first(),
            foil=pl.col("caption").filter("foiled").first(),
            word=pl.first("word"),
            split=pl.first("split"),
            group=pl.first("group"),
        )
        .drop("line")
    )


def save_conclusions(
    folder: Path,
    inputs: Inputs,
    spokes: Spokes,
    results: pl.DataFrame,
    seconds: dict[str, float],
    notes: Sequence[str],
) -> None:
    study, data, twins = inputs.study, inputs.data, inputs.plan.twins
    summaries = Summaries(results)
    margin, normalised = study.analysis.margin, study.data.foil.normalise_captions
    answers = verdicts(summaries, margin=margin, twins=twins, normalised=normalised)
    found = [
        *training.stall_warnings(summaries, _unscaled_hubs(inputs)),
        *training.camp_warnings(summaries),
        *cautions(summaries, margin=margin, seeds=len(study.seeds), normalised=normalised),
        *training.cap_warnings(summaries, study.training.max_epochs),
    ]
    files = [path for _, path in named_paths(study) if path.is_file()]
    files += foil_files(study.data.diagnostics)
    run_folder.finish(
        folder,
        results,
        answers,
        job="study",
        margin=margin,
        seeds=study.seeds,
        hubs=[name for names in inputs.plan.models.values() for name in names],
        twins=twins,
        derived=data.derived,
        warnings=[*notes, *found, *data.warnings],
        spokes=spokes.identities,
        checksums={str(path): file_digest(path) for path in files}
        | {"photos": digest(data.digests)},
        device=devices.current(),
        seconds=seconds,
    )


def _unscaled_hubs(inputs: Inputs) -> dict[str, str]:
    """Each hub that does not standardise its inputs, and the study's table that says so."""
    tables = {twin: hub for hub, twin in inputs.plan.twins.items()}
    tables |= {hub: hub for hub in inputs.study.hubs}
    return {h: own for h, own in tables.items() if inputs.study.hubs[own].scaling != "standardise"}
