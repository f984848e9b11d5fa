"""A whole study of the paper's size on random stored vectors, and the time to start."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import hubspoke
from benchmarks.timing import Line, alone, side_by_side

PHOTOS, CAPTIONS, TASK_PHOTOS = 97_000, 522_000, 14_458
STUDY = """
seeds = [0]
[data]
images = "photos"
instances = "instances.json"
[data.foil]
table = "foils.csv"
[spokes]
vision = "vectors:images.npy"
language = "vectors:texts.npy"
[training]
max_epochs = 1
"""


def paper_size(repeats: int) -> Iterator[Line]:
    """Times a whole study once, whatever `repeats` is."""
    (tenth, _), (whole, peak) = (_study(share) for share in (0.1, 1))
    yield Line(
        f"a study of {PHOTOS:,} photos and {CAPTIONS:,} captions, one seed and one epoch",
        f"{whole:.0f} s and {peak:.1f} GB: {whole / tenth:.1f} times a tenth's {tenth:.0f} s",
        "under 8 GB; at most 12 times",
        peak < 8 and whole <= 12 * tenth,
    )


def _study(share: float) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        alone(_write_data, Path(folder), share)
        return alone(_run, Path(folder))


def _run(folder: Path) -> float:
    run = partial(hubspoke.run, folder / "study.toml", out=folder / "run", device="cpu")
    seconds = side_by_side(run, repeats=1)[0].median
    print(json.loads((folder / "run/manifest.json").read_text())["seconds"], file=sys.stderr)
    return seconds


def _write_data(folder: Path, share: float) -> None:
    """Tiny photos, a table of foils, boxes to derive the three tasks from, and all the vectors."""
    from hubspoke.data.images.photo import uncropped
    from hubspoke.spokes.precomputed import box_suffix, save_vectors
    from hubspoke.studies.study_data import prepare
    from hubspoke.studies.study_file import read_study

    rng = np.random.default_rng(0)
    names = [f"{number}.bmp" for number in range(round(share * PHOTOS))]
    (folder / "photos").mkdir()
    for name in names:
        Image.fromarray(rng.integers(0, 256, (2, 2, 3), np.uint8)).save(folder / "photos" / name)
    pairs = range(round(share * CAPTIONS / 2))
    rows = [(names[n % len(names)], f"a dog {n}", f"a cat {n}") for n in pairs]
    pl.DataFrame(rows, ["image", "caption", "foil"], orient="row").write_csv(folder / "foils.csv")
    # A fifth of these become test photos, which the tasks do not use.
    boxed = range(round(share * TASK_PHOTOS / 0.8))
    instances = {
        "images": [{"id": n, "file_name": names[n], "width": 600, "height": 400} for n in boxed],
        "categories": [{"id": n, "name": f"thing{n}"} for n in range(80)],
        "annotations": [
            {"id": 8 * n + i, "image_id": n, "category_id": int(rng.integers(80))}
            | {"bbox": rng.integers(20, 200, 4).tolist()}
            for n in boxed
            for i in range(8)
        ],
    }
    (folder / "instances.json").write_text(json.dumps(instances))
    (folder / "study.toml").write_text(STUDY)
    for name in ("images.npy", "texts.npy"):
        (folder / name).touch()

    data = prepare(read_study(folder / "study.toml"))
    images = [uncropped(p).path.name + box_suffix(p) for p in data.photos_and_crops().values()]
    for name, inputs, dims in (("images", images, 2048), ("texts", list(data.texts()), 512)):
        vectors = rng.standard_normal((len(inputs), dims), np.float32)
        save_vectors(folder / f"{name}.npy", vectors, sorted(inputs))


def start_up(repeats: int) -> Iterator[Line]:
    commands = ["-c", "import hubspoke"], ["-m", "hubspoke", "--help"]
    works = [
        partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        for arguments in commands
    ]
    imported, helped = side_by_side(*works, repeats=repeats)
    met = max(imported.median, helped.median) < 0.5
    yield Line("`import hubspoke`; `hubspoke --help`", f"{imported}; {helped}", "under 0.5 s", met)
