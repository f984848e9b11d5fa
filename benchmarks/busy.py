"""The demo's training alone, and beside a process that keeps one core busy."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Line, Timed
from hubspoke.files import cache_dir

TRAINING = "pretraining", "foil training", "baselines", "unfiltered foils"


def demo_training(repeats: int) -> Iterator[Line]:
    """Each time is from a new process. The vectors are kept from the first, and no model is."""
    alone, beside = [], []
    for _ in range(repeats):
        alone.append(_training_seconds())
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                beside.append(_training_seconds())
            finally:
                other.kill()
    idle, busy = Timed(alone, None), Timed(beside, None)
    yield Line(
        "the demo's training beside one busy process",
        f"{busy}; alone {idle}: {busy.median / idle.median:.2f} times",
        "at most 3 times",
        busy.median <= 3 * idle.median,
    )


def _training_seconds() -> float:
    shutil.rmtree(cache_dir() / "stages", ignore_errors=True)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "hubspoke", "demo", "--device", "cpu", "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        seconds = json.loads(Path(out, "manifest.json").read_text())["seconds"]
    return float(sum(seconds[stage] for stage in TRAINING))
