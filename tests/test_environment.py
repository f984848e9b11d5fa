"""A call leaves its caller's environment as it was, and needs no place of its own to write in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hubspoke
from hubspoke.environment import call_environment, variable

import planted

FRESH_PROCESS = """
import os, sys
before = dict(os.environ)
import numpy as np
import hubspoke

class Constant:
    def score(self, images, texts):
        return [0.3] * len(texts)

space = np.random.default_rng(0).normal(size=(30, 4))
assert hubspoke.rsa(space, 2 * space) > 0.999
rows = [{"image": f"{n}.png", "caption": "a cat", "foil": "a dog"} for n in range(3)]
hubspoke.audit(Constant(), foils=rows, images="photos")
assert hubspoke.__file__.startswith(os.getcwd())
assert dict(os.environ) == before, before.items() ^ os.environ.items()
"""


def test_every_change_is_undone_after_an_error_and_after_calls_that_overlap(monkeypatch):
    monkeypatch.setenv("CHANGED", "old")
    monkeypatch.setenv("REMOVED", "old")
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    before, first, second = dict(os.environ), call_environment(), call_environment()
    first.__enter__()
    os.environ.update(CHANGED="new", ADDED="new")
    del os.environ["REMOVED"]
    second.__enter__()
    first.__exit__(None, None, None)
    assert os.environ["GOMP_SPINCOUNT"] == "3000"
    assert not second.__exit__(KeyError, KeyError(), None)
    assert dict(os.environ) == before


def test_a_variable_is_set_for_a_block_unless_the_user_has_set_it(monkeypatch):
    monkeypatch.setenv("THEIRS", "0")
    with variable("THEIRS", "1"), variable("OURS", "1"):
        assert (os.environ["THEIRS"], os.environ["OURS"]) == ("0", "1")
    assert (os.environ["THEIRS"], os.environ.get("OURS")) == ("0", None)


@pytest.mark.slow
def test_an_audit_runs_with_a_read_only_install_and_home_and_leaves_the_variables(tmp_path):
    """A file in the place of a folder keeps even root from writing there."""
    planted.animal_rows(tmp_path, 3)
    source, ignored = Path(hubspoke.__file__).parent, shutil.ignore_patterns("__pycache__")
    for package in list(shutil.copytree(source, tmp_path / "hubspoke", ignore=ignored).glob("**")):
        if package.is_dir():
            (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    variables = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", FRESH_PROCESS], cwd=tmp_path, env=variables, check=True)
    assert hubspoke.load(tmp_path / "runs/audit").verdicts.height
