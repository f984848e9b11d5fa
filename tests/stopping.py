"""Runs the command in a process of its own, which can be stopped at a chosen write."""

import multiprocessing
import os
import sys
from pathlib import Path

from hubspoke.cli.main import main

import planted

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["hubspoke.studies.study", "torch._dynamo", "pytest"])


def started(arguments, cache, stop=None):
    """`stop` is a signal, and the end of the path whose renaming it comes just before."""
    process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), str(cache), stop))
    process.start()
    return process


def _run(arguments, cache, stop):
    os.environ["HUBSPOKE_CACHE"], replace = cache, Path.replace

    def stopping(source, target):
        if stop and target.match(stop[1]):
            os.kill(os.getpid(), stop[0])
        return replace(source, target)

    Path.replace = stopping
    with planted.plain_spokes():
        sys.exit(main(arguments))
