"""The paper's study at its size, on made-up stored vectors, and the time to start."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import hubspoke
from benchmarks.paper_data import CAPTIONS, PHOTOS, write_paper_data
from benchmarks.timing import Line, alone, side_by_side, with_workers


def paper_size(repeats: int) -> Iterator[Line]:
    """Times one epoch of each training once, whatever `repeats` is."""
    (tenth, _), (whole, peak) = (_study(share, {"training.max_epochs": 1}) for share in (0.1, 1))
    yield Line(
        f"a study of {sum(PHOTOS):,} photos and {sum(CAPTIONS):,} captions, one seed and one epoch",
        f"{whole:.0f} s and {peak:.1f} GB: {whole / tenth:.1f} times a tenth's {tenth:.0f} s",
        "under 4 GB; at most 12 times",
        peak < 4 and whole <= 12 * tenth,
    )


def whole_study(repeats: int) -> Iterator[Line]:
    """Trains to the end once, whatever `repeats` is."""
    seconds, peak = _study(1, {})
    yield Line(
        "the same study, with one seed and the paper's stopping",
        f"{seconds / 60:.0f} minutes and {peak:.2f} GB",
        "under 4 GB",
        peak < 4,
    )


def _study(share: float, settings: Mapping[str, object]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        study, _ = alone(write_paper_data, Path(folder), share)
        return with_workers(_run, study, settings)


def _run(study: Path, settings: Mapping[str, object]) -> float:
    out = study.with_name("run")
    run = partial(hubspoke.run, study, out=out, settings=settings, device="cpu")
    seconds = side_by_side(run, repeats=1)[0].median
    print(json.loads((out / "manifest.json").read_text())["seconds"], file=sys.stderr)
    return seconds


def start_up(repeats: int) -> Iterator[Line]:
    commands = ["-c", "import hubspoke"], ["-m", "hubspoke", "--help"]
    works = [
        partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        for arguments in commands
    ]
    imported, helped = side_by_side(*works, repeats=repeats)
    met = max(imported.median, helped.median) < 0.5
    yield Line("`import hubspoke`; `hubspoke --help`", f"{imported}; {helped}", "under 0.5 s", met)
