"""A real Ray cluster of two nodes, on loopback."""

import os
import pickle
import signal
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest import mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hubspoke
from hubspoke import devices
from hubspoke.cache import store
from hubspoke.files import digest
from hubspoke.models.model import ModelInfo
from hubspoke.runs.explanations import read_explanations
from hubspoke.spokes import catalogue
from hubspoke.spokes.ready_made import ReadyMade
from hubspoke.training import trainer

import official
import planted
import planted_spokes
import tiny_generative

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # This keeps Ray to 127.0.0.1.
ray = pytest.importorskip("ray")
pytestmark = pytest.mark.slow

FUSION = """
import os, signal
from pathlib import Path
import torch

class Mortal(torch.nn.Bilinear):
    steps = 0

    def forward(self, vision, language):
        self.steps += self.training
        killed = Path(__MARK__)
        if self.steps == 3 and os.getpid() != __DRIVER__ and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return torch.tanh(super().forward(vision, language))
"""


@pytest.fixture(scope="module")
def nodes():
    from ray.cluster_utils import Cluster

    with pytest.MonkeyPatch.context() as patch:
        # Even with the dashboard and statistics off, that server asks which cloud it is in.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        started = Cluster(enable_token_auth=False)
        try:
            for _ in range(2):
                started.add_node(
                    num_cpus=1,
                    node_ip_address="127.0.0.1",
                    include_dashboard=False,
                    include_log_monitor=False,
                    no_monitor=True,
                )
            yield started
        finally:
            started.shutdown()


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)


@pytest.fixture
def address(nodes, no_report):
    return nodes.address


@pytest.mark.usefixtures("plain_spokes")
def test_a_cluster_whose_workers_are_killed_gives_the_local_results(address, tmp_path, monkeypatch):
    official.write_paper_data(tmp_path)
    source = FUSION.replace("__MARK__", repr(str(tmp_path / "killed in training")))
    (tmp_path / "mortal.py").write_text(source.replace("__DRIVER__", str(os.getpid())))
    study = official.write_study(tmp_path)
    settings = {"seeds": [0, 1], "training.max_epochs": 4, "training.head_width": 8}
    settings["hubs.paper"] = {"fusion": "mortal.py:Mortal", "width": 8, "tasks": ["vqa"]}
    settings["hubs.paper.twin"] = False
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "local cache"))
    local = hubspoke.run(study, out=tmp_path / "local", settings=settings, device="cpu")

    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "shared cache"))
    monkeypatch.setattr(store, "_SHARD", 16)
    spoke = planted_spokes.MortalSpoke(tmp_path / "killed in extraction")
    monkeypatch.setattr(catalogue, "_vision_spoke", lambda name: spoke)
    # The driver is left with nothing to encode or train.
    for name in ("fit", "pretrain", "train_probes"):
        monkeypatch.setattr(trainer, name, pytest.fail)
    monkeypatch.setattr(store.FeatureStore, "fill", pytest.fail)
    spread = hubspoke.run(study, out=tmp_path / "ray", settings=settings, device="cpu", ray=address)

    assert len(list(tmp_path.glob("killed in *"))) == 2
    assert spread.results.filter(pl.col("analysis") == "retrieval").height
    # A worker has other threads, so its float32 sums may differ in their last bits.
    assert_frame_equal(spread.results, local.results, abs_tol=1e-4, rel_tol=1e-4)
    assert not ray.is_initialized()
    assert print.__module__ == "builtins"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A tiny generative model's folder, and the options of an audit large enough to look inside."""
    folder = tmp_path_factory.mktemp("audited")
    planted.write_study(folder, planted.animal_rows(folder, 12))
    tiny_generative.save_generative("llava", folder / "model")
    return folder / "model", {"foils": folder / "foils.csv", "images": folder}


def test_an_audit_with_a_worker_killed_gives_the_local_scores(
    address, audited, tmp_path, monkeypatch
):
    # Looking inside would start more workers. The next test covers it.
    model, options = audited[0], audited[1] | {"no_inside": True}
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "local cache"))
    local = hubspoke.audit(model, **options, out=tmp_path / "local", device="cpu")

    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "shared cache"))
    mortal = partial(tiny_generative.MortalScorer, tmp_path / "killed")
    monkeypatch.setattr("hubspoke.models.generative.local.GenerativeScorer", mortal)
    # The driver never loads the weights.
    monkeypatch.setattr(ReadyMade, "load_model", pytest.fail)
    spread = hubspoke.audit(model, **options, out=tmp_path / "ray", ray=address)

    assert (tmp_path / "killed").exists()
    found, expected = (planted.logits(run.folder) for run in (spread, local))
    assert expected.std() > 0.1
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.usefixtures("cold_cache", "no_report")
def test_layers_and_maps_too_are_left_to_the_workers(audited, tmp_path, monkeypatch):
    def with_maps(**fields):
        return ModelInfo(**fields | {"gets_maps": True})

    def fill(original, shards, description):
        """Works on pickled copies, as a worker does. Only here can the weights be loaded."""
        copy, shards = pickle.loads(pickle.dumps((original, shards)))
        with mock.patch.object(ReadyMade, "load_model", load_model):
            copy.fill_all(shards, description=description)

    (model, options), load_model = audited, ReadyMade.load_model
    local = hubspoke.audit(model, **options, out=tmp_path / "local", device="cpu")
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "shared cache"))
    monkeypatch.setattr("hubspoke.models.generative.model.ModelInfo", with_maps)
    monkeypatch.setattr(ReadyMade, "load_model", pytest.fail)
    pool = nullcontext(SimpleNamespace(fill=fill, worker=SimpleNamespace(device="cpu")))
    monkeypatch.setattr("hubspoke.scoring.ray_pool.connected", lambda *_: pool)
    run = hubspoke.audit(model, **options, out=tmp_path / "run", ray="a stand-in")
    assert read_explanations(run.folder)
    found, expected = (each.results.filter(analysis="layers") for each in (run, local))
    assert expected.height
    assert_frame_equal(found, expected, abs_tol=1e-4, rel_tol=1e-4)


def test_retries_are_capped_and_a_cache_that_is_not_shared_is_named(address, tmp_path, monkeypatch):
    from hubspoke.scoring.ray_pool import connected

    # These are pickled by value, so a worker need not import `planted` and all that it imports.
    def die(log):
        with log.open("a") as file:
            file.write("x")
        os.kill(os.getpid(), signal.SIGKILL)

    doomed = SimpleNamespace(identity={"model": "doomed"}, encode=lambda _: die(tmp_path / "a"))
    died = pytest.raises(hubspoke.InputError, match="A worker died")
    with died, connected(address, "cpu") as pool:
        pool.worker.marker.rename(tmp_path / "marker")
        with pytest.raises(hubspoke.InputError, match="does not see"):
            pool.run([print], None)
        (tmp_path / "marker").rename(pool.worker.marker)
        # Three deaths on this shard are on record already, which saves starting three workers.
        (pool.worker.marker / digest(["00"])).write_text("...")
        with pytest.raises(hubspoke.InputError, match="died 4 times"):
            pool.fill(store.FeatureStore(doomed), [{"00": None}], "")
        monkeypatch.setattr("hubspoke.scoring.ray_pool._RETRIES", 1)
        pool.run([die], tmp_path / "b")
    assert [(tmp_path / log).read_text() for log in "ab"] == ["x", "xx"]


def test_a_gpu_need_only_be_the_workers(monkeypatch, tmp_path):
    from hubspoke.scoring import ray_pool

    monkeypatch.setattr(devices, "_gpus", list)
    with devices.using("cuda", half=True, has_workers=True):
        monkeypatch.setattr(ray_pool, "_nodes", lambda: [{"CPU": 2}, {"CPU": 8, "GPU": 1}])
        worker = ray_pool._worker("cuda", tmp_path)
        assert (devices.current(), worker.device, worker.half) == ("cpu", "cuda", True)
        monkeypatch.setattr(ray_pool, "_nodes", lambda: [{"CPU": 2}])
        with pytest.raises(hubspoke.InputError, match="needs workers on GPUs"):
            ray_pool._worker("cuda", tmp_path)


def test_work_that_ray_kills_for_memory_ends_in_a_message(address, monkeypatch):
    from hubspoke.scoring.ray_pool import connected

    def killed(*_):
        tries.append(1)
        raise ray.exceptions.OutOfMemoryError("the node is short of memory")

    tries = []
    monkeypatch.setattr(ray, "get", killed)
    monkeypatch.setattr("hubspoke.scoring.ray_pool._attempt", lambda *_: "")
    with pytest.raises(hubspoke.InputError, match="memory"), connected(address, "cpu") as pool:
        pool.run([print], None)
    assert len(tries) == 4


def test_losing_the_last_node_that_could_work_ends_in_a_message(nodes, tmp_path, monkeypatch):
    from hubspoke.scoring.ray_pool import connected

    monkeypatch.setattr("hubspoke.scoring.ray_pool._POLL_SECONDS", 2)
    node = nodes.add_node(num_cpus=2, node_ip_address="127.0.0.1")
    with connected(nodes.address, "cpu") as pool:
        pool = replace(pool, worker=replace(pool.worker, cores=2))
        threading.Timer(1, nodes.remove_node, [node]).start()
        with pytest.raises(hubspoke.InputError, match="No node that is alive"):
            pool.fill(
                store.FeatureStore(planted_spokes.DoomedSpoke(tmp_path / "a")), [{"00": None}], ""
            )
        assert not [
            thread for thread in threading.enumerate() if "StreamingExecutor" in thread.name
        ]
        with pytest.raises(hubspoke.InputError, match="No node that is alive"):
            pool.run([time.sleep], 60)


def test_real_spokes_can_be_sent_to_a_worker():
    for spoke_store in (
        catalogue.vision_store("resnet18.a1_in1k"),
        catalogue.language_store("all-MiniLM-L6-v2"),
    ):
        assert pickle.loads(pickle.dumps(spoke_store)).spoke.identity == spoke_store.spoke.identity
