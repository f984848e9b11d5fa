"""The GPU's code, on each GPU that there is.

It also runs on torch's lazy device, which computes on the CPU but, like a GPU, refuses a tensor
that was left behind. That checks the placing of tensors and nothing about speed.
"""

import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

import hubspoke
from hubspoke import devices
from hubspoke.hubs.hub import Architecture
from hubspoke.measures.tiles import blocks_of, over_tiles
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.timm_spoke import TimmSpoke
from hubspoke.studies import check
from hubspoke.training import adam, probes
from hubspoke.training import trainer as trainer_module
from hubspoke.training.retrieval import Objective
from hubspoke.training.stacked_probes import seeds_that_fit
from hubspoke.training.stopping import Schedule
from hubspoke.training.trainer import Recipe, Trainer, train_frozen

import planted
import tiny

TRAIN, VALIDATION = planted.random_examples(100, 0), planted.random_examples(60, 1)
RECIPE = Recipe(Architecture(width=16), Schedule(0.01, 32, 2, 3), Objective(head_width=8))
GPUS = devices._gpus()
needs_gpu = pytest.mark.skipif(not GPUS, reason="there is no GPU")


@pytest.fixture(scope="session")
def _lazy_backend():
    import torch._lazy.ts_backend

    torch._lazy.ts_backend.init()


@pytest.fixture(params=["lazy", pytest.param("auto", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "lazy":
        request.getfixturevalue("_lazy_backend")
        monkeypatch.setattr(devices, "_gpus", lambda: ["lazy"])
        step = adam.adam
        monkeypatch.setattr(adam, "adam", lambda *given, fused, **rest: step(*given, **rest))
    return "auto"


@pytest.fixture
def on_both(device, tmp_path, monkeypatch):
    def run(work):
        for name in ("cpu", device):
            monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / name))
            with devices.using(name):
                yield work()

    return lambda work: list(run(work))


@pytest.mark.slow
def test_hubs_train_and_score_as_on_the_cpu(on_both, monkeypatch):
    def split(tensor, sizes):
        return tensor.tensor_split(np.cumsum(sizes)[:-1].tolist())

    if devices._gpus() == ["lazy"]:  # The parts that its `split` gives cannot be multiplied.
        monkeypatch.setattr(torch.Tensor, "split", split)

    def work():
        trainer = Trainer(replace(RECIPE, schedule=Schedule(0.01, 64, 2, 2)), TRAIN, VALIDATION, 0)
        data = planted.pointing(6, 0), planted.pointing(5, 1)
        tasks = [trainer.pretrained(task, *data, name="") for task in ("vqa", "matching")]
        full = trainer.fully_trained(name="")
        hub = FrozenHub(full.hub, VALIDATION.vision, VALIDATION.language)
        scores = hub.item_logits(full.probe)
        assert next(full.hub.parameters()).is_cpu
        return [scores, *(task.outputs["retrieval"] for task in tasks)]

    for expected, found in zip(*on_both(work), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)


def all_probes(recipe):
    trainers = [Trainer(recipe, TRAIN, VALIDATION, seed) for seed in (0, 1)]
    return train_frozen(trainers, [trainer.untrained() for trainer in trainers], traced=6, name="")


def assert_same_probes(expected, found):
    for a, b in zip(expected, found, strict=True):
        for name, array in a.outputs.items():
            np.testing.assert_allclose(b.outputs[name], array, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("fit", [1, 2])
@pytest.mark.slow
def test_stacked_probes_take_the_kernels_steps_and_stop_where_it_does(monkeypatch, tmp_path, fit):
    recipe = replace(RECIPE, schedule=Schedule(0.02, 32, 2, 30))
    alone, stacks, fit_stacked = all_probes(recipe), [], probes.fit_stacked
    monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path))
    for module in (probes, trainer_module):
        monkeypatch.setattr(module, "seeds_that_fit", lambda *_: fit)
    monkeypatch.setattr(
        probes,
        "fit_stacked",
        lambda fits, schedule: (stacks.append(fits), fit_stacked(fits, schedule)),
    )
    assert_same_probes(alone, all_probes(recipe))
    assert list(map(len, stacks)) == 2 // fit * [fit * len(alone[0].outputs["sizes"])]
    assert len({probe_fit.stopping.epoch for probe_fit in stacks[0]}) > fit


def test_three_seeds_of_the_papers_size_fit_a_gpu_of_8_gb(monkeypatch):
    monkeypatch.setattr(devices, "current", lambda: "cuda:0")
    counts = []
    for gigabytes in (2, 8, 24):
        monkeypatch.setattr(devices, "memory", lambda size=gigabytes: size * 2**30)
        counts.append(seeds_that_fit(358_182 + 37_378, 1024))
    assert counts == [0, 3, 9]


def test_mps_is_called_from_one_thread(monkeypatch):
    monkeypatch.setattr(devices, "current", lambda: "mps")
    threads = over_tiles(lambda *_: threading.get_ident(), blocks_of(40, 4))
    assert set(threads.values()) == {threading.get_ident()}


@pytest.mark.usefixtures("plain_spokes")
def test_check_times_training_on_the_device_that_will_run(device, tmp_path, monkeypatch):
    study, steps = planted.write_study(tmp_path, planted.animal_rows(tmp_path, 20)), []
    monkeypatch.setattr(check, "_STEPS", 2)
    monkeypatch.setattr(check, "epoch", lambda *call: steps.append(call[1](call[2]).device.type))
    checked = check.check(study, {}, device=device)
    assert (checked.device != "cpu", checked.training_seconds > 0) == (True, True)
    assert set(steps) == {checked.device.partition(":")[0]}


SWITCHED = """
import torch
from hubspoke import devices

def state():
    top = torch.backends
    switches = top, top.cuda.matmul, top.cudnn, top.cudnn.conv, top.mkldnn.matmul
    return [switch.fp32_precision for switch in switches]

def assert_held_and_restored():
    before = state()
    with devices.using("cpu"):
        assert set(state()) <= {"ieee", "none"}, state()
        assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
    assert state() == before, (state(), before)

for value in ("ieee", "tf32"):
    torch.backends.fp32_precision = value
    assert_held_and_restored()
    assert torch.backends.cuda.matmul.fp32_precision == value
torch.backends.fp32_precision = "none"
torch.set_float32_matmul_precision("medium")
assert_held_and_restored()
assert torch.get_float32_matmul_precision() == "medium"
"""


@pytest.mark.slow
def test_the_callers_precision_switches_are_set_aside_and_restored():
    subprocess.run([sys.executable, "-c", SWITCHED], check=True)


@pytest.mark.slow
def test_probes_train_as_on_the_cpu(on_both):
    assert_same_probes(*on_both(lambda: all_probes(RECIPE)))


@pytest.mark.slow
def test_the_large_measures_are_as_on_the_cpu(on_both):
    a = np.random.default_rng(0).normal(size=(1100, 12))

    def work():
        return hubspoke.rsa(a, a[:, :6]), hubspoke.neighbour_overlap(a, a[:, :6])

    np.testing.assert_allclose(*on_both(work), atol=1e-6)


@pytest.mark.parametrize("kind", ["clip", "blip"])
@pytest.mark.slow
def test_an_audit_scores_as_on_the_cpu(device, tmp_path, kind, monkeypatch, no_export):
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 2))
    tiny.save_checkpoint(kind, tmp_path / "model")
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    logits = []
    for name in ("cpu", device):
        monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / f"cache {name}"))
        options = {"foils": tmp_path / "foils.csv", "images": tmp_path, "out": tmp_path / name}
        hubspoke.audit(tmp_path / "model", device=name, **options)
        logits.append(planted.logits(tmp_path / name))
    np.testing.assert_allclose(*logits, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize(("half", "cosine"), [(False, 0.99999), (True, 0.999)])
@pytest.mark.slow
def test_resnet_on_a_gpu_agrees_with_the_cpu(tmp_path, half, cosine):
    Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 50).save(tmp_path / "a.png")
    crops = [planted.photo(tmp_path / "a.png")]
    expected = TimmSpoke("resnet18.a1_in1k").encode(crops)
    with devices.using("auto", half=half):
        found = TimmSpoke("resnet18.a1_in1k").encode(crops)
    assert hubspoke.density(np.vstack([expected, found])) > cosine


@pytest.mark.usefixtures("no_export", "cold_cache")
@pytest.mark.parametrize("kind", ["clip", "siglip", "aimv2"])
@pytest.mark.slow
def test_each_device_computes_its_own_scores_in_any_batch(device, tmp_path, kind):
    if kind != "clip" and devices._gpus() == ["lazy"]:
        pytest.skip("the lazy device lacks operations of these models")
    loaded, pairs = tiny.save_checkpoint(kind, tmp_path / "model"), tiny.drawn_pairs(5)
    expected, keys = [tiny.plain_cosine(*loaded, *pair) for pair in pairs], set()
    for name in ("cpu", device):
        with devices.using(name):
            model = tiny.opened(tmp_path / "model")
            np.testing.assert_allclose(tiny.scored(model, pairs[:1]), expected[:1], atol=1e-4)
            np.testing.assert_allclose(tiny.scored(model, pairs), expected, atol=1e-4)
            keys.add(model.info.key)
    assert len(keys) == 2


@needs_gpu
@pytest.mark.usefixtures("cold_cache")
@pytest.mark.slow
def test_on_a_gpu_only_half_lowers_the_precision_and_it_is_cached_apart(tmp_path):
    loaded, pairs = tiny.save_checkpoint("clip", tmp_path / "model"), tiny.drawn_pairs(20)
    expected, errors = np.array([tiny.plain_cosine(*loaded, *pair) for pair in pairs]), {}
    for half in (True, False):
        with (
            torch.autocast(GPUS[0].partition(":")[0], torch.bfloat16),
            devices.using("auto", half=half),
        ):
            found = tiny.scored(tiny.opened(tmp_path / "model"), pairs)
        errors[half] = np.abs(found - expected).max()
    assert errors[False] < 1e-4 < errors[True] < 0.1


@pytest.mark.parametrize("place", ["cpu", *GPUS[:1]])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
@pytest.mark.slow
def test_a_loaded_model_is_scored_where_it_is_and_in_its_precision(tmp_path, place, dtype, error):
    model, processor = tiny.save_checkpoint("clip", tmp_path)
    model.to(place, dtype)
    pairs = tiny.drawn_pairs(8)
    with devices.using("auto"):
        expected = [tiny.plain_cosine(model, processor, *pair) for pair in pairs]
        found = tiny.scored(tiny.opened((model, processor)), pairs)
    np.testing.assert_allclose(found, expected, atol=error)
    assert (model.device, model.dtype) == (torch.empty(0, device=place).device, dtype)


@pytest.mark.parametrize("place", ["cpu", *GPUS[:1]])
@pytest.mark.slow
def test_open_clip_in_mixed_precision_is_scored_where_it_is(place):
    small = {"width": 64, "layers": 1}
    sides = small | {"image_size": 32, "patch_size": 16}, small | {"heads": 2}
    model = open_clip.CLIP(8, *sides, cast_dtype=torch.float16).eval().to(place)
    open_clip.convert_weights_to_lp(model, torch.float16)
    preprocess, pairs = open_clip.image_transform(32, is_train=False), tiny.drawn_pairs(3)
    with devices.using("auto"), torch.no_grad():
        images = torch.stack([preprocess(image) for image, _ in pairs]).to(place, torch.float16)
        texts = open_clip.tokenize([text for _, text in pairs]).to(place)
        seen, read = model.encode_image(images), model.encode_text(texts)
        found = tiny.scored(tiny.opened((model, preprocess, open_clip.tokenize)), pairs)
    expected = torch.cosine_similarity(seen.cpu().double(), read.cpu().double())
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("place", ["cpu", *(gpu for gpu in GPUS[:1] if gpu != "mps")])
def test_an_object_that_draws_its_scores_on_its_device_is_refused(place):
    class Noisy:
        def score(self, images, texts):
            return list(torch.rand(len(texts), device=place))

    with pytest.raises(hubspoke.InputError, match="draws random numbers"):
        tiny.scored(tiny.opened(Noisy()), tiny.drawn_pairs(4))


@pytest.mark.slow
def test_half_precision_is_in_the_cache_key(device):
    with devices.using(device, half=True):
        half = TimmSpoke("resnet18.a1_in1k").identity
    assert half == TimmSpoke("resnet18.a1_in1k").identity | {"precision": "float16"}
    assert devices.precision() == "float32"


@pytest.mark.parametrize(
    ("name", "half", "cause"),
    [("gpu", False, "not a device"), ("cuda:99", False, "finds no"), ("cpu", True, "needs a GPU")],
)
def test_a_device_that_cannot_be_had_is_refused(name, half, cause):
    with pytest.raises(hubspoke.InputError, match=cause), devices.using(name, half=half):
        pass
