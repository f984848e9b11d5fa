"""Runs the command in a process of its own, which can be stopped at a chosen write."""

import multiprocessing
import os
import sys
from pathlib import Path

from matplotlib.figure import Figure

from hubspoke import pipeline
from hubspoke.cli.main import main

import planted

_CONTEXT = multiprocessing.get_context("forkserver")
# numba imports these when it loads its first kernel.
_NUMBA = [f"numba.np.{name}" for name in ("arraymath", "linalg", "random.generator_methods")]
_CONTEXT.set_forkserver_preload(
    [__name__, "hubspoke.studies.study", "hubspoke.cli.run_summary", *_NUMBA]
)


def started(arguments, cache, stop=None, *, draws=True):
    """Starts the command and returns its process. Unless it `draws`, it makes no report.

    `stop` is a signal and a pattern. The process gets the signal just before it renames a file to
    a path that matches.
    """
    options = list(map(str, arguments)), str(cache), stop, draws
    process = _CONTEXT.Process(target=_run, args=options)
    process.start()
    return process


def _run(arguments, cache, stop, draws):
    os.environ["HUBSPOKE_CACHE"], replace = cache, Path.replace

    def stopping(source, target):
        if stop and target.match(stop[1]):
            os.kill(os.getpid(), stop[0])
        return replace(source, target)

    Path.replace = stopping
    Figure.savefig = lambda *_, **__: None  # As in conftest.py, which this process does not load.
    if not draws:
        pipeline.write_report = lambda folder: None
    with planted.plain_spokes():
        sys.exit(main(arguments))
