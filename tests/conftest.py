"""It imports little at its top, since xdist's controller loads it before any worker starts."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
_LONGEST = "test_ray_pool", "test_study", "test_stopping", "test_families", "test_worlds"
gc.set_threshold(100_000)  # As the command does.


def pytest_configure(config):
    """Where each core has a worker, it keeps to that core: waking a thread on another is dear."""
    worker = getattr(config, "workerinput", None)
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        if worker["workercount"] == len(cores):
            os.sched_setaffinity(0, [cores[int(worker["workerid"][2:]) % len(cores)]])


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.stem not in _LONGEST, item.path not in slow))


def pytest_sessionfinish():
    """pytest ends with several full collections."""
    gc.freeze()


def pytest_collection_finish():
    """Each full collection would otherwise walk the million objects that imports have made."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _few_conflict_scenes():
    """The whole conflict test has more photos than most of the tests' audits. Gives its number."""
    from hubspoke.data.derived import conflict_test

    with pytest.MonkeyPatch.context() as patch:
        whole = conflict_test.SCENES
        patch.setattr(conflict_test, "SCENES", 2)
        yield whole


@pytest.fixture
def all_conflict_scenes(monkeypatch, _few_conflict_scenes):
    monkeypatch.setattr("hubspoke.data.derived.conflict_test.SCENES", _few_conflict_scenes)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HUBSPOKE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _child_processes(tmp_path_factory):
    """They find the tests' helpers, and do not spend a quarter of each import seeking cycles."""
    at_start = tmp_path_factory.mktemp("site") / "sitecustomize.py"
    at_start.write_text("import gc; gc.set_threshold(1_000_000)")
    with pytest.MonkeyPatch.context() as patch:
        for folder in (Path(__file__).parent, at_start.parent):
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def _blank_figures():
    """Figures are built but not rendered, which would take longer than most of the tests' runs."""
    import planted  # noqa: F401  It keeps the real method, and so must see it first.

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        patch.setattr("hubspoke.display.drawing.make_printable", lambda figure: None)
        yield


@pytest.fixture
def real_figures():
    import planted

    with planted.real_figures():
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def plain_spokes():
    import planted

    with planted.plain_spokes():
        yield


@pytest.fixture
def no_export(monkeypatch):
    """Exporting takes seconds, and other tests cover it."""
    from hubspoke.spokes import engine, timm_spoke

    for user in (engine, timm_spoke):
        monkeypatch.setattr(
            user, "fast_engine", lambda module, *_, **__: engine.torch_engine(module)
        )


@pytest.fixture(scope="session")
def sample():
    folder = Path(__file__).parents[2] / "shared" / "coco-sample"
    if not folder.is_dir():
        pytest.skip("the COCO sample is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def clip_settings(tmp_path_factory):
    import open_clip

    file = tmp_path_factory.mktemp("open_clip") / "small-for-tests.json"
    file.write_text(
        '{"embed_dim": 8, "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, '
        '"patch_size": 16}, "text_cfg": {"context_length": 8, "width": 32, "heads": 2, '
        '"layers": 1}}'
    )
    open_clip.add_model_config(file)
    return file.stem
