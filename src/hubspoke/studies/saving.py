"""Writes what a study made into its run's folder."""

from pathlib import Path

import polars as pl
from safetensors.numpy import save

from hubspoke.data.sets.catalogue import foil_files
from hubspoke.files import digest, file_digest, write_bytes, write_text
from hubspoke.hubs.hub import save_hub
from hubspoke.runs.folder import hub_path, probes_path
from hubspoke.runs.names import FOIL, UNFILTERED
from hubspoke.runs.results import write_csv
from hubspoke.runs.training_photos import save_training_photos
from hubspoke.studies.inputs import Inputs
from hubspoke.studies.study_file import as_toml, named_paths
from hubspoke.studies.training import Models


def manifest_facts(inputs: Inputs, spokes: object) -> dict[str, object]:
    """`spokes` has the spokes' identities."""
    study = inputs.study
    files = [path for _, path in named_paths(study) if path.is_file()]
    files += foil_files(study.data.diagnostics)
    checksums = {str(path): file_digest(path) for path in files}
    return {
        "seeds": study.seeds,
        "hubs": [card.name for card in inputs.plan.cards],
        "twins": inputs.plan.concat_baselines,
        "derived": inputs.data.derived,
        "spokes": spokes,
        "checksums": checksums | {"photos": digest(inputs.data.digests)},
    }


def save_study(inputs: Inputs, models: Models, folder: Path) -> None:
    """Writes the study's settings, weights, training photos and foils."""
    write_text(folder / "study.toml", as_toml(inputs.study))
    probes = {}
    for card in inputs.plan.cards:
        for seed, trained in zip(card.seeds, models[card.name], strict=True):
            probes[f"{card.name}/seed{seed}"] = trained.probe.copy()
            if card.is_judged:
                save_hub(trained.hub, hub_path(folder, card, seed))
    write_bytes(probes_path(folder), save(probes))
    data = inputs.data
    photos = {item.photo for task in data.tasks.values() for item in task.items}
    photos.update(
        *(foil.filter(pl.col("split") != "test")["photo"] for foil in data.foils.values())
    )
    save_training_photos(folder, {photo: data.digests[photo] for photo in photos})
    for name, file in ((FOIL, "foils.csv"), (UNFILTERED, "foils_unfiltered.csv")):
        if name in inputs.data.foils:
            write_csv(_readable(inputs.data.foils[name]), folder / file)


def _readable(foil: pl.DataFrame) -> pl.DataFrame:
    """Returns a table of foils as users write it: a line for each pair, or for a lone caption."""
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
