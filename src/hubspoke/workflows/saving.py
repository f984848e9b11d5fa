"""Writes what a study made into its run's folder."""

from pathlib import Path

import polars as pl
from safetensors.numpy import save_file

from hubspoke.analyses.cautions import cautions
from hubspoke.analyses.foil import Predictions, as_table
from hubspoke.analyses.verdicts import verdicts
from hubspoke.data.foil_sets import foil_files
from hubspoke.files import atomic, digest, file_digest, write_text
from hubspoke.hubs.hub import save_hub
from hubspoke.runs import folder as run_folder
from hubspoke.runs.names import setting_of
from hubspoke.runs.results import Summaries, write_csv
from hubspoke.workflows.extraction import Spokes
from hubspoke.workflows.models import (
    Inputs,
    Models,
)
from hubspoke.workflows.study_file import as_toml, named_paths


def save_outputs(folder: Path, inputs: Inputs, models: Models, predictions: Predictions) -> None:
    write_text(folder / "study.toml", as_toml(inputs.study))
    for name, runs in models.items():
        if setting_of(name) != "random2":
            for seed, trained in zip(inputs.study.seeds, runs, strict=True):
                with atomic(run_folder.hub_path(folder, name, seed)) as path:
                    save_hub(trained.hub, path)
    probes = {
        f"{name}/seed{seed}": trained.probe.copy()
        for name, runs in models.items()
        for seed, trained in zip(inputs.study.seeds, runs, strict=True)
    }
    with atomic(run_folder.probes_path(folder)) as path:
        save_file(probes, path)
    with atomic(folder / "predictions.parquet") as path:
        tests = {name: foil.filter(split="test") for name, foil in inputs.data.foils.items()}
        as_table(predictions, tests, seeds=inputs.study.seeds).write_parquet(path)
    for name, file in (("foil", "foils.csv"), ("foil_unfiltered", "foils_unfiltered.csv")):
        if name in inputs.data.foils:
            write_csv(_readable(inputs.data.foils[name]), folder / file)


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
    folder: Path, inputs: Inputs, spokes: Spokes, results: pl.DataFrame, seconds: dict[str, float]
) -> None:
    study, data, twins = inputs.study, inputs.data, inputs.plan.twins
    summaries = Summaries(results)
    margin, normalised = study.analysis.margin, study.data.foil.normalise_captions
    answers = verdicts(summaries, margin=margin, twins=twins, normalised=normalised)
    found = cautions(
        results,
        margin=margin,
        seeds=len(study.seeds),
        max_epochs=study.training.max_epochs,
        normalised=normalised,
    )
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
        warnings=[*found, *data.warnings],
        spokes=spokes.identities,
        checksums={str(path): file_digest(path) for path in files}
        | {"photos": digest(data.digests)},
        seconds=seconds,
    )
