"""What opening and running a model writes, and what it leaves changed in the caller's program."""

import logging
import os
import subprocess
import sys
import types

import huggingface_hub
import pytest
import torch
import transformers

from hubspoke import files
from hubspoke.cache.stages import cached_arrays
from hubspoke.cache.store import FeatureStore, MemoryStore
from hubspoke.errors import InputError
from hubspoke.spokes import engine
from hubspoke.spokes.catalogue import language_store

import tiny

pytestmark = pytest.mark.usefixtures("cold_cache")


def surroundings():
    loggers = "transformers", "huggingface_hub", "sentence_transformers", "torch.onnx"
    hook = transformers.logging.set_tqdm_hook(None)
    transformers.logging.set_tqdm_hook(hook)
    return {
        "environment": dict(os.environ),
        "levels": [logging.getLogger(name).level for name in loggers],
        "bars": (transformers.logging.is_progress_bar_enabled(), hook),
        "bars of the hub": huggingface_hub.utils.are_progress_bars_disabled(),
        "random": torch.get_rng_state().tolist(),
    }


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("prefix", ["tower:", ""])
@pytest.mark.slow
def test_loading_is_quiet_and_leaves_the_callers_settings(tmp_path, capsys, prefix, is_damaged):
    tiny.save_checkpoint("clip", tmp_path / "model")
    if is_damaged:
        (tmp_path / "model/model.safetensors").write_text("cut")
    capsys.readouterr()
    before, spoke = surroundings(), language_store(f"{prefix}{tmp_path}/model").spoke
    if is_damaged:
        with pytest.raises(InputError, match="cut short"):
            spoke.encode(["a dog"])
    else:
        spoke.encode(["a dog"])
    assert surroundings() == before
    assert "Loading weights" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_dry_run_times_the_export_and_writes_nothing(tmp_path, cold_cache, capsys):
    tiny.save_checkpoint("clip", tmp_path / "model")
    inputs = {"example": [torch.ones(2, 3)], "probe": [torch.ones(4, 3)], "free_axes": 1}
    level = logging.getLogger("torch.onnx").level
    with files.writing_nothing():
        run = engine.fast_engine(torch.nn.ReLU().eval(), {"model": "m"}, **inputs)
        tiny.opened(tmp_path / "model")
        assert "without --dry-run" in files.write_listing(["a.png is missing"])
    assert run([-torch.ones(1, 3)]).tolist() == [[0, 0, 0]]
    assert "runs on torch" not in capsys.readouterr().err
    assert not cold_cache.exists()
    assert logging.getLogger("torch.onnx").level == level


WRITES = """
from hubspoke import files
with files.writing_nothing():
    assert not files.cache_dir().exists()
files.write_text(files.cache_dir() / "stages" / "entry", "kept")
print((files.cache_dir() / "stages" / "entry").read_text())
"""


@pytest.mark.slow
def test_a_home_that_takes_no_files_gets_a_temporary_cache(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "temporary").mkdir()
    environment = {"HOME": str(tmp_path / "file/home"), "TMPDIR": str(tmp_path / "temporary")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, "-c", WRITES], env=environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr.count("set HUBSPOKE_CACHE")) == ("kept\n", 1)
    assert not list((tmp_path / "temporary").iterdir())


def test_a_named_cache_that_takes_no_files_is_an_error_before_any_work(tmp_path, monkeypatch):
    spoke = types.SimpleNamespace(identity={"model": "m"}, encode=pytest.fail)
    (tmp_path / "file").touch()
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "file/cache"))
    said = r"file.cache cannot be written.*HUBSPOKE_CACHE"
    for store in (FeatureStore, MemoryStore):
        with pytest.raises(InputError, match=said):
            store(spoke).vectors({"00": "a dog"}, description="")
    with pytest.raises(InputError, match=said):
        cached_arrays("stage", "key", pytest.fail)
    with files.writing_nothing():
        assert cached_arrays("stage", "key", dict) == {}
    (tmp_path / "file").unlink()
    assert cached_arrays("stage", "key", dict) == {}
