"""The whole study, from its file to its report."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from hubspoke.analyses.cautions import cautions
from hubspoke.analyses.foil import Predictions
from hubspoke.analyses.verdicts import verdicts
from hubspoke.files import atomic, digest, file_digest, write_text
from hubspoke.hubs.hub import save_hub
from hubspoke.report.page import write_report
from hubspoke.runs import folder as run_folder
from hubspoke.runs.names import setting_of
from hubspoke.runs.results import Summaries, write_csv
from hubspoke.runs.stored import Run
from hubspoke.workflows.analysis import analyse
from hubspoke.workflows.extraction import Spokes, open_spokes
from hubspoke.workflows.models import (
    Inputs,
    Models,
    gather,
    pretrain,
    retrain_unfiltered,
    train_baselines,
    train_on_foils,
)
from hubspoke.workflows.predictions import as_table, predict
from hubspoke.workflows.recipes import plan_hubs
from hubspoke.workflows.study_data import prepare
from hubspoke.workflows.study_file import as_toml, named_paths, read_study


def run(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> Run:
    """Runs the study in a TOML file. Work that an earlier run finished is reused.

    Args:
        study: the study file.
        out: the run's folder. By default, the file's name under `runs/`.
        settings: values that replace the file's, by dotted key: `{"training.patience": 5}`.

    Raises:
        InputError: the study or its data cannot be used.
    """
    folder = Path("runs", Path(study).stem) if out is None else Path(out)
    design = read_study(Path(study), settings)
    plan = plan_hubs(design)
    clock = _Clock()
    with run_folder.claimed(folder):
        with clock("spokes"):
            spokes = open_spokes(design.spokes)
        with clock("data"):
            data = prepare(design)
        with clock("extraction"):
            inputs = gather(design, plan, data, *spokes.extract(data))
        with clock("pretraining"):
            pretrained = pretrain(inputs)
        with clock("foil training"):
            models = train_on_foils(inputs, pretrained)
        with clock("baselines"):
            baselines = train_baselines(inputs)
        with clock("unfiltered foils"):
            retrained = retrain_unfiltered(inputs, pretrained)
        with clock("controls"):
            predictions = predict(inputs, models | baselines, retrained)
        with clock("analyses"):
            results = analyse(inputs, models, predictions)
        run_folder.clear(folder)
        _save_outputs(folder, inputs, models, predictions)
        _save_conclusions(folder, inputs, spokes, results, clock.seconds)
        write_report(folder)
    return Run(folder)


class _Clock:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(time.perf_counter() - start, 1)


def _save_outputs(folder: Path, inputs: Inputs, models: Models, predictions: Predictions) -> None:
    write_text(folder / "study.toml", as_toml(inputs.study))
    for name, runs in models.items():
        if setting_of(name) != "random2":
            for seed, trained in zip(inputs.study.seeds, runs, strict=True):
                with atomic(run_folder.hub_path(folder, name, seed)) as path:
                    save_hub(trained.hub, path)
    with atomic(folder / "predictions.parquet") as path:
        as_table(inputs, predictions).write_parquet(path)
    for name, foil in inputs.data.foils.items():
        write_csv(_readable(foil), folder / f"{name.replace('foil', 'foils')}.csv")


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


def _save_conclusions(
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
    write_csv(results, folder / "results.csv")
    write_text(folder / "verdicts.json", json.dumps([v.model_dump() for v in answers], indent=2))
    files = [path for _, path in named_paths(study) if path.is_file()]
    run_folder.write_manifest(
        folder,
        finished=True,
        seeds=study.seeds,
        hubs=[name for names in inputs.plan.models.values() for name in names],
        twins=twins,
        derived=data.derived,
        warnings=[*found, *data.warnings],
        spokes={"vision": spokes.vision.spoke.identity, "language": spokes.language.spoke.identity},
        checksums={str(path): file_digest(path) for path in files}
        | {"photos": digest(data.digests)},
        seconds=seconds,
    )
